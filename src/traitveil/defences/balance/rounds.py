"""The loop: each round, every entry's urgency moves with how much it helps the critics."""

import logging

import numpy as np

from traitveil.data.signals import Signals
from traitveil.defences.balance.sheet import Sheet, Slopes, State
from traitveil.defences.balance.watch import watches_for
from traitveil.defences.entries import Entries
from traitveil.defences.protocol import Problem

logger = logging.getLogger(__name__)

ROUNDS = 36
_STEP = 0.14
_LAST_STEP = 0.25
_FADE = 0.06
_MOMENTUM = 0.7
_CLIP = 6
_RAMP = 0.35
_FLOOR = 0.1
_SETTLED = 0.05
_SIGNIFICANT = 4.0
_RIDGES = (0.6, 0.08)


def balance(problem: Problem) -> Signals:
    entries, rng = Entries(problem), problem.rng
    sheet = Sheet(problem.signals, rng)
    watches = [watch for trait in problem.traits for watch in watches_for(trait, sheet, rng)]
    behind, hidden = entries.of_rows[sheet.origin], entries.must_hide
    # With this fixed head start for each entry, a pressure of d hides it with chance 1 − exp(−d).
    reluctance = rng.standard_exponential(entries.count, np.float32)
    pressure, velocity = np.zeros((2, entries.count), np.float32)
    ridges = np.geomspace(*_RIDGES, ROUNDS)
    for done in range(ROUNDS if watches else 0):
        logger.info("Balancing the classes: round %d of %d, %.1f%% hidden", done + 1, ROUNDS, 100 * hidden.mean())
        state = State(sheet, ~hidden[behind])
        appraisals = [watch.appraise(state, ridges[done]) for watch in watches]
        if done == 0 and max(appraisal.significance for appraisal in appraisals) < _SIGNIFICANT:
            break
        slopes = Slopes()
        for appraisal in appraisals:
            slopes.add(appraisal.slopes)
        push = np.bincount(behind, slopes.per_entry(state), entries.count).astype(np.float32)
        push /= np.quantile(np.abs(push[:: 1 + entries.count // 100_000]), 0.75) + np.float32(1e-12)
        separation = max(appraisal.separation for appraisal in appraisals)
        logger.debug("separation %.3f", separation)
        velocity += (1 - _MOMENTUM) * (np.clip(push, -_CLIP, _CLIP) * min(1, separation / _SETTLED) - velocity)
        progress = (done + 1) / ROUNDS
        pressure += (velocity - _FADE * pressure) * np.float32(_STEP * np.interp(progress, [0.5, 1], [1, _LAST_STEP]))
        hidden = entries.most_urgent(pressure - reluctance, problem.budget * min(1, progress / _RAMP), _FLOOR)
    return entries.without(hidden)
