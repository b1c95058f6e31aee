"""What hooks cost an agent: the time of each against bare Python's start, and what they add to a session of 50 steps.

    python -m benchmarks.hooks.cost sections.jsonl.xz --size 10000

The project holds the file's first SIZE sections, 50 decisions that quote files of the checkout, and a note on an error.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import report
from benchmarks.commands import CITED_FILES, Shell, cite_code
from benchmarks.hooks import agent
from benchmarks.hooks.agent import Event, run_hook
from benchmarks.mimir_server import Mimir
from benchmarks.sections import draw_queries, read_sections
from benchmarks.stores import Stores
from benchmarks.timing import milliseconds
from benchmarks.wire import BenchmarkError

RUNS = 30
CHARS_PER_TOKEN = 4
ERROR = "OSError: could not lock /var/run/limits.pid: held by a stale worker"
START: Event = {"hook_event_name": "SessionStart", "source": "startup"}
MODES = ("with a server", "with a server and no bridge", "with no server")


def scripted_session(queries: Sequence[str]) -> Iterator[Event]:
    """Five tasks of ten steps. Each opens one cited file and three others, and has one command fail and then pass."""
    for task in range(5):
        yield agent.prompt(f"Look into {queries[task]}. Keep the change small, and run the tests when you are done.")
        yield agent.passed("git status --short", " M README.md")
        yield agent.opened("Read", f"src/m{task}.py")
        yield agent.opened("Read", f"src/plain{task}.py")
        yield agent.passed(f"sed -n 1,80p src/plain{task + 5}.py", "x = 1")
        yield agent.prompt("No, we never change a limit without a test." if task == 2 else "go ahead")
        yield agent.opened("Edit", f"src/m{task}.py")
        yield agent.failed("pytest -q", ERROR if task == 1 else f"E   AssertionError: assert {task} == 7\n1 failed")
        yield agent.opened("Edit", f"src/plain{task + 10}.py")
        yield agent.passed("pytest -q", "12 passed")


def time_hooks(shell: Shell, queries: Sequence[str]) -> dict[str, float]:
    """Median milliseconds. The kinds take turns, so that a change in the machine's load falls on all alike."""

    def hook(event: Event, expect: str = "") -> None:
        if expect not in run_hook(shell, event):
            raise BenchmarkError(f"the hook did not deliver {expect}")

    def python(_: int) -> None:
        subprocess.run([sys.executable, "-c", ""], input=b"", env=shell.env, capture_output=True, check=True)

    actions = {
        "bare Python": python,
        "session start": lambda _: hook(START, "limits/"),
        "prompt": lambda n: hook(agent.prompt(queries[n])),
        "prompt of three sentences": lambda n: hook(
            agent.prompt(f"Look into {queries[RUNS + n]}. Keep the change small. Run the tests when you are done.")
        ),
        "prompt of ten sentences": lambda n: hook(
            agent.prompt(" ".join(f"Look into {query}." for query in queries[-10 * n - 11 : -10 * n - 1]))
        ),
        "cited file": lambda n: hook(agent.opened("Read", f"src/m{n % CITED_FILES}.py"), "limits/m"),
        "other file": lambda _: hook(agent.opened("Read", "src/plain0.py")),
        "failed command": lambda _: hook(agent.failed("pytest", ERROR), "limits/lock"),
        "passed command": lambda _: hook(agent.passed("pytest", "12 passed")),
    }
    samples = [{name: milliseconds(action, n) for name, action in actions.items()} for n in range(RUNS)]
    return {name: statistics.median(sample[name] for sample in samples) for name in actions}


def session_cost(shell: Shell, queries: Sequence[str]) -> dict[str, float]:
    started = time.perf_counter()
    digest, *texts = (run_hook(shell, event, "scripted") for event in [START, *scripted_session(queries)])
    return {
        "time (ms)": (time.perf_counter() - started) * 1000,
        "tokens of the digest": len(digest) / CHARS_PER_TOKEN,
        "tokens of the 50 steps": sum(map(len, texts)) / CHARS_PER_TOKEN,
        "steps that got any text": sum(map(bool, texts)),
    }


def main() -> None:
    parser = report.command_line(__doc__)
    parser.add_argument("sections", type=Path)
    parser.add_argument("--size", type=int, default=10_000)
    options = parser.parse_args()
    sections = read_sections(options.sections, options.size)
    queries, times, sessions = draw_queries(sections), {}, {}
    for mode in MODES:
        report.note(mode)
        with Stores(options.stores).scratch(Mimir, sections) as server, server:
            shell = Shell(server, local=mode == MODES[2])
            cite_code(server, shell)
            for number in range(15):
                shell.put(f"src/plain{number}.py", "x = 1\n")
            server.call("memory_write", path="limits/lock", body=f"`{ERROR}` means a worker died. Delete the file.")
            server.settle()
            if mode == MODES[2]:
                server.stop()
            with agent.agent_running(shell, bridge=mode != MODES[1]):
                # An agent that is running has its index loaded.
                any(run_hook(shell, agent.failed("pytest", ERROR)) for _ in range(RUNS))
                times[mode], sessions[mode] = time_hooks(shell, queries), session_cost(shell, queries[2 * RUNS :])

    def with_ratio(row: dict[str, float], name: str) -> str:
        return f"{report.figure(row[name])} ({row[name] / row['bare Python']:.1f}x)"

    rows = [[name, *(with_ratio(times[mode], name) for mode in MODES)] for name in times[MODES[0]]]
    report.print_table(["Median (ms)", *MODES], rows)
    print()
    rows = [[name, *(f"{sessions[mode][name]:,.0f}" for mode in MODES)] for name in sessions[MODES[0]]]
    report.print_table(["Added to a session", *MODES], rows)
    report.write_json(options.json, size=options.size, hooks=times, sessions=sessions)


if __name__ == "__main__":
    report.run(main)
