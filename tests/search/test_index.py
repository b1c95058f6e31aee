import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mimir.search.documents import Document
from mimir.search.index import PassageVector, ProjectIndex
from mimir.search.ranking import rank
from mimir.search.vectors import Vectors
from tests.search.projects import NOTES

BODIES = [*NOTES.values(), "", "tokens tokens tokens", "Logs of tokens. " * 90]


def document(memory_id, body):
    return Document(memory_id, f"f{memory_id % 2}/n", body[:20], "", body, memory_id, False, ())


@pytest.fixture(scope="module")
def embedded(model):
    return {
        body: [(part.start, part.end, model.embed(part.text)) for part in model.passages(body[:20], "", body)]
        for body in BODIES
    }


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 11), st.none() | st.sampled_from(BODIES)), max_size=60))
def test_a_churned_index_ranks_like_a_fresh_one(model, embedded, steps):
    churned, fresh, current = ProjectIndex(), ProjectIndex(), {}
    for memory_id, body in steps:
        if body is None:
            churned.remove([memory_id])
            current.pop(memory_id, None)
        else:
            churned.put([document(memory_id, body)])
            for part in embedded[body] * 2:
                churned.add_vectors([PassageVector(memory_id, *part)])
            current[memory_id] = body
    fresh.put([document(*item) for item in current.items()])
    fresh.add_vectors([PassageVector(key, *part) for key, body in current.items() for part in embedded[body]])
    for query, embedder, prefix in [("tokens logs", None, ""), ("tokens logs", model, ""), ("release", model, "f1")]:
        one, other = (rank([index], query, embedder, prefix=prefix) for index in (churned, fresh))
        assert [hit.memory_id for hit in one] == [hit.memory_id for hit in other]
        assert [hit.score for hit in one] == pytest.approx([hit.score for hit in other], abs=1e-4)


def test_a_rewrite_drops_the_old_words_and_vectors(project):
    project.fill(NOTES).write("style/money", "Tabs, not spaces.", passages=0)
    assert "style/money" not in project.confident("integer cents") + project.confident("which type for currency values")


def test_unknown_ids_are_ignored_and_the_last_of_a_batch_wins(model):
    index = ProjectIndex()
    index.put([])
    index.remove([7])
    index.add_vectors([PassageVector(7, 0, 0, model.embed("zebra"))])
    index.put([document(7, "apple"), document(7, "pear")])
    assert [len(rank([index], query, model)) for query in ("zebra", "apple", "pear")] == [0, 0, 1]


def test_rewrites_do_not_grow_the_index():
    index = ProjectIndex()
    index.put([document(number, BODIES[number % 6]) for number in range(50)])
    before = index.size_bytes
    for _ in range(300):
        index.put([document(1, BODIES[1])])
    assert index.size_bytes < 1.5 * before


@pytest.mark.parametrize("count", [1, 1000])
def test_the_size_estimate_is_close(count):
    chance = random.Random(0)
    words = " ".join(NOTES.values()).split()

    def build():
        index = ProjectIndex()
        index.put([document(number, " ".join(chance.choices(words, k=150))) for number in range(count)])
        index.add_vectors([PassageVector(n, 0, end, chance.randbytes(384)) for n in range(count) for end in (0, 9)])
        return index

    build()
    tracemalloc.start()
    indexes = [build() for _ in range(1 if count > 1 else 50)]
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 0.8 < sum(index.size_bytes for index in indexes) / held < 1.5


def test_searches_run_beside_writes(model, embedded):
    one, other = ProjectIndex(), ProjectIndex()
    one.put([document(99, NOTES["style/money"])])

    def write(index):
        for step in range(150):
            body = BODIES[step % 4]
            index.put([document(step % 5, body)])
            index.add_vectors([PassageVector(step % 5, *part) for part in embedded[body]])

    def search(indexes):
        return {rank(indexes, "integer cents", model)[0].memory_id for _ in range(80)}

    with ThreadPoolExecutor(4) as pool:
        writes = [pool.submit(write, index) for index in (one, other)]
        assert list(pool.map(search, [[one, other], [other, one]])) == [{99}, {99}]
        assert [done.result() for done in writes] == [None, None]


@pytest.mark.parametrize("share", [1, 0.5, 0.2, 0.01])
def test_the_shortlist_finds_what_an_exact_scan_does(share):
    chance = np.random.default_rng(0)
    topics = chance.normal(size=(1000, 384))
    matrix = ((topics[chance.integers(1000, size=50_000)] + chance.normal(size=(50_000, 384))) * 15).astype(np.int8)
    vectors = Vectors()
    vectors.append(list(range(50_000)), [(0, 0)] * 50_000, matrix)
    allowed = chance.random(50_000) < share
    rows = allowed.nonzero()[0]
    for query in (topics[:5] * 20).astype(np.int8):
        exact = rows[np.argsort(-(matrix[rows] @ query.astype(float)) / np.linalg.norm(matrix[rows], axis=1))]
        assert vectors.nearest(query, allowed, 30)[:5] == exact[:5].tolist()


def test_one_long_memory_does_not_crowd_out_the_rest():
    matrix = np.random.default_rng(0).integers(-9, 9, (10_010, 384), dtype=np.int8)
    matrix[:10_000] += 50
    vectors = Vectors()
    vectors.append([0] * 10_000 + list(range(1, 11)), [(0, 0)] * 10_010, matrix)
    assert len(vectors.nearest(matrix[0], np.ones(11, bool), 5)) == 5
