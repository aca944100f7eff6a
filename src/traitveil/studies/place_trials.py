"""The paper's third experiment: a decision tree guesses the traits of people's places from the graph."""

import numpy as np

from traitveil.attacks.protocol import FOLDS
from traitveil.parallel import thread_map
from traitveil.release.columns import Column
from traitveil.release.structure import Structure
from traitveil.release.tree_votes import tree_guesses
from traitveil.runs import each_run

LEAST_PEOPLE = 4 * FOLDS
_MOST_PEOPLE = 5_000
_PRUNED_LEAVES = 20
_FEATURES = ("in_only", "out_only", "mutual", "in_only_share", "out_only_share", "mutual_share", "clustering")


def paper_features(graph: Structure, tokens: Column | None) -> np.ndarray:
    """Degrees and clustering, with each person's token and their neighbours' tokens if there are any."""
    features = [graph.features[name] for name in _FEATURES]
    if tokens is not None:
        features += [tokens.members.toarray(), graph.neighbour_profile(tokens.members)]
    return np.column_stack(features)


def place_trials(
    features: np.ndarray, column: Column, trials: int, rng: np.random.Generator
) -> dict[str, float | None]:
    """Repeated cross-validation. Someone with several values teaches each, and is guessed right by any."""
    known = np.flatnonzero(column.known)
    counts = {"people": len(known), "classes": len(column.values)}
    if len(known) < LEAST_PEOPLE or len(column.values) < 2:
        return {**counts, "accuracy": None, "pruned_accuracy": None, "majority_accuracy": None}

    def trial(rng: np.random.Generator) -> np.ndarray:
        people, hits = rng.permutation(known)[:_MOST_PEOPLE], []
        for fold in range(FOLDS):
            tested, taught = people[fold::FOLDS], np.delete(people, np.s_[fold::FOLDS])
            examples, labels = column.members[taught].nonzero()
            guesses = [
                tree_guesses(features[taught[examples]], labels, features[tested], rng, least_leaf=leaf)
                for leaf in (1, 1 + len(taught) // _PRUNED_LEAVES)
            ]
            usual = np.full(len(tested), np.bincount(labels).argmax())
            hits.append([column.hits(each, tested).sum() for each in (*guesses, usual)])
        return np.sum(hits, axis=0) / len(people)

    accuracy, pruned, majority = np.mean([*each_run(trial, rng.spawn(trials), thread_map)], axis=0).tolist()
    return {**counts, "accuracy": accuracy, "pruned_accuracy": pruned, "majority_accuracy": majority}
