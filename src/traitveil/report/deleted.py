"""The report of `check-release --deleted`."""

from collections.abc import Sequence
from typing import Any

from traitveil.report.page import Bars, Block, Command, Figure, Grid, Page, Section, percent
from traitveil.report.reading import reading_section

_ATTACKERS = {
    "structure": "Place in the graph",
    "profile": "Own and neighbours' profiles",
    "columns": "Other columns' values",
    "items": "Shared items",
    "boosting": "Boosted trees on graph and profiles",
    "combined": "All together",
    "refined": "All, refined along edges",
}
_HEADLINES = {
    ("truth", "leaks"): "The deleted column {} can be inferred from the release.",
    ("truth", "no-leak-found"): "No way was found to infer the deleted column {}.",
    ("estimate", "leaks"): "Estimate: the deleted column {} can probably be inferred.",
    ("estimate", "no-leak-found"): "Estimate: no way was found to infer {} in the references.",
}


def deleted_page(summary: dict[str, Any], data: Sequence[str]) -> Page:
    column, verdict, leakage = summary["column"], summary["verdict"], summary["leakage"]
    found, estimated = summary["measured"] or summary["estimate"], leakage["basis"] == "estimate"
    headline = _HEADLINES.get((leakage["basis"], verdict), "Inconclusive: too few people to tell whether {} leaks.")
    clean = verdict == "no-leak-found" and not estimated and not summary["still_in_release"]
    label = "estimated " * estimated
    figures = [
        Figure(percent(found["accuracy"], 1), f"{label}share of people guessed right"),
        Figure(percent(found["majority_accuracy"], 1), "by always guessing the most common value"),
    ]
    if leakage["unprotected"] is not None:
        low, high = leakage["unprotected_interval"]
        meaning = f"{label}leakage (AUC; 0.5 is chance), 95% interval {low:.3f} to {high:.3f}"
        figures.insert(0, Figure(f"{leakage['unprotected']:.3f}", meaning))
    advice: list[str | Command] = []
    if verdict == "leaks" or summary["gate"]["passed"] is False:
        advice += [
            "Deleting the column is not enough. To edit the footprints and edges that give it away:",
            Command(["traitveil", "protect", *data, "--trait", column, "--out", "protected"]),
        ]
    elif verdict == "no-leak-found":
        advice += [
            "Someone who knows the value of some people in the release may do better. To test that:",
            Command(["traitveil", "audit", *data, "--trait", column, "--out", "audit"]),
        ]
    return Page(
        title=f"Release check: the deleted column {column}",
        headline=headline.format(column),
        tone="bad" if verdict == "leaks" else "good" if clean else "unsure",
        lead=_lead(summary, found),
        figures=figures,
        advice=advice,
        sections=[*_details(summary, found), _method(summary), reading_section(summary["tables"])],
    )


def _lead(summary: dict[str, Any], found: dict[str, Any]) -> list[str]:
    if summary["measured"]:
        lead = [f"Attackers learnt from the references, and were scored on {found['people']:,} people of the release."]
    else:
        lead = [
            f"These figures are an estimate from {found['people']:,} people of the references, not a measurement of "
            "the release. Give your own copy of the column with --truth to measure it."
        ]
    if summary["still_in_release"]:
        lead.append(
            f"The release still has a column {summary['column']}. It was not used: delete it before publishing."
        )
    if (gate := summary["gate"])["passed"] is not None:
        lead.append(f"The gate of {gate['max_leakage']:g} {'passed' if gate['passed'] else 'failed'}.")
    return lead


def _details(summary: dict[str, Any], found: dict[str, Any]) -> list[Section]:
    if not found["attackers"]:
        return []
    series = {"on the release": summary["measured"], "estimate from the references": summary["estimate"]}
    series = {name: each["attackers"] for name, each in series.items() if each and each["attackers"]}
    bars = {_ATTACKERS[name]: [each[name] for each in series.values()] for name in found["attackers"]}
    sections = [Section("What gives it away", [Bars(list(series), bars, (0.5, 1.0), "Leakage by attacker")])]
    if len(found["classes"]) > 1:
        rows = sorted(found["classes"].items(), key=lambda row: -row[1])
        sections.append(Section("By value", [Grid(["Value", "Leakage"], rows, "The best attacker")]))
    return sections


def _method(summary: dict[str, Any]) -> Section:
    blocks: list[Block] = [
        f"References: {', '.join(summary['references'])}.",
        "For the estimate, each reference was scored by attackers that learnt from the others."
        if summary["estimate"]["across_references"]
        else "The estimate is from cross-validation inside the references, and tends to be higher than what carries "
        "over to another network.",
        "A guess counts as right if it is any one of the person's true values.",
        "Leakage is what these attackers could find, not a proof.",
    ]
    if seen := summary["people_also_in_references"]:
        blocks.append(f"{seen:,} people are in a reference too. They were scored by models that had not seen them.")
    return Section("Method", blocks)
