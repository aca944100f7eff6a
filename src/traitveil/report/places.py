"""The report of `places`. It names no typed text and no town."""

from typing import Any

from traitveil.report.page import Bars, Figure, Page, Section, percent
from traitveil.report.reading import reading_section

_OUTCOMES = {
    "place": "found as a place",
    "county": "found as a county",
    "state": "found as a state only",
    "ambiguous": "ambiguous, left unknown",
    "foreign": "foreign, left unknown",
    "not recognised": "not recognised, left unknown",
    "blank": "blank",
}


def places_page(summary: dict[str, Any]) -> Page:
    areas, placed = summary["areas"], summary["people_placed"]
    known = (
        f"The tables have {areas['read']:,} areas: {areas['without_population']:,} without a population and "
        f"{areas['without_income']:,} without an income."
    )
    return Page(
        title=f"Places in {summary['column']}",
        headline=f"{placed:,} of {summary['people']:,} people ({percent(placed / summary['people'])}) were placed.",
        tone="neutral",
        lead=[
            f"The traits table in data/ has the new columns {', '.join(summary['added'])}.",
            known if areas["read"] else "Only states can be found without --census.",
        ],
        figures=[Figure(f"{count:,}", _OUTCOMES[outcome]) for outcome, count in summary["outcomes"].items() if count],
        sections=[
            *(
                Section(
                    name.replace("_", " ").capitalize(),
                    [
                        Bars(
                            ["people"],
                            {value: [n] for value, n in counts.items()},
                            (0, max(counts.values())),
                            "People",
                            ",.0f",
                        )
                    ],
                )
                for name, counts in summary["traits"].items()
                if counts
            ),
            reading_section(summary["tables"]),
        ],
    )
