"""Chooses recall's threshold: the lowest that keeps every set silent on 97% of chatter and of other subjects.

    python -m benchmarks.hooks.threshold DATA/cookbook_docs DATA/cranfield

The margin over 95% is for prompts unlike these. It runs in process, since a hook does not show relevance.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks import report
from benchmarks.hooks.sets import Case, LoadedSet, loaded_sets
from benchmarks.stores import Stores
from mimir.agents.hooks.failures import error_lines
from mimir.contract.recall import MOST_NOTES, RECALL_TOOL, Recall
from mimir.memory.tools.recall import best_matches
from mimir.server.services import Services
from mimir.server.settings import Settings

THRESHOLDS = [step / 20 for step in range(2, 17)]
SILENCE = 0.97


def rates(loaded: LoadedSet) -> Iterator[tuple[str, list[float]]]:
    """For each kind of case, the share that comes out right at each threshold."""
    with Services(Settings(data_dir=str(loaded.server.folder / "data"))) as services:
        services.memory.components.model.fetch()
        caller = services.keys.authenticate(f"Bearer {loaded.server.key}")

        def relevance(case: Case) -> float:
            """Of the best answer or, if there is none, of the best match."""
            texts = {"errors": error_lines(case.text)} if case.is_error else {"prompt": case.text}
            wanted = Recall(repo=loaded.server.repo, **texts)
            with services.memory.call(caller, RECALL_TOOL) as call:
                with call.read() as connection:
                    projects = call.readable(connection, wanted)
                matches = best_matches(call, projects, wanted)[:MOST_NOTES]
            return max(
                (m.hit.relevance for m in matches if not case.answers or m.memory.path in case.answers), default=0
            )

        for kind, cases in loaded.cases.items():
            found = [(relevance(case), bool(case.answers)) for case in cases]
            yield kind, [mean((value >= limit) == wanted for value, wanted in found) for limit in THRESHOLDS]


def main() -> None:
    parser = report.command_line(__doc__)
    parser.add_argument("sets", type=Path, nargs="*")
    options = parser.parse_args()
    sets = loaded_sets(Stores(options.stores), options.sets, "tuning")
    table = {(loaded.name, kind): shares for loaded in sets for kind, shares in rates(loaded)}
    rows = [[", ".join(names), *(f"{share:.0%}" for share in shares)] for names, shares in table.items()]
    report.print_table(["Right at a threshold of", *map(str, THRESHOLDS)], rows)
    silent = [shares for (_, kind), shares in table.items() if kind in ("chatter", "other subjects")]
    quiet = (limit for limit, *shares in zip(THRESHOLDS, *silent, strict=True) if min(shares) >= SILENCE)
    print("\nThreshold:", next(quiet, "none is high enough"))


if __name__ == "__main__":
    report.run(main)
