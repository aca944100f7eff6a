"""`check-release --deleted`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl
import scipy.sparse as sp

from traitveil.api.references import all_sources, data_arguments
from traitveil.api.result import Result
from traitveil.data.dataset import Dataset
from traitveil.data.output import private_folder
from traitveil.data.spreadsheet import write_for_people
from traitveil.data.values import class_key
from traitveil.errors import InputError, listing
from traitveil.evaluation.inferred import Judgement, judge
from traitveil.evaluation.leakage import Leakage
from traitveil.release.classes import Classes, learnable_classes
from traitveil.release.columns import Column
from traitveil.release.inference import NO_FOLD, Inference, infer
from traitveil.release.network import Labelled, Network, data_name, has_column, labelled_references
from traitveil.release.sources import read_truth
from traitveil.report.deleted import deleted_page
from traitveil.report.page import Page
from traitveil.report.reading import reading_summary


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DeletedCheck(Result):
    command: ClassVar[str] = "check-release"
    owner_only: ClassVar[bool] = True

    leakage: Leakage | None
    """Measured on the release if the truth was given, and otherwise estimated on the references."""
    guesses: pl.DataFrame | None = None
    """Each person's likeliest value, only if `per_person` was asked for."""
    arguments: Sequence[str] = ("DATA",)

    @property
    def verdict(self) -> str:
        return self.summary["verdict"]

    @property
    def passed(self) -> bool:
        return self.summary["gate"]["passed"] is not False

    def page(self) -> Page:
        return deleted_page(self.summary, self.arguments)

    def write_files(self, stage: Path) -> None:
        if self.guesses is not None:
            write_for_people(self.guesses, private_folder(stage) / "guesses.csv")


def check_deleted(
    release: Dataset,
    name: str,
    references: Sequence[Dataset],
    truth: Any,
    ignore: Sequence[str],
    max_leakage: float | None,
    per_person: bool,
    seed: int,
) -> DeletedCheck:
    if not references:
        raise InputError(f"there is nothing to learn {name!r} from; name a data set that has it with --reference")
    if max_leakage is not None and not 0.5 <= max_leakage <= 1:
        raise InputError(f"--max-leakage is an AUC from 0.5 (chance) to 1, not {max_leakage:g}")
    labelled = labelled_references(references, name, ignore)
    name = labelled[0].column.name
    declared = next((data.numeric[name] for data in (*references, release) if name in data.numeric), None)
    classes = learnable_classes([each.column for each in labelled], numeric=declared)
    own, truth_table = (None, None) if truth is None else read_truth(truth, name, release)
    members = None if own is None else _true_members(own, classes)

    taught = [Labelled(each.network, classes.sort(each.column)) for each in labelled]
    inference = infer(Network(release, without=[name, *ignore]), taught, np.random.default_rng(seed))
    estimate = judge(inference, inference.taught, inference.members, cross_validated=not inference.across_references)
    seen = int((inference.folds[: len(release.people)] != NO_FOLD).sum())
    found = estimate
    if members is not None:
        people = np.flatnonzero(np.diff(members.indptr))
        found = judge(inference, people, members[people], cross_validated=seen > 0)

    leakage = found.leakage
    verdict = leakage.verdict if leakage else "inconclusive"
    present = has_column(release, name) and release.trait_values(name).n_unique() > 1
    under = leakage is not None and verdict != "inconclusive" and leakage.value <= (max_leakage or 1)
    summary = {
        "verdict": verdict,
        "check": "deleted",
        "column": name,
        "leakage": {
            "unprotected": leakage and leakage.value,
            "protected": None,
            "unprotected_interval": leakage and list(leakage.interval),
            "basis": "estimate" if members is None else "truth",
        },
        "cost": {"removed": None, "added": None},
        "gate": {"max_leakage": max_leakage, "passed": None if max_leakage is None else under and not present},
        "measured": None if members is None else _described(found, classes),
        "estimate": _described(estimate, classes) | {"across_references": inference.across_references},
        "classes": list(classes.names),
        "still_in_release": present,
        "people_also_in_references": seen,
        "references": [data_name(data, f"reference {number}") for number, data in enumerate(references, 1)],
        "tables": reading_summary(release),
    }
    own_file = [truth_table.source] if truth_table and truth_table.source else []
    arguments = data_arguments(release)
    if "--traits" in arguments:
        del arguments[(place := arguments.index("--traits")) : place + 2]
    return DeletedCheck(
        summary=summary,
        inputs=all_sources(release, *references) + own_file,
        leakage=leakage,
        guesses=_guesses(release, inference, classes) if per_person else None,
        arguments=[*arguments, "--traits", str(own_file[0]) if own_file else "TRUE_VALUES.csv"],
    )


def _true_members(own: Column, classes: Classes) -> sp.csr_array:
    """People by the classes learnt, and then by the values that the references lack, which are always missed."""
    learnt = classes.sort(own)
    if not learnt.known.any():
        raise InputError(
            f"the true values ({listing(own.values, 4)}) are none of the references' ({listing(classes.names, 4)}); "
            "write them in the same way"
        )
    if classes.tops is not None:
        return learnt.members
    keys = set(map(class_key, classes.names))
    others = own.over([value for value in own.values if class_key(value) not in keys])
    return sp.hstack([learnt.members, others.members], format="csr")


def _described(found: Judgement, classes: Classes) -> dict[str, Any]:
    return {
        "people": found.people,
        "leakage": found.leakage and found.leakage.value,
        "accuracy": found.accuracy,
        "majority_accuracy": found.majority,
        "attackers": found.by_attacker,
        "classes": found.by_value and {classes.names[place]: area for place, area in found.by_value.items()},
    }


def _guesses(release: Dataset, inference: Inference, classes: Classes) -> pl.DataFrame:
    scores = list(inference.scores.values())[-1][: len(release.people)]
    chances = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    guess = pl.Series(classes.names).gather(chances.argmax(axis=1))
    return pl.DataFrame({"user": release.people.ids, "guess": guess, "probability": chances.max(axis=1).round(3)})
