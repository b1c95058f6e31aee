"""Does faults to real servers on loopback, and fails if anything acknowledged is lost.

python -m benchmarks.faults                            everything but isolation
python -m benchmarks.faults kills --database sqlite
python -m benchmarks.faults isolation                  on a quiet machine
"""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks import report
from benchmarks.faults import isolation
from tests.support.faults import bad_requests, dictionary, kills, large_inputs, outages, replicas, sizes
from tests.support.postgres import Postgres

SQLITE, POSTGRESQL = BOTH = ("sqlite", "postgresql")


def _on_new_database(scenario):
    return lambda folder, postgres: scenario(folder, postgres and postgres.new_database())


# name -> the databases that it applies to, and a function of a folder and a PostgreSQL (None for SQLite)
SCENARIOS = {
    "replicas": ([POSTGRESQL], _on_new_database(replicas.replicas)),
    "kills": (BOTH, _on_new_database(kills.kills)),
    "restart": ([POSTGRESQL], outages.postgresql_restart),
    "full-disk": (BOTH, outages.full_disk),
    "locked-file": ([SQLITE], lambda folder, _: outages.locked_file(folder)),
    "many-projects": (BOTH, _on_new_database(sizes.many_projects)),
    "large-project": (BOTH, _on_new_database(sizes.large_project)),
    "bad-requests": (BOTH, _on_new_database(bad_requests.bad_requests)),
    "large-inputs": ([SQLITE], _on_new_database(large_inputs.large_inputs)),
    "model": (BOTH, _on_new_database(dictionary.dictionary)),
    "isolation": (BOTH, _on_new_database(isolation.isolation)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--database", choices=BOTH, help="only this one")
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
    for name in options.scenarios or [name for name in SCENARIOS if name != "isolation"]:
        databases, scenario = SCENARIOS[name]
        for database in databases:
            if options.database in (None, database):
                report.note(f"{name} on {database}")
                with ExitStack() as stack:
                    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mimir-faults-")))
                    figures = scenario(folder, stack.enter_context(Postgres()) if database == POSTGRESQL else None)
                print(f"\n{name} on {database}: held")
                print("".join(f"  {what}: {value}\n" for what, value in figures.items()), flush=True)


if __name__ == "__main__":
    report.run(main)
