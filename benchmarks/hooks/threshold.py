"""Chooses recall's threshold: the lowest at which every set has 95% silence on chatter, and on other subjects.

    python -m benchmarks.hooks.threshold DATA/cookbook_code DATA/cranfield DATA/locomo

It runs in process, since a hook does not show relevance.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks import report
from benchmarks.hooks.sets import Case, LoadedSet, loaded_sets
from benchmarks.stores import Stores
from mimir.agents.hooks.failures import error_lines
from mimir.contract.recall import RECALL_TOOL, Recall
from mimir.memory.tools.recall import best_matches, clear_matches
from mimir.server.services import Services
from mimir.server.settings import Settings

THRESHOLDS = [step / 20 for step in range(2, 13)]
SILENCE = 0.95


def rates(loaded: LoadedSet) -> Iterator[tuple[str, list[float]]]:
    """For each kind of case, the share that comes out right at each threshold."""
    with Services(Settings(data_dir=str(loaded.server.folder / "data"))) as services:
        services.memory.components.model.fetch()
        caller = services.keys.authenticate(f"Bearer {loaded.server.key}")

        def outcomes(case: Case) -> list[bool]:
            texts = {"errors": error_lines(case.text)} if case.is_error else {"prompt": case.text}
            wanted = Recall(repo=loaded.server.repo, **texts)
            with services.memory.call(caller, RECALL_TOOL) as call:
                with call.read() as connection:
                    projects = call.readable(connection, wanted)
                matches = best_matches(call, projects, wanted)
            delivered = (clear_matches(matches, wanted, limit) for limit in THRESHOLDS)
            return [case.is_met_by({match.memory.path for match in each}) for each in delivered]

        for kind, cases in loaded.cases.items():
            yield kind, [mean(column) for column in zip(*map(outcomes, cases), strict=True)]


def main() -> None:
    parser = report.command_line(__doc__)
    parser.add_argument("sets", type=Path, nargs="*")
    options = parser.parse_args()
    sets = loaded_sets(Stores(options.stores), options.sets, "tuning")
    table = {(loaded.name, kind): shares for loaded in sets for kind, shares in rates(loaded)}
    rows = [[", ".join(names), *(f"{share:.0%}" for share in shares)] for names, shares in table.items()]
    report.print_table(["Right at a threshold of", *map(str, THRESHOLDS)], rows)

    silences = [shares for (_, kind), shares in table.items() if kind in ("chatter", "other subjects")]
    quiet = (limit for limit, *shares in zip(THRESHOLDS, *silences, strict=True) if min(shares) >= SILENCE)
    print("\nThreshold:", next(quiet, "none is high enough"))


if __name__ == "__main__":
    report.run(main)
