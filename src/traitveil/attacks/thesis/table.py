"""The thesis's attackers by name."""

from dataclasses import replace
from itertools import product

from traitveil.attacks.protocol import Attacker
from traitveil.attacks.thesis.learners import LEARNERS
from traitveil.attacks.thesis.models import Model, Stack, learn_majority
from traitveil.attacks.thesis.samplers import SAMPLERS
from traitveil.attacks.thesis.views import COUNTS, PROFILE, View


def models(counts: View = COUNTS) -> dict[str, Model]:
    views = {"chi2": PROFILE, "counts": counts}
    return {f"{side}-{name}": Model(view, each) for side, view in views.items() for name, each in LEARNERS.items()}


def unsampled_attackers(counts: View = COUNTS) -> dict[str, Attacker]:
    """A stack is named after its first learner, then its second."""
    single = models(counts)
    stacks = {
        f"{name}-{first}-{second}": Stack(single[f"{feeding}-{first}"], single[f"{fed}-{second}"]).attacker
        for name, feeding, fed in (("netpro", "counts", "chi2"), ("pronet", "chi2", "counts"))
        for first, second in product(LEARNERS, repeat=2)
    }
    baseline = Attacker(learn_majority, "the largest class, whoever is asked about")
    return {"majority": baseline} | {name: model.attacker for name, model in single.items()} | stacks


def sampled_attacker(name: str) -> Attacker | None:
    """`smote+counts-bayes` and the like. A sampler alone goes before `chi2-logistic`."""
    sampler, plus, rest = name.partition("+")
    model = models().get(rest if plus else "chi2-logistic")
    return replace(model, sampler=SAMPLERS[sampler]).attacker if model and sampler in SAMPLERS else None


THESIS_ATTACKERS = unsampled_attackers() | {name: found for name in SAMPLERS if (found := sampled_attacker(name))}
