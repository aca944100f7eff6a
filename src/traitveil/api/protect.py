"""Edit a data set so that it stops giving a trait away, and release it only if attackers agree."""

import os
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from traitveil.api.assessed import Assessed, assessed_fields, chosen_traits, counts_linked, losses
from traitveil.api.clustered import open_data
from traitveil.attacks.panel import AttackerChoice, choose_panel
from traitveil.data.dataset import Dataset
from traitveil.data.loading import Data
from traitveil.data.output import private_folder
from traitveil.data.signals import Signals
from traitveil.data.spread.coding import fit_coder
from traitveil.data.spreadsheet import write_for_people
from traitveil.data.writing import write_table
from traitveil.defences.constraints import for_copy, with_earlier_decisions, with_locks
from traitveil.defences.decisions import Decisions, read_decisions
from traitveil.defences.methods import choose_defence
from traitveil.defences.protocol import Defence, Problem
from traitveil.defences.pseudonyms import draw_pseudonyms, pseudonyms_of
from traitveil.defences.releasing import edit_list, edited_tables, in_release_form, releasable_tables
from traitveil.errors import InputError
from traitveil.evaluation.assessment import assess
from traitveil.evaluation.gate import DEFAULT_MAX_LEAKAGE, check_max_leakage
from traitveil.evaluation.search import LARGEST_BUDGET, least_edit
from traitveil.evaluation.spotting import invented_entries
from traitveil.evaluation.trial import Trial
from traitveil.evaluation.utility import RecommendationTest

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Protection(Assessed):
    command = "protect"

    release: Dataset | None = None
    decisions: Decisions | None = None
    key: int
    edits: pl.DataFrame | None = None
    """Every entry removed or added, if `per_person` was asked for."""

    @cached_property
    def data(self) -> Dataset | None:
        """The release, without traits. None if the gate failed."""
        return self.release and self.release.in_full()

    def write_files(self, stage: Path) -> None:
        super().write_files(stage)
        if self.edits is not None:
            write_for_people(self.edits, private_folder(stage) / "edits.csv")
        if self.release is not None and self.decisions is not None:
            for table in self.release.tables.values():
                write_table(table, stage / "data")
            self.decisions.write(stage)
            (private_folder(stage) / "key").write_text(f"{self.key}\n", encoding="utf-8")


def protect(
    data: Data,
    trait: str | Iterable[str],
    *,
    signal: str = "both",
    method: str | None = None,
    budget: float | None = None,
    ratio: float | None = None,
    max_leakage: float = DEFAULT_MAX_LEAKAGE,
    threat: str = "release",
    keep_ids: bool = False,
    keep: str | Iterable[str] = (),
    locked: Iterable[object] = (),
    previous: str | os.PathLike[str] | None = None,
    attackers: AttackerChoice = None,
    per_person: bool = False,
    seed: int | None = None,
    client: "Client | None" = None,
) -> Protection:
    """Protect the traits against attackers who get the whole release and know the trait of most people in it.

    With `budget`, leakage is made as low as that share of each table allows; without, the least edit that passes
    `max_leakage` is searched for. `keep` names further columns to release, `locked` items that must not be edited,
    and `previous` the saved output of an earlier run whose decisions are repeated. `seed` fixes the secret key.
    """
    check_max_leakage(max_leakage)
    data, linked = open_data(data, client).lean(), counts_linked(threat)
    traits, method = chosen_traits(data, trait), method or ("suppress" if linked else "balance")
    tables = releasable_tables(data, signal, [keep] if isinstance(keep, str) else keep, [t.name for t in traits])
    defence = choose_defence(method, list(tables), on_cluster=data.client is not None and "footprints" in tables)
    _check_size(defence, method, budget, ratio)
    coder = fit_coder(data.people, data.directed, tables)
    before = coder.signals(tables)
    panel = choose_panel(attackers, before.parts)

    key = secrets.randbits(128) if seed is None else seed
    editing, naming, searching, verifying, measuring, inventing = np.random.default_rng(key).spawn(6)
    problem = Problem(before, traits, editing, LARGEST_BUDGET if budget is None else budget, ratio)
    problem, earlier = with_locks(problem, coder, locked), Decisions()
    if previous is not None:
        earlier = _earlier_release(Path(previous), defence, keep_ids)
        problem = with_earlier_decisions(problem, coder, earlier)

    # One key for every call, so that the invented values that are verified are the ones released.
    as_tables = partial(edited_tables, tables, coder, before, key=int.from_bytes(inventing.bytes(16)))

    def as_released(spend: float) -> Signals:
        return coder.signals(as_tables(defence.edit(replace(problem, budget=spend))))

    search = None
    if budget is None and ratio is None:
        trials = [Trial(before, each, panel, searching) for each in traits]
        chosen, attempts = least_edit(as_released, trials, max_leakage, count_linked=linked)
        problem, after = replace(problem, budget=chosen.budget), chosen.signals
        search = [{"budget": each.budget, "changed": each.changed, "passed": each.excess <= 0} for each in attempts]
        del trials, attempts
    else:
        after = as_released(problem.budget)

    assessments = [assess(Trial(before, each, panel, verifying), after, count_linked=linked) for each in traits]
    test = RecommendationTest(before, measuring)
    recommendations = test.after_editing(lambda copy: defence.edit(for_copy(problem, copy, measuring)))
    extra: dict[str, Any] = losses(data, traits, (before, after), recommendations, measuring) | {
        "method": {"name": method, "description": defence.description, "budget": budget, "ratio": ratio},
        "invented": invented_entries(before, after, measuring) if defence.invents else None,
        "search": search,
        "threat": threat,
        "release": {
            "pseudonyms": not keep_ids,
            "fixed_key": seed is not None,
            "repeats_earlier": previous is not None,
            "locked_items": 0 if problem.locked_items is None else int(problem.locked_items.sum()),
            "columns": {kind: table.frame.columns for kind, table in tables.items()},
            "columns_withheld": {
                kind: [name for name in data.table(kind).frame.columns if name not in table.frame.columns]
                for kind, table in tables.items()
            },
        },
    }
    fields = assessed_fields(
        data, assessments, after, extra, max_leakage=max_leakage, per_person=per_person, items=coder.items
    )
    inputs = [*data.sources, *([] if previous is None else [Path(previous) / "private"])]
    fields |= {"key": key, "edits": edit_list(coder, before, after) if per_person else None, "inputs": inputs}
    if not fields["summary"]["gate"]["passed"]:
        return Protection(**fields)
    pseudonyms = None if keep_ids else draw_pseudonyms(data.people, naming, earlier.pseudonyms)
    names = data.people.ids if pseudonyms is None else pseudonyms_of(data.people, pseudonyms)
    release = {kind: in_release_form(t, coder, names) for kind, t in as_tables(after).items()}
    decisions = earlier.extended(coder, before, after, pseudonyms, invented=extra["cost"]["entries_added"] > 0)
    return Protection(**fields, release=Dataset(release, data.directed), decisions=decisions)


def _check_size(defence: Defence, method: str, budget: float | None, ratio: float | None) -> None:
    if budget is not None and ratio is not None:
        raise InputError("give --budget or --ratio, not both")
    if budget is not None and not 0 <= budget <= 1:
        raise InputError(f"--budget is a share between 0 and 1, such as 0.2; not {budget:g}")
    if ratio is not None and not defence.takes_ratio:
        raise InputError(f"the method {method!r} has no --ratio; give --budget")
    if ratio is not None and not 0 <= ratio <= 10:
        raise InputError(f"--ratio must be between 0 and 10, not {ratio:g}")


def _earlier_release(folder: Path, defence: Defence, keep_ids: bool) -> Decisions:
    if defence.invents:
        raise InputError("--previous works only with methods that invent no entries, such as balance")
    earlier = read_decisions(folder)
    if keep_ids != (earlier.pseudonyms is None):
        had, fix = ("pseudonyms", "leave out") if keep_ids else ("the real ids", "give")
        raise InputError(f"the earlier release had {had}, and its rows would link the two kinds; {fix} --keep-ids")
    return earlier
