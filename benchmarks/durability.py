"""Pool `study durability` over five seeds, as a Markdown table.

durability.py DATA TRAIT VALUE
"""

import sys

import numpy as np

import traitveil

folder, trait, value = sys.argv[1:]
data = traitveil.load(folder)
options = {"trait": trait, "value": value, "signal": "footprints"}
studies = [traitveil.study("durability", data, **options, seed=seed).summary["orders"] for seed in range(5)]
print("| order | method | same model | refitted | range | true positives | false positives | hidden | pooled |")
for order, first in studies[0].items():
    for method in first["refitted"]["methods"]:
        same, later = ([one[order][model]["methods"][method] for one in studies] for model in first)
        protected = [found["protected"] for found in later]
        sides = [
            [found[side] for found in later if found[side]["people"]] for side in ("true_positives", "false_positives")
        ]
        cells = [
            f"{np.mean([found['protected'] for found in same]):.1%}",
            f"{np.mean(protected):.1%}",
            f"{min(protected):.1%} to {max(protected):.1%}",
            *(
                f"{np.average([s['protected'] for s in side], weights=[s['people'] for s in side]):.1%}"
                for side in sides
            ),
            *(f"{np.mean([found[share] for found in later]):.1%}" for share in ("hidden", "hidden_pooled")),
        ]
        print(f"| {order} | `{method}` | {' | '.join(cells)} |")
    print(f"{np.mean([one[order]['refitted']['people'] for one in studies]):.0f} people a run")
