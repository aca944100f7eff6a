"""The reports of `cloak`, `apply` and `withdraw`."""

from typing import Any

from traitveil.report.page import Figure, Grid, Page, Section, percent
from traitveil.report.reading import reading_section

SCOPE = (
    "A cloak stops targeting by a platform that cooperates and applies it. It does not make data safe to share or "
    "publish: for that, use “traitveil protect”."
)
METHOD_MEANINGS = {
    "minimal": "the fewest footprints that end the targeting today",
    "tolerance": "the fewest footprints that bring the score well under the threshold",
    "topics": "every topic that holds one of the telling footprints",
    "categories": "every category that holds one of the telling footprints",
    "lasting": "every present and future footprint that weighs more than the person's own cut-off",
}
REASON_MEANINGS = {
    "locked items": "the locked items alone keep the score over the threshold",
    "search bound": "the search reached its bound before it found an answer",
    "baseline": "the score stays over the threshold even with every telling footprint hidden",
}
_SECRET = "The policy, in private/policy, reveals who hides what. Keep it as you would a password."


def counted(count: int, one: str = "person", many: str = "people") -> str:
    return f"{count:,} {one if count == 1 else many}"


def target_name(target: dict[str, Any]) -> str:
    return f"{target['trait']} = {target['value']}"


def model_sentence(target: dict[str, Any]) -> str:
    """Describe the model and the threshold of an aim's summary."""
    model = target["model"]
    source = {"weights": "the platform's weights", "estimator": "the platform's model"}.get(model["source"]) or (
        f"a logistic regression fitted here as a stand-in for the platform's model (AUC {model['auc']:.2f} on people "
        "held out)"
    )
    cut = "" if target["quantile"] is None else f", the top {100 * (1 - target['quantile']):.3g}%"
    return (
        f"Scores for {target_name(target)} come from {source}. People are targeted from {target['threshold']:.4g}"
        f"{cut}: {target['targeted']:,} of {target['scored']:,} before any cloak."
    )


def cloak_page(summary: dict[str, Any]) -> Page:
    outcomes, targets = summary["outcomes"], summary["targets"]
    names = " or ".join(map(target_name, targets))
    cloaked, impossible = outcomes["cloaked"], outcomes["impossible"]
    headline = f"{counted(cloaked, 'person is', 'people are')} no longer targeted as {names}"
    if impossible:
        headline += f"; {impossible:,} could not be cloaked"
    elif not cloaked:
        headline = f"Nobody{' who asked' if summary['asked'] else ''} is targeted as {names}"
    figures = [Figure(f"{cloaked:,}", "cloaked, and scored again")]
    if summary["asked"]:
        figures.append(Figure(f"{outcomes['not_targeted']:,}", "not targeted, so nothing is hidden"))
    figures.append(Figure(f"{impossible:,}", "impossible to cloak"))
    figures += [
        Figure(percent(target["hidden_share"], 1), f"of a cloaked person's footprints hidden for {target_name(target)}")
        for target in targets
        if target["hidden_share"] is not None
    ]
    advice = [
        f"{counted(count, 'person is', 'people are')} still targeted as {target_name(target)}: "
        f"{REASON_MEANINGS[reason]}. Withhold the inference for them; --per-person lists who they are."
        for target in targets
        for reason, count in target["reasons"].items()
    ]
    advice += [
        f"{counted(target['others_newly_targeted'])} with no cloak became targeted as {target_name(target)} by losing "
        "a friendship that a cloak hides. A cloak of their own would end that."
        for target in targets
        if target["others_newly_targeted"]
    ]
    advice.append(f"Give the model data/, and pass later data through “traitveil apply”. {_SECRET}")
    rows = [
        [target_name(t), *t["outcomes"].values(), t["hidden_median"] and f"{t['hidden_median']:g}"] for t in targets
    ]
    grid = Grid(["Inference", "Cloaked", "Not targeted", "Impossible", "Median hidden"], rows)
    sections = [Section("Outcomes", [grid, *map(model_sentence, targets)]), _rows_section(summary)]
    if summary["topics"]:
        titles = [
            [name, "; ".join(top) or "(no title common enough to name)"] for name, top in summary["topics"].items()
        ]
        sections.append(Section("Topics", [Grid(["Topic", "Top titles"], titles)]))
    return Page(
        "Cloak",
        headline,
        "unsure" if impossible else "good" if cloaked else "neutral",
        [f"The “{summary['method']}” method hides {METHOD_MEANINGS[summary['method']]}.", SCOPE],
        figures,
        advice,
        [*sections, reading_section(summary["tables"])],
    )


def apply_page(summary: dict[str, Any]) -> Page:
    policy = summary["policy"]
    dropped, read = (sum(table[count] for table in summary["rows"].values()) for count in ("dropped", "read"))
    strangers = policy["people"] and not policy["people_in_data"]
    return Page(
        "Apply",
        "Nobody in the policy is in this data" if strangers else f"The policy hid {dropped:,} of {read:,} rows",
        "unsure" if strangers else "good",
        [SCOPE],
        [
            Figure(f"{policy['people']:,}", "people in the policy"),
            Figure(f"{policy['people_in_data']:,}", "of them in this data"),
            Figure(f"{dropped:,}", "rows dropped"),
        ],
        [
            "Nothing was hidden. Check that the data uses the same ids as the policy."
            if strangers
            else "Give the model data/. A cloak keeps the weights that it was made with: after the model changes "
            "much, make it again with “traitveil cloak --policy”."
        ],
        [_rows_section(summary), reading_section(summary["tables"])],
    )


def withdraw_page(summary: dict[str, Any]) -> Page:
    policy = summary["policy"]
    return Page(
        "Withdraw",
        f"{counted(summary['withdrawn'], 'cloak was', 'cloaks were')} withdrawn",
        "neutral",
        [f"The new policy holds {counted(policy['cloaks'], 'cloak', 'cloaks')} of {counted(policy['people'])}."],
        advice=[f"Use it in place of the old one from now on. {_SECRET}"],
    )


def _rows_section(summary: dict[str, Any]) -> Section:
    grid = Grid(["Table", "Read", "Dropped"], [[kind, *counts.values()] for kind, counts in summary["rows"].items()])
    note = "Only rows of people in the policy are dropped. Ids, columns and order stay as they were."
    if friends := summary["friends_who_lost_an_edge"]:
        note += f" A friendship has two ends, so {counted(friends)} outside the policy lost one."
    return Section("Rows", [grid, note])
