"""The report of `compare`."""

from typing import Any, Literal

from traitveil.report.page import Bars, Block, Cell, Command, Figure, Grid, Lines, Page, Section, percent
from traitveil.report.reading import reading_section

_COLOURS = 8
_SLIGHT = 0.6
_WAYS = ("frozen", "retrained", "informed")


def comparison_page(summary: dict[str, Any]) -> Page:
    unedited, *rows = summary["rows"]
    measured = [row for row in rows if row["leakage"] is not None]
    sections = _pictures(unedited, measured) if measured else []
    sections.append(Section("Every result", _results(summary, [unedited, *measured])))
    if skipped := {f"{r['method']} at {percent(r['budget'])}": r["skipped"] for r in rows if r["skipped"]}:
        sections.append(Section("Not run", [Grid(["Method", "Why"], list(skipped.items()))]))
    sections.append(Section("The methods", [Grid(["Method", "What it does"], list(summary["methods"].items()))]))
    headline, tone = _headline(summary, unedited, bool(measured))
    sections.append(reading_section(summary["tables"]))
    return Page("compare", headline, tone, _lead(summary, skipped), _figures(summary), _advice(summary), sections)


def _headline(
    summary: dict[str, Any], unedited: dict[str, Any], measured: bool
) -> tuple[str, Literal["good", "bad", "unsure"]]:
    traits = " and ".join(f"“{name}”" for name in summary["traits"])
    if unedited["verdict"] == "inconclusive":
        return f"Too few people to compare defences of {traits}", "unsure"
    if unedited["verdict"] == "no-leak-found":
        return f"No leak of {traits} was found, so no defence is needed", "good"
    if not measured:
        return "None of these methods can run on this data", "unsure"
    if not (best := summary["best"]):
        return f"None of these methods lessens the leak of {traits}", "bad"
    if best["leakage"] > _SLIGHT:
        return f"{best['method']} protects {traits} best, but a leak remains", "unsure"
    return f"{best['method']} protects {traits} best", "good"


def _lead(summary: dict[str, Any], skipped: dict[str, str]) -> list[str]:
    lines = ["Leakage is the best attacker's AUC, whether frozen, retrained or informed. A coin gets 0.5."]
    if len({each["method"] for each in summary["best_by_budget"]}) > 1:
        winners = [f"{each['method'] or 'none'} up to {percent(each['budget'])}" for each in summary["best_by_budget"]]
        lines.append(f"The best within each budget: {'; '.join(winners)}.")
    if summary["backfired"]:
        lines.append(
            f"At some budget these backfire, and leak more than the unedited data: {', '.join(summary['backfired'])}."
        )
    return lines + [f"Not run: {why.rstrip('.')}." for why in dict.fromkeys(skipped.values())]


def _figures(summary: dict[str, Any]) -> list[Figure]:
    before, best = summary["leakage"]["unprotected"], summary["best"]
    if not best:
        return [] if before is None else [Figure(f"{before:.2f}", "leakage with no edit")]
    return [
        Figure(f"{before:.2f} → {best['leakage']:.2f}", f"leakage with {best['method']}"),
        Figure(percent(best["changed"], 1), "of entries changed"),
        Figure(percent(best["ndcg_kept"]), "of recommendation quality kept"),
        Figure(f"{best['linked']:.2f}", "leakage to a linked attacker, who has a fifth of a person's old entries"),
    ]


def _advice(summary: dict[str, Any]) -> list[str | Command]:
    if not (best := summary["best"]):
        return []
    words = [word for name in summary["traits"] for word in ("--trait", name)]
    words += [] if summary["signal"] == "both" else ["--signal", summary["signal"]]
    words += [] if summary["threat"] == "release" else ["--threat", summary["threat"]]
    words += ["--method", best["method"], "--budget", f"{best['budget']:g}", "--out", "protected"]
    return [
        "This makes that edit, checks it on fresh splits, and releases it if it passes the gate:",
        Command(["traitveil", "protect", summary["folder"] or "DATA", *words]),
    ]


def _pictures(unedited: dict[str, Any], rows: list[dict[str, Any]]) -> list[Section]:
    by_method: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        by_method.setdefault(row["method"], []).append(row)
    ranked = sorted(by_method, key=lambda method: min(row["leakage"] for row in by_method[method]))

    def charts(measure: str, label: str) -> list[Block]:
        curves = {
            method: [(100 * r[measure], r["leakage"]) for r in [unedited, *by_method[method]] if r[measure] is not None]
            for method in ranked
        }
        groups = [ranked[start : start + _COLOURS] for start in range(0, len(ranked), _COLOURS)]
        return [
            Lines({name: curves[name] for name in group}, label, "Leakage", y_span=(0.5, 1), markers=True)
            for group in groups
        ]

    bars = {method: [by_method[method][-1][way] for way in _WAYS] for method in ranked}
    caption = "At the largest budget. An attacker who is reliably wrong flips the answer, so 0.1 counts as 0.9."
    return [
        Section("Leakage against cost", charts("changed", "Entries hidden or added (%)")),
        Section("Leakage against usefulness", charts("ndcg_kept", "Recommendation quality kept (%)")),
        Section("Which attacker gets through", [Bars([way.title() for way in _WAYS], bars, (0.5, 1), caption)]),
    ]


def _results(summary: dict[str, Any], rows: list[dict[str, Any]]) -> list[Block]:
    def cells(row: dict[str, Any]) -> list[Cell]:
        mark = " (backfires)" if row["backfired"] else " (best)" if row == summary["best"] else ""
        edited = [row[way] if row["budget"] else "" for way in (*_WAYS, "linked")]
        shares = [percent(row["budget"]), percent(row["changed"], 1), percent(row["ndcg_kept"])]
        return [row["method"] + mark, row["leakage"], *shares, *edited, row["spotted_auc"] if row["added"] else ""]

    header = ["Method", "Leakage", "Budget", "Changed", "NDCG kept", *map(str.title, _WAYS), "Linked", "Added spotted"]
    return [
        Grid(header, [cells(row) for row in rows], "compare.csv has these rows, with intervals."),
        "A budget is a ceiling for each table, and a replacement counts twice. A method that stays under it has "
        "nothing more to edit. Of methods within 0.01 of the least leakage, the best is the one that keeps most NDCG.",
        f"Leakage is what these attackers could find, not a proof: {', '.join(summary['attackers'])}.",
    ]
