"""The report of `clean`: what changed, and what stayed unknown."""

from typing import Any

from traitveil.report.page import Bars, Block, Figure, Grid, Page, Section
from traitveil.report.reading import reading_section


def cleaning_page(summary: dict[str, Any]) -> Page:
    figures = [
        Figure(f"{trait['known']:,}", f"of {trait['people']:,} people have a known {name}")
        for name, trait in summary["traits"].items()
    ]
    sections = [_trait_section(name, trait, summary["on"]) for name, trait in summary["traits"].items()]
    if titles := summary["titles"]:
        matched = sum(titles["by_edits"].values())
        figures.append(Figure(f"{matched:,}", f"of {titles['items']:,} items match the catalogue"))
        sections.append(_titles_section(titles))
    if sizes := summary["footprints"]:
        before, after = sizes["before"], sizes["after"]
        figures.append(Figure(f"{after['rows']:,}", f"of {before['rows']:,} footprints are kept"))
        sections.append(_footprints_section(before, after, summary["least_counts"]))
    if respelled := summary["respelled"]:
        rows = [[name, counts["respelled"], counts["made_unknown"]] for name, counts in respelled.items()]
        sections.append(Section("Spellings", [Grid(["Trait", "Respelled", "Made unknown"], rows)]))
    unread = sum(n for trait in summary["traits"].values() for why, n in trait["unknown"].items() if why != "blank")
    unsettled = unread or (titles and titles["unknown"])
    review = "private/ lists" if summary["review"] else "Run again with --review to list"
    return Page(
        title="Cleaning",
        headline=f"Cleaned; {unread:,} typed value{'s' * (unread > 1)} stayed unknown." if unread else "Cleaned.",
        tone="neutral",
        lead=["The cleaned tables are in data/. They are not protected, and still hold any traits."],
        figures=figures,
        advice=[f"{review} what each typed value became."] if unsettled else [],
        sections=[*sections, reading_section(summary["reading"])],
    )


def _trait_section(name: str, trait: dict[str, Any], on: str | None) -> Section:
    counts = [*trait["classes"].items(), ("in classes too small to name", trait["in_rare_classes"])]
    counts += [(f"unknown: {why}", count) for why, count in trait["unknown"].items()]
    caption = f"People, by age on {on}" if on and name == "age_band" else "People"
    return Section(name, [_bars(counts, caption)])


def _titles_section(titles: dict[str, Any]) -> Section:
    labels = {"0": "matched with no edit", "1": "matched with 1 edit", "2": "matched with 2 edits"}
    counts = [*((labels[edits], count) for edits, count in titles["by_edits"].items()), *titles["unknown"].items()]
    fate = "kept as they were" if titles["unmatched_kept"] else "dropped from the footprints"
    return Section(
        "Titles",
        [_bars(counts, "Items"), f"Case, accents and punctuation are no edit. Items with no match were {fate}."],
    )


def _footprints_section(before: dict[str, int], after: dict[str, int], least: dict[str, int]) -> Section:
    blocks: list[Block] = [
        Grid(["", "Before", "After"], [[what.title(), before[what], after[what]] for what in before])
    ]
    if max(least.values()) > 1:
        blocks.append(f"Least counts: {least['person']:,} items for a person, {least['item']:,} people for an item.")
    return Section("Footprints", blocks)


def _bars(counts: list[tuple[str, int]], caption: str) -> Bars:
    rows = {label: [count] for label, count in counts if count}
    return Bars([caption], rows, (0, max(count for _, count in counts)), caption, number_format=",")
