"""The report of `explain`, which is about one person."""

from typing import Any

from traitveil.report.cloaking import METHOD_MEANINGS, REASON_MEANINGS, SCOPE, counted, model_sentence, target_name
from traitveil.report.page import Figure, Grid, Page, Section

_ON_THE_FIRST_SCREEN = 40


def explanation_page(summary: dict[str, Any]) -> Page:
    target, footprints = summary["target"], summary["footprints"]
    lead = [
        f"Their score is {summary['score']:.4g}, at percentile {summary['percentile']:.1f}. {model_sentence(target)}",
    ]
    if footprints:
        lead.append(
            f"Hiding {len(footprints):,} of their {counted(summary['entries'], 'footprint', 'footprints')} brings it "
            f"to {summary['score_after']:.4g}. That is {METHOD_MEANINGS[summary['method']]}, by weight:"
        )
    elif summary["reason"]:
        lead.append(f"No cloak can change that: {REASON_MEANINGS[summary['reason']]}. These weigh the most:")
    else:
        lead.append("There is nothing to hide." + (" These weigh the most:" if summary["strongest"] else ""))
    shown = footprints or summary["strongest"]
    figures = [Figure(f"{one['weight']:+.3f}", _label(one)) for one in shown[:_ON_THE_FIRST_SCREEN]]
    sections = []
    if (more := len(shown) - len(figures)) > 0:
        figures.append(Figure("…", f"and {more:,} more, in the report that --out writes"))
        sections.append(
            Section("All of them", [Grid(["Footprint", "Weight"], [[_label(f), f["weight"]] for f in shown])])
        )
    groups = [
        f"Hidden whole: {name}" + (f" ({'; '.join(top)})" if top else "") for name, top in summary["groups"].items()
    ]
    return Page(
        "Explain",
        f"Person {summary['user']} is {'' if summary['targeted'] else 'not '}targeted as {target_name(target)}",
        "bad" if summary["targeted"] else "good",
        [lead[0], SCOPE, *groups, lead[1]],
        figures,
        (),
        sections,
    )


def _label(footprint: dict[str, Any]) -> str:
    item, title = footprint.get("item"), footprint["title"]
    return title if item is None else f"item {item}" if item == title else f"{title} (item {item})"
