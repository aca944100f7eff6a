"""The report of `study durability`."""

from typing import Any

from traitveil.report.cloaking import METHOD_MEANINGS, SCOPE, counted, target_name
from traitveil.report.page import Bars, Figure, Grid, Lines, Page, Section, percent
from traitveil.report.reading import reading_section

_ORDERS = {"time": "In true time order", "random": "In random order"}
_MODELS = {"refitted": "with the model refitted", "same_model": "with the same model"}


def durability_page(summary: dict[str, Any]) -> Page:
    order, runs = next(iter(summary["orders"].items()))
    main = runs["refitted"]
    lead = (
        f"People targeted as {target_name(summary)} were cloaked on half of their history, by a model that had not "
        "seen them. The rest came back in steps, and the threshold moved with it."
    )
    headline, figures = "Nobody was targeted at both the start and the end", []
    if main["people"]:
        name, first = next(iter(main["methods"].items()))
        headline = f"After their histories doubled, “{name}” still protected {percent(first['protected'])} of people"
        lead += (
            f" {_ORDERS[order]} and {_MODELS['refitted']}, this is how it ended for the {counted(main['people'])} "
            "who would otherwise be targeted at both times:"
        )
        figures = [
            Figure(
                percent(found["protected"], 1), f"protected by “{method}”, with {percent(found['hidden'], 1)} hidden"
            )
            for method, found in main["methods"].items()
        ]
    sections = [
        _run_section(f"{_ORDERS[order]}, {words}", runs[model])
        for order, runs in summary["orders"].items()
        for model, words in _MODELS.items()
    ]
    methods = Grid(["Method", "Hides"], [[method, METHOD_MEANINGS[method]] for method in main["methods"]])
    sections += [Section("The methods", [methods]), reading_section(summary["tables"])]
    return Page("Durability", headline, "neutral", [SCOPE, lead], figures, (), sections)


def _run_section(heading: str, run: dict[str, Any]) -> Section:
    if not run["people"]:
        return Section(heading, ["Nobody was targeted at both the start and the end."])
    methods = run["methods"]
    curves = {
        method: [(100 * point["added"], 100 * point["protected"]) for point in found["curve"]]
        for method, found in methods.items()
    }
    first, sides = next(iter(methods.values())), ("true_positives", "false_positives")
    rows = [
        [m, percent(f["protected"], 1), " to ".join(percent(end) for end in f["interval"]), percent(f["hidden"], 1)]
        for m, f in methods.items()
    ]
    return Section(
        heading,
        [
            Lines(curves, "Later footprints given back (%)", "Still protected (%)", (0, 100), (0, 100), markers=True),
            Grid(["Method", "Protected", "95% interval", "Hidden"], rows, f"At the end, of {counted(run['people'])}"),
            Bars(
                [f"{side.replace('_', ' ')} ({first[side]['people']:,})" for side in sides],
                {method: [found[side]["protected"] for side in sides] for method, found in methods.items()},
                caption="Still protected, by whether the inference was right",
                number_format=".0%",
            ),
        ],
    )
