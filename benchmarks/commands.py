"""How long each checkout command takes from a cold process, against a running server and with no server.

    python -m benchmarks.commands sections.jsonl.xz --size 10000

The project holds the file's first SIZE sections, and 50 decisions that quote files of a real checkout, so the hook and
the bridge check citations as they would in use. `benchmarks.first_ingest` times an import.
"""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from huggingface_hub.constants import HF_ASSETS_CACHE, HF_HUB_CACHE

from benchmarks import report
from benchmarks.mimir_server import Mimir, MimirWithoutModel, imported_path
from benchmarks.sections import draw_queries, read_sections
from benchmarks.stores import Stores
from benchmarks.system import Document
from benchmarks.timing import milliseconds
from benchmarks.wire import BenchmarkError
from tests.support.harness import free_port

MIMIR = str(Path(sys.executable).with_name("mimir"))
CITED_FILES = 50
BULK_RUNS = 1
BRIDGED_CALLS = 200


class Shell:
    """A checkout and a home of their own, pointed at the server, or with `local` at its data folder."""

    def __init__(self, server: Mimir, *, local: bool) -> None:
        self.folder = server.folder / "checkout"
        self.folder.mkdir()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(server.folder)}
        if local:
            self.env |= server.settings | {"MIMIR_DATA_DIR": str(server.folder / "data")}
            self.env |= {"HF_HUB_CACHE": HF_HUB_CACHE, "HF_ASSETS_CACHE": HF_ASSETS_CACHE}
        else:
            self.env |= {"MIMIR_URL": f"http://127.0.0.1:{server.port}", "MIMIR_TOKEN": server.key or ""}
        self.run("git", "init", "--quiet")
        self.run("git", "remote", "add", "origin", f"https://{server.repo}")

    def run(self, *command: str, stdin: str = "", expect: str = "", **env: str) -> None:
        done = subprocess.run(command, input=stdin, cwd=self.folder, env=self.env | env, capture_output=True, text=True)
        if done.returncode or expect not in done.stdout:
            raise BenchmarkError(f"{' '.join(command)} failed:\n{done.stdout[-500:]}{done.stderr[-1500:]}")

    def put(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")


def cite_code(server: Mimir, shell: Shell) -> None:
    for n in range(CITED_FILES):
        shell.put(f"src/m{n}.py", "".join(f"LIMIT_{line} = {line * n}\n" for line in range(500)))
        cites = [{"file": f"src/m{n}.py", "quote": f"LIMIT_499 = {499 * n}"}]
        server.call("memory_write", path=f"limits/m{n}", body=f"Limit {n} is {499 * n}.", kind="decision", cites=cites)


def bridged_searches(shell: Shell, queries: Sequence[str]) -> list[float]:
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([MIMIR, "mcp"], cwd=shell.folder, env=shell.env, **streams) as bridge:

        def search(query: str) -> None:
            params = {"name": "memory_search", "arguments": {"query": query}}
            message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            print(json.dumps(message), file=bridge.stdin, flush=True)
            if "result" not in json.loads(line := bridge.stdout.readline()):
                raise BenchmarkError(f"the bridge answered {line[:500]}")

        return [milliseconds(search, query) for query in queries][1:]


def measure(server: Mimir, sections: Sequence[Document], runs: int, local: bool) -> Iterator[tuple[str, list[float]]]:
    shell, queries = Shell(server, local=local), draw_queries(sections)
    cite_code(server, shell)
    server.search(sections[0].title)  # a running server has its index loaded
    if local:
        server.settle()
        server.stop()

    def mimir(*arguments: str, **options: str) -> None:
        shell.run(MIMIR, *arguments, **options)

    def times(action: Callable[[int], None], count: int = runs) -> list[float]:
        return [milliseconds(action, n) for n in range(count)]

    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}}
    yield "Python alone", times(lambda _: shell.run(sys.executable, "-c", ""))
    yield "hook", times(lambda _: mimir("hook", "claude-code", expect="limits/m"))
    if not local:
        down = {"MIMIR_URL": f"http://127.0.0.1:{free_port()}"}
        yield "hook, server down", times(lambda _: mimir("hook", expect="No Mimir digest", **down))
    yield "mcp, start to first reply", times(lambda _: mimir("mcp", stdin=json.dumps(hello), expect="serverInfo"))
    yield "mcp, one search", bridged_searches(shell, queries[runs : runs + BRIDGED_CALLS])
    yield "search", times(lambda n: mimir("search", "--", queries[n]))
    yield "digest", times(lambda _: mimir("digest", expect="limits/m"))
    yield "read", times(lambda n: mimir("read", imported_path(n)))
    yield "write", times(lambda n: mimir("write", f"new/{n}", stdin=sections[n].text))
    yield "history", times(lambda n: mimir("history", f"new/{n}"))
    yield "delete", times(lambda n: mimir("delete", f"new/{n}"))
    yield "connect", times(lambda _: mimir("connect", "claude-code"))
    yield "doctor", times(lambda _: mimir("doctor"))
    yield "tree, all", times(lambda _: mimir("tree"), BULK_RUNS)
    yield "check, all", times(lambda _: mimir("check", expect=f"of {CITED_FILES} memories"), BULK_RUNS)
    yield "export, all", times(lambda n: mimir("export", f"../export{n}"), BULK_RUNS)


def main() -> None:
    parser = report.command_line(__doc__)
    parser.add_argument("sections", type=Path)
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=5, help="times to run each quick command")
    parser.add_argument("--no-model", action="store_true", help="search by keyword only, which loads far sooner")
    options = parser.parse_args()
    sections = read_sections(options.sections, options.size)
    medians: dict[str, dict[str, float]] = {}
    for mode in ("server", "local"):
        kind = MimirWithoutModel if options.no_model else Mimir
        with Stores(options.stores).scratch(kind, sections) as server, server:
            server.settle()
            for name, samples in measure(server, sections, options.runs, local=mode == "local"):
                medians.setdefault(name, {})[f"{mode}_ms"] = statistics.median(samples)
    rows = [{"command": name, **figures} for name, figures in medians.items()]
    lines = [
        [name, *(report.figure(row.get(key)) for key in ("server_ms", "local_ms"))] for name, row in medians.items()
    ]
    report.print_table(["Command", "With a server (ms)", "With no server (ms)"], lines)
    report.write_json(options.json, size=options.size, model=not options.no_model, rows=rows)


if __name__ == "__main__":
    report.run(main)
