"""Time the gateway beside the LiteLLM proxy, on one loopback upstream. Needs benchmarks/peers/setup.sh.

Each is one process. Mimir is called with a Mimir key: it syncs a decision and a reservation to disk and settles every
call. LiteLLM runs with a master key and no database, so it keeps no budget. They take turns, and each figure is the
median of the rounds.
With MIMIR_DATABASE_URL set, Mimir uses that database, which should be an empty one.
"""

import asyncio
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import aiohttp
import uvloop

import mimir as mimir_package
from benchmarks import report
from benchmarks.gateway_upstream import CHUNKS, USAGE
from benchmarks.peers import PEERS_DIR
from benchmarks.wire import BenchmarkError
from mimir import Pricing

MIMIR = [sys.executable, "-m", "mimir"]
LITELLM = PEERS_DIR / "venv-litellm-proxy/bin/litellm"
MODEL = "gpt-4o"
CLIENTS = 32
TURN_BYTES = 4000


def agent_prompt(size: int) -> list[dict[str, object]]:
    """A conversation of about `size` bytes in which an agent reads source files, which are Mimir's own."""
    source = "".join(file.read_text() for file in sorted(Path(mimir_package.__file__).parent.rglob("*.py")))
    messages: list[dict[str, object]] = [{"role": "user", "content": "Why does this fail?"}]
    for turn in range(size // TURN_BYTES):
        function = {"name": "read", "arguments": json.dumps({"path": f"src/part_{turn}.py"})}
        call = {"id": f"call_{turn}", "type": "function", "function": function}
        start = turn * TURN_BYTES % (len(source) - TURN_BYTES)
        messages.append({"role": "assistant", "content": "I will read the next file.", "tool_calls": [call]})
        messages.append(
            {"role": "tool", "tool_call_id": call["id"], "content": source[start : start + TURN_BYTES - 400]}
        )
    return messages


def request_body(size: int, **fields: object) -> bytes:
    body = {"model": MODEL, "messages": agent_prompt(size), "max_tokens": 100, **fields}
    return json.dumps(body, ensure_ascii=False).encode()


BODIES = {
    "Short prompt": request_body(0),
    "100 kB prompt": request_body(100_000),
    "1 MB prompt": request_body(1_000_000),
    f"Stream of {CHUNKS} chunks": request_body(0, stream=True, stream_options={"include_usage": True}),
}


class Target(NamedTuple):
    name: str
    url: str
    key: str


@contextmanager
def serving(command: list[str], folder: Path, environment: dict[str, str]) -> Iterator[str]:
    """Runs a command with a free port as its last argument, and gives its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = folder / f"{port}.log"
    with log.open("wb") as output:
        process = subprocess.Popen([*command, str(port)], env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 300
        while not is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise BenchmarkError(f"{command} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def mimir_command(environment: dict[str, str], *arguments: str) -> str:
    return subprocess.run([*MIMIR, *arguments], env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


@contextmanager
def mimir(folder: Path, upstream: str, calls: Counter[str]) -> Iterator[Target]:
    """Fails at the end unless the ledger has every call, at what the upstream said it used."""
    settings = {
        "catalog": [{"id": "model", "model": f"openai:{MODEL}", "lane": "stub", "runtime": "managed"}],
        "lanes": {"stub": {"base_url": f"{upstream}/v1", "format": "openai", "api_key_env": "STUB_KEY"}},
    }
    (folder / "mimir.json").write_text(json.dumps(settings))
    environment = os.environ | {"STUB_KEY": secrets.token_hex(16), "MIMIR_EMBEDDING_MODEL": "none"}
    environment |= {"MIMIR_CONFIG": str(folder / "mimir.json"), "MIMIR_DATA_DIR": str(folder / "data")}
    name = f"benchmark-{secrets.token_hex(4)}"
    key = mimir_command(environment, "key", "create", "--name", name)
    mimir_command(environment, "key", "budget", name, "--usd", "100000")
    with serving([*MIMIR, "serve", "--port"], folder, environment) as url:
        yield Target("Mimir", url, key.strip())
    total = json.loads(mimir_command(environment, "spend", "--key", name, "--json"))
    billed = calls["Mimir"] * Pricing().cost_microdollars(f"openai:{MODEL}", USAGE)
    if (total["calls"], total["cost_microdollars"]) != (calls["Mimir"], billed):
        raise BenchmarkError(f"the ledger has {total}, but {calls['Mimir']} calls cost {billed} microdollars")


@contextmanager
def litellm(folder: Path, upstream: str) -> Iterator[Target]:
    if not LITELLM.exists():
        raise BenchmarkError(f"{LITELLM} is missing: run benchmarks/peers/setup.sh")
    key = f"sk-{secrets.token_hex(16)}"
    model = {"model": f"openai/{MODEL}", "api_base": f"{upstream}/v1", "api_key": "stub"}
    settings = {"model_list": [{"model_name": MODEL, "litellm_params": model}], "general_settings": {"master_key": key}}
    (folder / "litellm.yaml").write_text(json.dumps(settings))
    command = [str(LITELLM), "--config", str(folder / "litellm.yaml"), "--host", "127.0.0.1", "--telemetry", "False"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "LITELLM_LOG": "ERROR"}
    environment |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MODE": "PRODUCTION"}
    with serving([*command, "--port"], folder, environment) as url:
        yield Target("LiteLLM", url, key)


async def load(target: Target, body: bytes, clients: int, seconds: float) -> tuple[list[float], float]:
    """Each client calls back to back. Gives the milliseconds of each call, and the calls a second."""
    samples: list[float] = []
    headers = {"authorization": f"Bearer {target.key}", "content-type": "application/json"}

    async def keep_calling(session: aiohttp.ClientSession) -> None:
        while (began := time.perf_counter()) < start + seconds:
            async with session.post(f"{target.url}/v1/chat/completions", data=body) as reply:
                content = await reply.read()
            samples.append((time.perf_counter() - began) * 1000)
            if reply.status != 200 or content.count(b"word") != CHUNKS:
                raise BenchmarkError(f"{target.name} answered {reply.status}: {content[:500]!r}")

    async with aiohttp.ClientSession(headers=headers) as session:
        start = time.perf_counter()
        await asyncio.gather(*(keep_calling(session) for _ in range(clients)))
    return samples, len(samples) / (time.perf_counter() - start)


def measure(targets: list[Target], rounds: int, seconds: float, calls: Counter[str]) -> dict[str, dict[str, float]]:
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for number in range(rounds + 1):
        report.note(f"round {number} of {rounds}" if number else "warming up")
        for label, body in BODIES.items():
            for clients in (1, CLIENTS):
                for target in targets:
                    samples, rate = uvloop.run(load(target, body, clients, seconds if number else seconds / 4))
                    calls[target.name] += len(samples)
                    if number and clients == 1:
                        figures[f"{label}, median ms"][target.name].append(median(samples))
                    elif number:
                        figures[f"{label}, calls a second"][target.name].append(rate)
                    time.sleep(0.2)  # LiteLLM logs a call after answering it, which must not slow the next target
    return {row: {name: median(values) for name, values in by_name.items()} for row, by_name in figures.items()}


def main() -> None:
    parser = report.command_line(__doc__)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=1, help="for each figure in each round")
    options = parser.parse_args()
    calls: Counter[str] = Counter()
    options.stores.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gateway-", dir=options.stores)))
        stub = [sys.executable, "-m", "benchmarks.gateway_upstream"]
        upstream = stack.enter_context(serving(stub, folder, dict(os.environ)))
        targets = [Target("Direct", upstream, "none")]
        targets += map(stack.enter_context, (mimir(folder, upstream, calls), litellm(folder, upstream)))
        figures = measure(targets, options.rounds, options.seconds, calls)
    rows = []
    for row, each in figures.items():
        direct, ours, theirs = (each[target.name] for target in targets)
        if row.endswith("ms"):
            row, ours, theirs = row.replace("median", "median added"), ours - direct, theirs - direct
            advantage = theirs / ours
        else:
            advantage = ours / theirs
        rows.append([row, *map(report.figure, (direct, ours, theirs)), f"{advantage:.1f}x"])
    report.print_table(["", "Direct", "Mimir", "LiteLLM proxy", "Advantage"], rows)
    report.write_json(options.json, clients=CLIENTS, figures=figures)


if __name__ == "__main__":
    report.run(main)
