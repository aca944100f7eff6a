"""The reports of the thesis's six studies."""

from typing import Any

from traitveil.report.page import Block, Cell, Figure, Grid, Lines, Page, Section, percent
from traitveil.report.reading import reading_section

_QUESTIONS = {
    "profile": "What a profile gives away about {}",
    "obfuscation": "What profile obfuscation does to the leak of {}",
    "network": "What friend counts give away about {}",
    "stacking": "What profile and network give away together about {}",
    "imbalance": "Whether resampling helps to find a rare class of {}",
    "synthetic-network": "What friend counts give away about a rare trait in a made-up network",
}
_MEASURES = {"accuracy": "Accuracy", "auc": "AUC", "f1": "F1"}
_RARE = 0.2
_DRAWN_ATTACKERS, _METHODS_A_CHART = 3, 3

Row = dict[str, Any]


def thesis_page(summary: dict[str, Any]) -> Page:
    groups = {name: group for name, group in summary["groups"].items() if not group["skipped"]}
    measure = "f1" if any((group["positive_share"] or 1) < _RARE for group in groups.values()) else "accuracy"
    sections = [Section("Who was tested", _tested(groups, made_up=summary["study"] == "synthetic-network"))]
    sections += _findings(summary)
    for name in groups:
        rows = [row for row in summary["rows"] if row["group"] == name]
        sections.append(Section(f"Unprotected: {name}", [_unprotected(rows)]))
        sections.append(Section(f"Obfuscated: {name}", [*_curves(rows, measure), _obfuscated(rows, measure)]))
    if skipped := _skipped(summary):
        sections.append(Section("Not run", [Grid(["What", "Why"], list(skipped.items()))]))
    if summary["tables"]:
        sections.append(reading_section(summary["tables"]))
    lead = [
        "The frozen attacker learned from unprotected data; it is the only one that the thesis tests. The retrained "
        "attacker learned from the obfuscated data. An AUC far below 0.5 is a leak too: the attacker flips the answer.",
        *_ranking_in_words(summary.get("ranking")),
        *([f"{len(skipped)} of the parts could not run; the report says why."] if skipped else []),
    ]
    headline = _QUESTIONS[summary["study"]].format(f"“{summary['trait']}”")
    return Page(f"study {summary['study']}", headline, "neutral", lead, _figures(summary, measure), (), sections)


def _figures(summary: dict[str, Any], measure: str) -> list[Figure]:
    """The best attacker, and the edit that looks best against it when it is frozen."""
    best = max(summary["rows"], key=lambda row: row[f"unprotected_{measure}"] or 0)
    meaning = f"{_MEASURES[measure]} of {best['attacker']} ({best['group']}), unprotected"
    figures = [Figure(f"{best[f'unprotected_{measure}']:.3f}", f"{meaning}; AUC {best['unprotected_auc']:.3f}")]
    own = [row for row in summary["rows"] if (row["group"], row["attacker"]) == (best["group"], best["attacker"])]
    if edited := [row for row in own if not row["skipped"]]:
        row = min(edited, key=lambda row: row[f"frozen_{measure}"])
        for way in ("frozen", "retrained"):
            meaning = f"{way}, after {row['method']} at {row['ratio']:g}; AUC {row[f'{way}_auc']:.3f}"
            figures.append(Figure(f"{row[f'{way}_{measure}']:.3f}", meaning))
    return figures


def _ranking_in_words(ranking: dict[str, list[Row]] | None) -> list[str]:
    if not ranking:
        return []
    order, policy = ranking["orders"][0]["name"], ranking["policies"][0]["name"]
    agrees = "as in the thesis" if (order, policy) == ("chi2", "replace") else "where the thesis has chi2 and replace"
    return [f"Against the frozen attacker, the strongest order is {order} and the strongest policy {policy}, {agrees}."]


def _tested(groups: dict[str, Row], *, made_up: bool) -> list[Block]:
    sizes = {"people": "People"} | ({} if made_up else {"entries": "Entries", "distinct_items": "Distinct items"})
    rows: list[list[Cell]] = [
        [
            name,
            *(group[key] for key in sizes),
            f"{group['positive']} ({percent(group['positive_share'], 1)})" if group["positive"] else "the mean of all",
            group["folds_tested"],
        ]
        for name, group in groups.items()
    ]
    return [
        Grid(["Group", *sizes.values(), "Class for F1", "Folds tested, of 10"], rows),
        "Selection, tuning, sampling and friends' labels all stay within the training folds.",
    ]


def _findings(summary: dict[str, Any]) -> list[Section]:
    sections = []
    if ranking := summary.get("ranking"):
        grids = [
            Grid([noun, "Frozen", "Retrained"], [list(each.values()) for each in ranking[key]], "Mean accuracy")
            for noun, key in (("Order", "orders"), ("Policy", "policies"))
        ]
        sections.append(Section("Orders and policies, strongest first by the thesis's check", grids))
    if mixing := summary.get("mixing"):
        rows = [[each["class"], each["people"], each["friends"], percent(each["of_own_class"], 1)] for each in mixing]
        header = ["Class", "People", "Friends of known class", "Of their own class"]
        sections.append(Section("Who is friends with whom", [Grid(header, rows)]))
    if ends := summary.get("other_end"):
        rows = [
            [e["method"], f"{e['ratio']:g}", *(percent(e[key], 1) for key in ("own", "others", "touched"))]
            for e in ends
        ]
        header = ["Method", "Ratio", "Their friends changed", "Others' friends changed", "Others affected"]
        sections.append(Section("The other end of the edge", [Grid(header, rows, "A tenth of the people obfuscate.")]))
    return sections


def _unprotected(rows: list[Row]) -> Grid:
    scores = {row["attacker"]: [row[f"unprotected_{key}"] for key in _MEASURES] for row in rows}
    return Grid(["Attacker", *_MEASURES.values()], [[name, *each] for name, each in scores.items()])


def _obfuscated(rows: list[Row], measure: str) -> Grid:
    shown = [(way, key) for key in (measure, "auc") for way in ("frozen", "retrained")]
    header = ["Method", "Attacker", "Ratio", "Changed", *(f"{_MEASURES[key]}, {way}" for way, key in shown)]
    cells: list[list[Cell]] = [
        [r["method"], r["attacker"], f"{r['ratio']:g}", percent(r["changed"], 1), *(r[f"{w}_{k}"] for w, k in shown)]
        for r in rows
        if r["frozen_auc"] is not None
    ]
    return Grid(header, cells, "The CSV beside this report has every measure.")


def _curves(rows: list[Row], measure: str) -> list[Block]:
    rows = [row for row in rows if not row["skipped"] and row["attacker"] != "majority"]
    if len({row["ratio"] for row in rows}) < 2:
        return []
    start = {row["attacker"]: row[f"unprotected_{measure}"] for row in rows}
    methods, charts = list(dict.fromkeys(row["method"] for row in rows)), list[Block]()
    for attacker in sorted(start, key=start.__getitem__, reverse=True)[:_DRAWN_ATTACKERS]:
        own = [row for row in rows if row["attacker"] == attacker]
        for first in range(0, len(methods), _METHODS_A_CHART):
            curves = {
                f"{method}, {way}": [(0.0, start[attacker])]
                + [(row["ratio"], row[f"{way}_{measure}"]) for row in own if row["method"] == method]
                for method in methods[first : first + _METHODS_A_CHART]
                for way in ("frozen", "retrained")
            }
            charts.append(Lines(curves, "Ratio", _MEASURES[measure], y_span=(0, 1), caption=attacker, markers=True))
    return charts


def _skipped(summary: dict[str, Any]) -> dict[str, str]:
    skipped = {name: group["skipped"] for name, group in summary["groups"].items() if group["skipped"]}
    for row in summary["rows"]:
        if row["skipped"]:
            what = row["method"] if row["changed"] is None else row["attacker"].partition("+")[0]
            stage = " (retrained)" if row["frozen_auc"] is not None else ""
            skipped[f"{row['group']}: {what}{stage}"] = row["skipped"]
    return skipped
