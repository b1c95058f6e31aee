"""How each speed figure is taken. Every system gets the same sections and queries, in the same order."""

import time
from collections.abc import Collection, Iterator, Sequence
from statistics import median, quantiles
from typing import NamedTuple

from benchmarks.sections import draw_queries, sentences
from benchmarks.system import Document, System
from benchmarks.timing import milliseconds, sample
from benchmarks.wire import BenchmarkError

CLIENTS = 16
RESTARTS = 3
WARM_UP_SEARCHES = 10
TIMED_SEARCHES = 500
TIMED_WRITES = 100
STREAMED_WRITES = 300
IMPORTED = 300
FRESH_SECTIONS = 1 + max(TIMED_WRITES + STREAMED_WRITES, IMPORTED)  # the first warms up


class Figure(NamedTuple):
    value: float
    samples: int = 1


class Queries(NamedTuple):
    """No query is in two phases, or twice in one."""

    restart: list[str]
    warm_up: list[str]
    search: list[str]
    throughput: list[str]


def split_queries(sections: Sequence[Document]) -> Queries:
    queries = draw_queries(sections)
    warmed = RESTARTS + WARM_UP_SEARCHES
    if len(queries) < warmed + 4 * CLIENTS:
        raise BenchmarkError(f"{len(sections):,} sections give only {len(queries)} queries: use more sections")
    searched = warmed + min(TIMED_SEARCHES, (len(queries) - warmed) // 3)
    return Queries(queries[:RESTARTS], queries[RESTARTS:warmed], queries[warmed:searched], queries[searched:])


def time_loaded(
    system: System, queries: Queries, fresh: Sequence[Document], wanted: Collection[str], seconds: float
) -> dict[str, Figure]:
    """The figures of a running system that holds a loaded store. Each phase takes about `seconds`."""
    figures: dict[str, Figure] = {}
    system.settle()
    if not sum(len(system.search(query)) for query in queries.warm_up):
        raise system.failure("finds nothing in its loaded store")
    if "search" in wanted:
        times = sample(system.search, queries.search, seconds, at_least=40)
        figures["search_median"] = Figure(median(times), len(times))
        figures["search_p95"] = Figure(quantiles(times, n=20, method="inclusive")[-1], len(times))
    if "throughput" in wanted:
        figures["throughput"] = Figure(system.searches_per_second(queries.throughput, CLIENTS, seconds))
    if "write" in wanted:
        figures |= time_writes(system, fresh[: 1 + TIMED_WRITES], seconds)
    if "stream" in wanted:
        figures |= time_stream(system, fresh[1 + TIMED_WRITES :], seconds)
    if "memory" in wanted:
        figures["memory"] = Figure(system.resident_mib())
    if "restart" in wanted:
        figures["restart"] = time_restarts(system, queries.restart, seconds)
    return figures


def time_writes(system: System, fresh: Sequence[Document], seconds: float) -> dict[str, Figure]:
    """Write a section to an idle system, and find it. The write alone is a figure too.

    The search counts only once all of the section is embedded, or a keyword would pass for meaning.
    """
    acknowledged: list[float] = []
    found: list[bool] = []
    queries = {section: " ".join([section.title, *sentences(section.text)[:1]]) for section in fresh}

    def write_and_find(section: Document) -> None:
        acknowledged.append(milliseconds(system.write, section))
        found.append(section.number in system.search_in_full(queries[section]))

    write_and_find(fresh[0])
    totals = sample(write_and_find, fresh[1:], seconds, at_least=10, before=system.settle)
    # A look-alike can crowd a section out of the results; such a round is not counted.
    hits = [total for total, hit in zip(totals, found[1:], strict=True) if hit]
    if len(hits) < len(totals) / 2:
        raise system.failure(f"found only {len(hits)} of the {len(totals)} sections just written")
    return {"write": Figure(median(acknowledged[1:]), len(totals)), "write_then_find": Figure(median(hits), len(hits))}


def time_stream(system: System, fresh: Sequence[Document], seconds: float) -> dict[str, Figure]:
    """Write sections back to back, so that work which a system puts off competes with its later writes.

    One rate counts to the last acknowledgement, and the other until everything is embedded.
    """
    system.settle()
    start = time.perf_counter()
    written = len(sample(system.write, fresh, seconds, at_least=10))
    acknowledged = time.perf_counter() - start
    system.settle()
    embedded = time.perf_counter() - start
    return {"stream": Figure(written / acknowledged, written), "stream_embedded": Figure(written / embedded, written)}


def time_restarts(system: System, queries: Sequence[str], seconds: float) -> Figure:
    """From starting the process to the answer of a search that has the model and the whole index."""

    def start_and_search(query: str) -> None:
        system.start()
        system.search_in_full(query)

    times = sample(start_and_search, queries, seconds, at_least=1, before=system.stop)
    return Figure(median(times) / 1000, len(times))


def time_import(system: System, fresh: Sequence[Document], seconds: float) -> Figure:
    """Sections a second into a new store, until all are embedded. A slow system gets fewer of them."""
    system.write(fresh[0])
    system.search_in_full(fresh[0].title)
    system.settle()
    sent: list[Document] = []
    start = time.perf_counter()

    def while_there_is_time() -> Iterator[Document]:
        for section in fresh[1 : 1 + IMPORTED]:
            if time.perf_counter() - start > seconds:
                return
            sent.append(section)
            yield section

    system.write_all(while_there_is_time())
    system.settle()
    if not system.search(sent[-1].title):
        raise system.failure("finds nothing after an import")
    return Figure(len(sent) / (time.perf_counter() - start), len(sent))
