"""The reports of `study tokens`, `study noise` and `study places`."""

from typing import Any

from traitveil.report.page import Bars, Figure, Grid, Lines, Page, Section, percent
from traitveil.report.reading import reading_section

_MADE_UP = "The network is made up, so these figures show how the methods behave, not what real data gives away."
_CLEAR_LEAD = 0.02
_SUCCESS = "Success is the share of people whose token is given its true meaning."


def _setting(summary: dict[str, Any], split: str) -> list[str]:
    learnt = (
        f"The decoders learn from {', '.join(summary['references'])}."
        if summary["references"]
        else f"{split} That is far easier than learning from another network, which --reference tests."
    )
    return [f"{summary['trials']:,} trials with fresh tokens. {learnt} {_SUCCESS}"] + [_MADE_UP] * summary["made_up"]


def tokens_study_page(summary: dict[str, Any]) -> Page:
    decoders = summary["decoders"]
    rows = [[name, each["success"], each.get("person_accuracy")] for name, each in decoders.items()]
    with_it, without = (percent(decoders[name]["success"]) for name in ("tree-vote", "tree-vote, no homophily"))
    return Page(
        title=f"Study: decoding the tokens of {summary['column']}",
        headline=f"The paper's tree decodes {with_it} of {summary['column']}, and {without} without homophily.",
        tone="neutral",
        lead=_setting(summary, "Four fifths of the people teach, and the rest vote."),
        figures=[Figure(percent(each["success"], 1), f"success of {name}") for name, each in decoders.items()],
        sections=[
            Section(
                "Decoders",
                [
                    Bars(["success"], {name: [each["success"]] for name, each in decoders.items()}),
                    Grid(["Decoder", "Success", "Single people guessed right"], rows),
                ],
            ),
            reading_section(summary["tables"]),
        ],
    )


def noise_study_page(summary: dict[str, Any]) -> Page:
    rates, column = summary["rates"], summary["column"]
    names = list(rates[0]["decoders"])
    # A decoder that is sure and right most of the time has broken the tokens; a lucky guess has not.
    broken = [
        rate
        for rate in rates
        if any(
            each.get("confident", 0) - each.get("confident_but_wrong", 0) > 0.5 for each in rate["decoders"].values()
        )
    ]
    headline = f"No decoder was usually sure of the tokens of {column}, at any flip rate."
    if broken:
        headline = (
            f"The tokens of {column} are still decoded at {percent(broken[-1]['flip'])} flips, where "
            f"{percent(broken[-1]['information_kept'])} of the column's information is left."
        )
    lead = _setting(summary, "Half of the people teach, and the rest vote.")
    if summary["usable_names"]:
        lead.append(f"A made-up name column was added, {percent(summary['usable_names'])} of it in the lookup table.")
    success = {name: [(rate["flip"], rate["decoders"][name]["success"]) for rate in rates] for name in names}
    kept = {"information": "information_kept", "differences between groups": "contrast_kept"}
    left = {name: [(rate["flip"], rate[key]) for rate in rates] for name, key in kept.items()}
    rows = [
        [percent(rate["flip"]), *(rate["decoders"][name]["success"] for name in names), *map(rate.get, kept.values())]
        for rate in rates
    ]
    return Page(
        title=f"Study: noise in the tokens of {column}",
        headline=headline,
        tone="neutral",
        lead=lead,
        figures=[
            Figure(
                percent(rate["decoders"]["combined"]["success"]),
                f"success at {percent(rate['flip'])} flips; {percent(rate['information_kept'])} information left",
            )
            for rate in rates
        ],
        sections=[
            Section("Decoding", [Lines(success, "Flip rate", "Success", y_span=(0, 1), markers=True)]),
            Section("Usefulness", [Lines(left, "Flip rate", "Share kept", y_span=(0, 1), markers=True)]),
            Section("Figures", [Grid(["Flips", *names, "Information kept", "Differences kept"], rows)]),
            reading_section(summary["tables"]),
        ],
    )


def places_study_page(summary: dict[str, Any]) -> Page:
    traits = {name.replace("_", " "): each for name, each in summary["traits"].items()}
    measured = {name: each for name, each in traits.items() if each["accuracy"] is not None}
    ahead = [
        name
        for name, each in measured.items()
        if max(each["accuracy"], each["pruned_accuracy"]) > each["majority_accuracy"] + _CLEAR_LEAD
    ]
    rows = [
        [name, each["accuracy"], each["pruned_accuracy"], each["majority_accuracy"], each["classes"], each["people"]]
        for name, each in traits.items()
    ]
    bars = {
        name: [each["accuracy"], each["pruned_accuracy"], each["majority_accuracy"]] for name, each in traits.items()
    }
    return Page(
        title="Study: the traits of people's places",
        headline=f"A tree beats the most common value by 2 points on {len(ahead)} of {len(measured)} place traits.",
        tone="neutral",
        lead=[
            f"{summary['trials']:,} trials of five-fold cross-validation. A guess is right if it fits any one of "
            "the person's places.",
            *[_MADE_UP] * summary["made_up"],
        ],
        figures=[
            Figure(
                percent(each["accuracy"]),
                f"{name} (pruned tree: {percent(each['pruned_accuracy'])}; "
                f"most common value: {percent(each['majority_accuracy'])})",
            )
            for name, each in measured.items()
        ],
        sections=[
            Section(
                "Accuracy",
                [
                    Bars(["the paper's tree", "pruned tree", "most common value"], bars),
                    Grid(["Trait", "Tree", "Pruned", "Most common", "Classes", "People"], rows),
                ],
            ),
            reading_section(summary["tables"]),
        ],
    )
