"""The report of `audit`, `protect` and `verify`: its first screen, and the order of the rest."""

from typing import Any, Literal

from traitveil.report.attack_sections import attack_sections, method_section
from traitveil.report.cost_sections import cost_sections, release_section
from traitveil.report.page import Command, Figure, Page, percent
from traitveil.report.reading import reading_section

Tone = Literal["good", "bad", "unsure"]
_SLIGHT, _STRONG = 0.6, 0.75


def leakage_page(command: str, summary: dict[str, Any]) -> Page:
    edited = command != "audit"
    sections = attack_sections(summary)
    if edited:
        sections += cost_sections(summary, rerun=command == "protect")
    if command == "protect":
        sections.append(release_section(summary))
    tables = summary["tables"] | {f"protected {kind}": t for kind, t in summary.get("protected_tables", {}).items()}
    headline, tone = _edited_headline(command, summary) if edited else _audit_headline(summary)
    return Page(
        title=command,
        headline=headline,
        tone=tone,
        lead=_lead(summary, edited),
        figures=_figures(summary, edited),
        advice=_advice(command, summary),
        sections=[*sections, method_section(summary), reading_section(tables)],
    )


def _times(leakage: float) -> str:
    return f"{100 * leakage:.0f} times in 100"


def _audit_headline(summary: dict[str, Any]) -> tuple[str, Tone]:
    trait, leakage = f"“{summary['trait']}”", summary["leakage"]["unprotected"]
    if summary["verdict"] == "inconclusive":
        return f"Too few people to tell whether this data leaks {trait}", "unsure"
    if summary["verdict"] == "no-leak-found":
        return f"No leak of {trait} was found", "good"
    degree = " slightly" if leakage < _SLIGHT else " badly" if leakage >= _STRONG else ""
    return f"This data leaks {trait}{degree}", "bad"


def _edited_headline(command: str, summary: dict[str, Any]) -> tuple[str, Tone]:
    trait, gate, leakage = f"“{summary['trait']}”", summary["gate"], summary["leakage"]["protected"]
    withheld = "Not released: " if command == "protect" else "Not safe: "
    if backfired := [name for name, found in summary["traits"].items() if found["backfired"]]:
        return f"{withheld}the edit backfired, and “{backfired[0]}” leaks more than before", "bad"
    if summary["verdict"] == "inconclusive" or gate["failure"] == "inconclusive":
        return (
            f"{withheld if command == 'protect' else 'Unclear: '}there are too few people to check the edit",
            "unsure",
        )
    if gate["failure"]:
        return f"{withheld}the leak of {trait} is still above the limit", "bad"
    if summary["verdict"] == "no-leak-found":
        return f"Protected: no leak of {trait} was found", "good"
    if leakage < _SLIGHT:
        return f"Protected: only a slight leak of {trait} is left", "good"
    if gate["passed"]:
        return f"Within your limit, but the edited data still leaks {trait}", "unsure"
    return f"The edited data still leaks {trait}", "bad"


def _lead(summary: dict[str, Any], edited: bool) -> list[str]:
    leakage, lines = summary["leakage"], []
    if leakage["unprotected"] is None:
        lines.append("No two classes have ten people with entries each, so no attacker could be tested.")
    else:
        now = leakage["protected" if edited else "unprotected"]
        was = f" Before the edit it was {100 * leakage['unprotected']:.0f}." if edited else ""
        noise = "" if summary["verdict"] == "leaks" else " With this many people, that could be luck."
        lines.append(
            f"Asked which of two people is in a given class, the best attacker picks the right one {_times(now)}."
            f" A coin gets 50.{noise}{was}"
        )
    if len(summary["traits"]) > 1:
        lines.append(f"This is the worst of {len(summary['traits'])} traits; the report has each one.")
    if not edited and summary["gate"]["passed"] is not None:
        outcome = "passed" if summary["gate"]["passed"] else "failed"
        lines.append(f"The gate of {summary['gate']['max_leakage']:g} {outcome}.")
    return lines


def _figures(summary: dict[str, Any], edited: bool) -> list[Figure]:
    leakage, found = summary["leakage"], summary["traits"][summary["trait"]]
    version = "protected" if edited else "unprotected"
    if leakage[version] is None:
        return []
    low, high = leakage[f"{version}_interval"]
    interval = f"95% interval {low:.2f} to {high:.2f}"
    if not edited:
        figures = [Figure(f"{leakage[version]:.2f}", f"leakage ({interval})")]
        figures.append(Figure(f"{found['people']['headline']:,}", "people judged"))
        if (pearson := found[version]["pearson"]) is not None:
            figures.append(Figure(f"{pearson:.2f}", "Pearson's r with the true number"))
        return figures
    cost, kept = summary["cost"], summary["utility"]["ndcg"]["kept"]
    added = f", and {percent(cost['added'], 1)} added" if cost["added"] else ""
    return [
        Figure(f"{leakage['unprotected']:.2f} → {leakage[version]:.2f}", f"leakage ({interval})"),
        Figure(percent(cost["removed"], 1), f"of entries hidden{added}"),
        Figure(percent(kept), "of recommendation quality kept"),
        Figure(f"{leakage['linked']:.2f}", "leakage to a linked attacker, who has a fifth of a person's old entries"),
    ]


def _advice(command: str, summary: dict[str, Any]) -> list[str | Command]:
    failure, leakage = summary["gate"]["failure"], summary["leakage"]
    traits = [word for name in summary["traits"] for word in ("--trait", name)]
    signal = ["--signal", summary["checked"][0]] if summary["unchecked"] else []
    protect = Command(["traitveil", "protect", summary["folder"] or "DATA", *traits, *signal, "--out", "protected"])
    if failure == "inconclusive" or summary["verdict"] == "inconclusive":
        return ["Treat the data as leaking. A verdict needs the trait of about 300 people, with dozens in each class."]
    if command == "audit":
        if summary["verdict"] == "leaks":
            return ["Do not share it as it is. This hides as little as it can, and checks the result:", protect]
        return ["Nothing, for the tables checked. Audit again as the data grows: more people teach attackers more."]
    if failure == "backfired" or any(found["backfired"] for found in summary["traits"].values()):
        return ["Do not use this method: an attacker who retrains learns to read its edits. Use balance:", protect]
    if command == "verify":
        copies = [f"Delete the traits table from the release: it holds “{t}”." for t in summary["traits_in_release"]]
        if failure or (summary["verdict"] == "leaks" and leakage["protected"] >= _SLIGHT):
            return [*copies, "Do not share this version. Protect the original:", protect]
        return [*copies, "These tables withstood the attackers. Never share the original or a second version as well."]
    return [_after_failure(summary)] if failure else _after_release(summary)


def _after_failure(summary: dict[str, Any]) -> str:
    method, best = summary["method"], summary["traits"][summary["trait"]]["protected"]["best"]
    spent = max(table["removed"] + table["added"] for table in summary["cost"]["tables"].values())
    fixes = []
    if "details" in best["attacker"]:
        fixes.append("release fewer columns with --keep, or drop repeated rows")
    if method["budget"] is not None and spent > 0.9 * method["budget"]:
        fixes.append("raise --budget")
    if summary["release"]["locked_items"]:
        fixes.append("lock fewer items")
    if method["name"] != "balance" and summary["threat"] != "linked":
        fixes.append("use --method balance")
    if len(summary["checked"]) > 1:
        fixes.append("release one table only with --signal")
    fixes.append(f"raise --max-leakage from {summary['gate']['max_leakage']:g} if you accept this much")
    return f"No data was written. You can {'; or '.join(fixes)}."


def _after_release(summary: dict[str, Any]) -> list[str | Command]:
    advice = "Share data/ and nothing else. Keep private/ secret, and give this folder as --previous next time."
    if summary["threat"] != "linked":
        advice += " If recipients may hold some of the original entries, use --threat linked."
    if summary["release"]["fixed_key"]:
        advice += " Leave out --seed for a real release: whoever guesses it can undo the protection."
    return [advice]
