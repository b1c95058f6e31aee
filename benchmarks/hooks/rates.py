"""How often the hook delivers the right memory, and how often it stays silent when it should.

    python -m benchmarks.hooks.rates DATA/stackfaq DATA/cookbook_docs

Each folder is a question set in BEIR layout. Give none that the threshold was chosen on. Every prompt goes through
the real `mimir hook` command, as the first of a new session.
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean

from benchmarks import report
from benchmarks.commands import Shell
from benchmarks.hooks import agent
from benchmarks.hooks.sets import Case, LoadedSet, loaded_sets
from benchmarks.mimir_server import Mimir
from benchmarks.stores import Stores

_REMOVED_AT_ONCE = 10  # questions, so that the project keeps most of its memories


def is_right(shell: Shell, case: Case) -> bool:
    event = agent.failed("make check", case.text) if case.is_error else agent.prompt(case.text)
    return case.is_met_by(agent.note_paths(agent.run_hook(shell, event)))


def silence_without_answers(server: Mimir, shell: Shell, cases: Sequence[Case]) -> float:
    rounds = max(len(cases) // _REMOVED_AT_ONCE, _REMOVED_AT_ONCE)
    silent = []
    for group in (cases[start::rounds] for start in range(rounds)):
        paths = sorted({path for case in group for path in case.answers})
        for path in paths:
            server.call("memory_delete", path=path)
        silent += [is_right(shell, Case(case.text)) for case in group]
        for path in paths:
            server.call("memory_restore", path=path)
        server.settle()
    return mean(silent)


def measure(loaded: LoadedSet) -> dict[str, float]:
    report.note(loaded.name)
    shell = Shell(loaded.server, local=False)
    with agent.agent_running(shell):
        rates = {kind: mean(is_right(shell, case) for case in cases) for kind, cases in loaded.cases.items()}
        return rates | {"answer removed": silence_without_answers(loaded.server, shell, loaded.cases["answerable"])}


def main() -> None:
    parser = report.command_line(__doc__)
    parser.add_argument("sets", type=Path, nargs="*")
    options = parser.parse_args()
    rates = {each.name: measure(each) for each in loaded_sets(Stores(options.stores), options.sets, "held_out")}
    kinds = list(dict.fromkeys(kind for row in rates.values() for kind in row))
    rows = [[name, *(f"{row[k]:.0%}" if k in row else report.NOT_RUN for k in kinds)] for name, row in rates.items()]
    print("The right memory was delivered (answerable, known errors), or the hook was silent (the rest):\n")
    report.print_table(["Set", *kinds], rows)
    report.write_json(options.json, rates=rates)


if __name__ == "__main__":
    report.run(main)
