import lzma
from xml.etree import ElementTree

import pytest

from benchmarks.chart import render
from benchmarks.measures import Figure, split_queries
from benchmarks.sections import read_sections
from benchmarks.speed import compare
from benchmarks.system import Document
from benchmarks.wire import BenchmarkError

FIGURES = {"mimir": Figure(10), "mimir-no-model": Figure(1), "mem0": Figure(40), "basic-memory": Figure(20)}


def test_no_query_is_asked_twice_though_sections_repeat():
    def section(n):
        text = f"Service {n} listens on a port of its own. Restart service {n}\nafter each change to it.\n\nx = {n}"
        return Document(n, f"Service {n}", text)

    shouted = [section(n)._replace(title=f"SERVICE {n}!") for n in range(50)]
    queries = [query for phase in split_queries([*map(section, range(50)), *shouted]) for query in phase]
    assert len(queries) == len({query.lower().rstrip("!") for query in queries}) == 150
    assert "Restart service 7 after each change to it." in queries


def test_a_file_with_too_few_sections_is_refused(tmp_path):
    path = tmp_path / "sections.jsonl.xz"
    path.write_bytes(lzma.compress(b'{"title": "A", "text": "b"}\n'))
    assert read_sections(path, 1) == [Document(0, "A", "b")]
    with pytest.raises(BenchmarkError, match="needs 2"):
        read_sections(path, 2)


@pytest.mark.parametrize(("measure", "best", "ratio"), [("write", "basic-memory", 2), ("throughput", "mem0", 0.25)])
def test_a_ratio_is_against_the_best_peer(measure, best, ratio):
    row = compare(measure, 1000, FIGURES)
    assert (row["best_peer"], row["ratio"]) == (best, ratio)


def test_the_chart_draws_a_lead_and_a_lag_to_scale_on_either_side_of_level():
    svg = ElementTree.fromstring(render([compare(measure, 1000, FIGURES) for measure in ("write", "throughput")]))
    (lead_x, lead), (lag_x, lag) = (
        [float(svg.find(f"*[@class='{side}']").get(name)) for name in ("x", "width")] for side in ("ahead", "behind")
    )
    assert lag_x + lag == pytest.approx(lead_x, abs=0.2)
    assert lag == pytest.approx(2 * lead, abs=0.2)
