"""How long cloaks hold: cloak on half of the history, give the rest back in steps, and see who is targeted again."""

import logging
from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl

from traitveil.cloaking.activity import Activity
from traitveil.cloaking.cloak import hidden_entries
from traitveil.cloaking.target import Model
from traitveil.data.sparse import Matrix, entry_rows, row_lengths, select_entries
from traitveil.data.times import parse_times
from traitveil.errors import InputError
from traitveil.runs import each_run
from traitveil.studies.cloak_trial import CloakTrial, Fold

STEPS = (0.0, 0.1, 0.25, 0.5, 0.75, 1.0)
"""The share of the later half that has come back."""
MODELS = ("same_model", "refitted")


def random_arrivals(rows: Matrix, rng: np.random.Generator) -> np.ndarray:
    """When each entry arrives, from 0 to 1: every person's history is shuffled and spread evenly."""
    owners = entry_rows(rows)
    places = np.empty(rows.nnz)
    places[np.argsort(owners + rng.random(rows.nnz))] = np.arange(rows.nnz) - rows.indptr[owners]
    return (places + rng.random(rows.shape[0])[owners]) / row_lengths(rows)[owners]


def has_times(activity: Activity) -> bool:
    return "footprints" in activity.kinds and "timestamp" in activity.data.tables["footprints"].frame.columns


def timed_arrivals(activity: Activity) -> np.ndarray:
    """The share of all footprints that had first occurred before each. Undated entries were always there."""
    if not has_times(activity):
        raise InputError("true time order needs a `timestamp` column in the footprints table")
    rows, (people, items) = activity.rows, activity.data.pairs("footprints")
    times = parse_times(activity.data.tables["footprints"].frame["timestamp"])
    if times.drop_nulls().n_unique() < 2:
        raise InputError("true time order needs footprints from more than one moment")
    firsts = (
        pl.DataFrame({"pair": people.astype(np.int64) << 32 | items, "time": times})
        .group_by("pair")
        .agg(pl.col("time").min())
        .sort("pair")["time"]
    )
    arrivals = np.zeros(rows.nnz)
    arrivals[rows.indices < activity.item_count] = ((firsts.rank("min") - 1) / firsts.count()).fill_null(0).to_numpy()
    return arrivals


def measure_durability(trial: CloakTrial, arrivals: np.ndarray) -> dict[str, Any]:
    """For the first model and for one refitted at each step, and for each method: who stays protected."""
    everything = trial.activity.rows

    def history(step: float) -> Matrix:
        return select_entries(everything, arrivals < 0.5 + step / 2)

    folds = list(trial.cloak(history(0)))

    def of_step(step: float) -> dict[str, list[pl.DataFrame]]:
        records: dict[str, list[pl.DataFrame]] = defaultdict(list)
        logging.getLogger(__name__).info("Giving back %.0f%% of the later footprints", 100 * step)
        rows = history(step)
        for fold in folds:
            models = fold.target.model, trial.fit(rows, fold.tested) if step else fold.target.model
            for name, model in zip(MODELS, models, strict=True):
                records[name] += _follow_up(trial, fold, model, rows, step)
        return records

    steps = list(each_run(of_step, STEPS))
    return {name: _by_method(pl.concat(f for step in steps for f in step[name]), trial.methods) for name in steps[0]}


def _follow_up(trial: CloakTrial, fold: Fold, model: Model, rows: Matrix, step: float) -> list[pl.DataFrame]:
    columns, tested, theirs = trial.activity.columns, rows[fold.tested], rows[fold.owners]
    threshold = trial.cut.threshold(model.scores(tested, columns)[row_lengths(tested) > 0])
    about = {
        "user": fold.owners,
        "member": trial.members[fold.owners],
        "at_risk": model.scores(theirs, columns) >= threshold,
        "entries": row_lengths(theirs),
    }
    frames = []
    for method, cloaks in fold.cloaks.items():
        visible = select_entries(theirs, ~hidden_entries(cloaks, theirs, columns))
        found = {
            "protected": model.scores(visible, columns) < threshold,
            "hidden": about["entries"] - row_lengths(visible),
        }
        frames.append(pl.DataFrame(about | found).with_columns(method=pl.lit(method), step=step))
    return frames


def _by_method(records: pl.DataFrame, methods: list[str]) -> dict[str, Any]:
    # As in the paper: the people who, with no cloak, would be targeted at both the start and the end.
    followed = records.filter(step=STEPS[-1], at_risk=True)["user"].unique()
    records = records.filter(pl.col("user").is_in(followed.implode()))
    return {"people": len(followed), "methods": {one: _outcome(records.filter(method=one)) for one in methods}}


def _outcome(records: pl.DataFrame) -> dict[str, Any]:
    end = records.filter(step=STEPS[-1])
    sides = {"true_positives": end.filter(member=True), "false_positives": end.filter(member=False)}
    return {
        "protected": end["protected"].mean(),
        "interval": _wilson(int(end["protected"].sum()), end.height),
        **{name: {"people": side.height, "protected": side["protected"].mean()} for name, side in sides.items()},
        "hidden": (end["hidden"] / end["entries"]).mean(),
        "hidden_pooled": int(end["hidden"].sum()) / int(end["entries"].sum()) if end.height else None,
        "curve": [{"added": step, "protected": records.filter(step=step)["protected"].mean()} for step in STEPS],
    }


def _wilson(successes: int, count: int) -> list[float] | None:
    if not count:
        return None
    z = 1.96
    centre, half = successes + z**2 / 2, z * (successes * (count - successes) / count + z**2 / 4) ** 0.5
    return [max((centre - half) / (count + z**2), 0), min((centre + half) / (count + z**2), 1)]
