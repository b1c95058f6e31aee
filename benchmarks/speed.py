"""Mimir's speed as ratios to the best peer in the same run, on real sections.

    python -m benchmarks.speed sections.jsonl.xz --load-only        # once; takes long
    python -m benchmarks.speed sections.jsonl.xz --json speed.json  # with nothing else running

A store of size N holds the file's first N sections, and later ones are written and imported.
Queries are titles and sentences of the stored sections, and no system sees one twice. Servers are
called through /mcp on keep-alive connections. mem0 is a library: it is called through a pipe, and
its 16 clients are threads in its own process. Resident memory is read after the searches and writes.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import measures, report
from benchmarks.measures import Figure
from benchmarks.registry import SYSTEMS
from benchmarks.sections import read_sections
from benchmarks.stores import Stores

DEFAULT_SYSTEMS = ["mimir", "mcp-memory-service", "mem0", "basic-memory"]
PHASES = ["search", "throughput", "write", "stream", "import", "restart", "memory"]
LARGEST_STORE = {"basic-memory": 1000}  # it loads about two sections a second
IMPORT_TIME_FACTOR = 3


class Measure(NamedTuple):
    label: str
    unit: str
    more_is_better: bool = False


MEASURES = {
    "search_median": Measure("Search, median", "ms"),
    "search_p95": Measure("Search, p95", "ms"),
    "throughput": Measure(f"Search, {measures.CLIENTS} clients", "a second", more_is_better=True),
    "write": Measure("One write", "ms"),
    "write_then_find": Measure("Write, then find by meaning", "ms"),
    "stream": Measure("Stream of writes", "a second", more_is_better=True),
    "stream_embedded": Measure("Stream until all is embedded", "a second", more_is_better=True),
    "import": Measure("Import until all is embedded", "a second", more_is_better=True),
    "restart": Measure("Restart to first search", "s"),
    "memory": Measure("Resident memory", "MiB"),
}


def compare(key: str, size: int, figures: Mapping[str, Figure]) -> dict[str, Any]:
    """One row of the result. A ratio above 1 means that Mimir leads."""
    measure = MEASURES[key]
    peers = {name: figure.value for name, figure in figures.items() if not name.startswith("mimir")}
    best = (max if measure.more_is_better else min)(peers, key=peers.__getitem__, default=None)
    ratio = None
    if best and "mimir" in figures:
        ours = figures["mimir"].value
        ratio = ours / peers[best] if measure.more_is_better else peers[best] / ours
    return {
        "measure": key,
        "label": measure.label,
        "unit": measure.unit,
        "size": size,
        "systems": {name: figure._asdict() for name, figure in figures.items()},
        "best_peer": best,
        "ratio": ratio,
    }


def print_table(rows: Sequence[dict[str, Any]], systems: Sequence[str]) -> None:
    lines = [
        [
            f"{row['label']} ({row['unit']})",
            f"{row['size']:,}",
            *(report.figure(row["systems"].get(name, {}).get("value")) for name in systems),
            f"{report.figure(row['ratio'])}×" if row["ratio"] else report.NOT_RUN,
        ]
        for row in rows
    ]
    report.print_table(["Measure", "Memories", *systems, "Against the best peer"], lines)


def main() -> None:
    parser = report.command_line(__doc__)
    parser.add_argument("sections", type=Path, help="JSON Lines with `title` and `text`, plain or .xz")
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000, 10_000])
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=DEFAULT_SYSTEMS)
    parser.add_argument("--measures", nargs="+", choices=PHASES, default=PHASES)
    parser.add_argument("--seconds", type=float, default=6, help="time for each phase (default: 6)")
    parser.add_argument("--load-only", action="store_true", help="load the kept stores, and time nothing")
    options = parser.parse_args()

    sections = read_sections(options.sections, max(options.sizes) + measures.FRESH_SECTIONS)
    fresh = sections[max(options.sizes) :]
    stores = Stores(options.stores)
    runs = [
        (name, size)
        for size in sorted(options.sizes)
        for name in options.systems
        if size <= LARGEST_STORE.get(name, size)
    ]
    if options.load_only:
        for name, size in runs:
            stores.refresh(SYSTEMS[name], sections[:size])
        return

    taken: defaultdict[tuple[str, int], dict[str, Figure]] = defaultdict(dict)
    for name, size in runs if options.measures != ["import"] else []:
        queries = measures.split_queries(sections[:size])
        with stores.scratch(SYSTEMS[name], sections[:size]) as system, system:
            figures = measures.time_loaded(system, queries, fresh, options.measures, options.seconds)
        for key, figure in figures.items():
            taken[key, size][name] = figure
        report.note(f"{name} at {size:,}: " + ", ".join(f"{k} {report.figure(f.value)}" for k, f in figures.items()))
    for name in options.systems if "import" in options.measures else []:
        with stores.scratch(SYSTEMS[name]) as system, system:
            figure = measures.time_import(system, fresh, IMPORT_TIME_FACTOR * options.seconds)
        taken["import", 0][name] = figure
        report.note(f"{name}: import {report.figure(figure.value)}")

    rows = [compare(key, size, taken[key, size]) for key in MEASURES for measured, size in taken if measured == key]
    print_table(rows, options.systems)
    report.write_json(options.json, rows=rows)


if __name__ == "__main__":
    report.run(main)
