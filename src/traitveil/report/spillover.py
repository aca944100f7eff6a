"""The report of `study spillover`."""

from typing import Any

from traitveil.report.cloaking import SCOPE, counted, target_name
from traitveil.report.page import Bars, Cell, Figure, Grid, Page, Section, percent
from traitveil.report.reading import reading_section


def spillover_page(summary: dict[str, Any]) -> Page:
    tasks = {f"Predicting {name}": task for name, task in summary["predictions"].items()}
    if summary["recommendations"]:
        tasks = {"Recommendations": summary["recommendations"], **tasks}
    method = next(iter(summary["hidden"]))
    figures = [
        Figure(
            f"{cloaked['methods'][method] - cloaked['uncloaked']:+.3f}",
            f"{name}: {task['measure']} for the cloaked, from {cloaked['uncloaked']:.3f}",
        )
        for name, task in tasks.items()
        if (cloaked := task["cloaked"])["uncloaked"] is not None and cloaked["methods"][method] is not None
    ]
    lead = (
        f"The {counted(summary['cloaked'])} targeted as {target_name(summary)}, of {summary['people']:,}, were "
        f"cloaked. Other models, which had not seen them, then read what was left. “{method}” hid "
        f"{percent(summary['hidden'][method], 1)} of their footprints"
    )
    lead += ", and changed this much:" if figures else ". They are too few to measure a change on."
    hidden = Bars(["hidden"], {name: [share] for name, share in summary["hidden"].items()}, number_format=".1%")
    sections = [Section("Share of a cloaked person's footprints hidden", [hidden])]
    sections += [_task_section(name, task) for name, task in tasks.items()]
    if summary["skipped"]:
        sections.append(Section("Not predicted", list(summary["skipped"].values())))
    return Page(
        "Spillover",
        f"What cloaking {target_name(summary)} costs other predictions",
        "neutral",
        [SCOPE, lead],
        figures,
        (),
        [*sections, reading_section(summary["tables"])],
    )


def _task_section(name: str, task: dict[str, Any]) -> Section:
    cloaked, everyone = task["cloaked"], task["everyone"]
    rows: list[list[Cell]] = [["none", cloaked["uncloaked"], "", everyone["uncloaked"]]]
    for method, interval in cloaked["change_intervals"].items():
        change = interval and f"{interval[0]:+.3f} to {interval[1]:+.3f}"
        rows.append([method, cloaked["methods"][method], change, everyone["methods"][method]])
    header = [
        "Cloak",
        f"Cloaked ({cloaked['people']:,})",
        "Their change, 95% interval",
        f"Everyone ({everyone['people']:,})",
    ]
    return Section(name, [Grid(header, rows, f"{task['measure']}; higher is better")])
