"""Replay timestamped footprints through the service, and compare what it hides with `lasting`.

The service starts on the first half, everyone targeted then opts out, the rest arrives basket by basket, and the
model is refitted every 30 days. After each write, the cloaked people's rows go through the filter and are scored anew.

replay.py DATA TRAIT VALUE
"""

import sys
import tempfile

import polars as pl

import traitveil
from traitveil.data.times import parse_times
from traitveil.service import choices, modelling
from traitveil.service.screening import screen
from traitveil.service.server import open_service, wanted_inferences

folder, trait, value = sys.argv[1:]
data = traitveil.load(folder)
rows = data.table("footprints").frame
rows = rows.select("user", "item", time=parse_times(rows["timestamp"])).sort("time", "user", "item")
rows = rows.unique(["user", "item"], keep="first", maintain_order=True)
middle = rows["time"][rows.height // 2]
first = traitveil.load(footprints=rows.filter(pl.col("time") < middle), traits=data.table("traits"))
lasting = traitveil.cloak(first, trait=trait, value=value)
users = set(lasting.people["user"])
history = {user: first.table("footprints").frame.filter(user=user)["item"].to_list() for user in users}


def score(world, items):
    return sum(world.models[0].weights.of.get(item, 0) for item in items) + world.models[0].weights.bias


def passing(world, user):
    batch = [{"user": user, "item": item} for item in history[user]]
    return [row["item"] for row in screen(world, batch, [user] * len(batch))["rows"]]


with (
    tempfile.TemporaryDirectory() as state,
    open_service(first, wanted_inferences(first, trait, value), state) as service,
):
    ledger, fitted, checks, failures = service.ledger, middle, 0, 0
    for user in users:
        choices.switch_off(ledger, user, trait, value, "minimal", None)
    baskets = rows.filter(pl.col("time") >= middle).group_by("time", "user", maintain_order=True).agg("item")
    for time, user, items in baskets.iter_rows():
        models = ledger.world.models
        choices.record(ledger, user, items)
        history.get(user, []).extend(items)
        if (time - fitted).days >= 30:
            modelling.refit(ledger)
            fitted = time
        world = ledger.world
        # A score or a threshold can only have changed for these people.
        for cloaked in users if world.models is not models else users & {user}:
            checks += 1
            failures += score(world, passing(world, cloaked)) >= world.models[0].crowd.threshold
    entries = sum(map(len, history.values()))
    hidden = entries - sum(len(passing(world, user)) for user in users)

left = traitveil.apply(lasting.policy, traitveil.load(footprints=rows)).data.table("footprints").frame
again = sum(score(world, left.filter(user=user)["item"]) >= world.models[0].crowd.threshold for user in users)
print(f"{len(users)} cloaked people, {baskets.height:,} baskets, {checks:,} checks")
print(f"service: {hidden / entries:.2%} hidden, targeted in {failures} checks")
print(f"lasting: {(rows.height - left.height) / entries:.2%} hidden, {again} targeted at the end")
