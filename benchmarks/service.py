"""Start a service on loopback, and measure its request rates and its memory under 32 clients. Linux only.

service.py DATA TRAIT [SOAK_SECONDS]
"""

import asyncio
import json
import os
import random
import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import cycle
from pathlib import Path
from urllib.parse import quote

import uvloop

import traitveil

CLIENTS, SECONDS, ROUNDS, BATCH = 32, 3, 3, 5000
TOKEN = secrets.token_hex(16)


def request(method, path, body=None):
    content = b"" if body is None else json.dumps(body).encode()
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
    return f"{head}Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n".encode() + content


class Server:
    def __init__(self, process):
        self.proc = Path(f"/proc/{process.pid}")
        self.port = int(process.stdout.readline().rpartition(":")[2])
        self.statuses = Counter()

    def cpu(self):
        return sum(map(int, (self.proc / "stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")

    def mebibytes(self):
        return int(re.search(r"VmRSS:\s*(\d+)", (self.proc / "status").read_text())[1]) // 1024

    def load(self, requests, seconds):
        """Send until the requests or the time run out. Returns the count, wall seconds and the server's CPU seconds."""
        start, cpu, before = time.perf_counter(), self.cpu(), self.statuses.total()

        async def client():
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            while time.perf_counter() < start + seconds and (sent := next(requests, None)):
                writer.write(sent)
                head = await reader.readuntil(b"\r\n\r\n")
                if length := re.search(rb"content-length: (\d+)", head):
                    await reader.readexactly(int(length[1]))
                self.statuses[int(head[9:12])] += 1
            writer.close()

        async def together():
            await asyncio.gather(*(client() for _ in range(CLIENTS)))

        uvloop.run(together())
        return self.statuses.total() - before, time.perf_counter() - start, self.cpu() - cpu


def measure(server, data, trait, soak):
    users = [f"/v1/people/{quote(user, safe='')}" for user in data.people.ids.shuffle(seed=0)]
    cloak = f"/cloaks/{trait}/{quote(data.trait(trait).classes[-1], safe='')}"
    count, wall, _ = server.load((request("PUT", user + cloak) for user in users[: len(users) // 20]), 300)
    print(f"{count:,} people opted out, {count / wall:,.0f} a second")
    rows = data.table("footprints").frame.select("user", "item")
    batches = [request("POST", "/v1/filter", {"rows": rows.sample(BATCH, seed=n).to_dicts()}) for n in range(40)]
    random.Random(0).shuffle(users)
    reads = [request("GET", user + "/inferences") for user in users]
    kinds = {"health": cycle([request("GET", "/health")]), "inferences": cycle(reads), "filter rows": cycle(batches)}
    runs = [{name: server.load(requests, SECONDS) for name, requests in kinds.items()} for _ in range(ROUNDS)]
    rates = {}
    for name in kinds:
        count, wall, cpu = map(sum, zip(*(run[name] for run in runs), strict=True))
        rates[name] = [count * (BATCH if name == "filter rows" else 1) / seconds for seconds in (wall, cpu)]
        ratios = [rate / health for rate, health in zip(rates[name], rates["health"], strict=True)]
        print(
            f"{name:12}{rates[name][0]:12,.0f} a second, {rates[name][1]:12,.0f} a CPU second; "
            f"× health: {ratios[0]:.2f} wall, {ratios[1]:.2f} CPU"
        )

    def mixed(rng=random.Random(1)):  # noqa: B008
        items = data.items.ids.to_list()
        while True:
            yield from rng.sample(reads, 94)
            yield rng.choice(batches)
            for user in rng.sample(users[:200], 3):
                yield request("POST", user + "/footprints", {"items": [rng.choice(items)]})
            yield from (request(method, rng.choice(users[:200]) + cloak) for method in ("PUT", "DELETE"))

    traffic, memory = mixed(), []
    for _ in range(8):
        server.load(traffic, soak / 8)
        memory.append(server.mebibytes())
    print(f"MiB under mixed load for {soak:g} s: {memory}\nstatuses: {dict(server.statuses)}")


if __name__ == "__main__":
    folder, trait, *soak = sys.argv[1:]
    with tempfile.TemporaryDirectory() as state:
        command = [
            sys.executable,
            "-m",
            "traitveil",
            "serve",
            folder,
            "--trait",
            trait,
            "--state",
            state,
            "--port",
            "0",
        ]
        environment = os.environ | {"TRAITVEIL_TOKEN": TOKEN, "TRAITVEIL_DATABASE": ""}
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as process:
            try:
                measure(Server(process), traitveil.load(folder), trait, float(*soak or [120]))
            finally:
                process.terminate()
