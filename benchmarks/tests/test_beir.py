import json

import pytest

from benchmarks.beir import Project, Question, ndcg, read_projects
from benchmarks.system import Document
from benchmarks.wire import BenchmarkError


# The expected values are trec_eval's ndcg_cut.10, through pytrec_eval.
@pytest.mark.parametrize(
    ("ranking", "grades", "expected"),
    [
        ([9, 1], {1: 1}, 0.630930),
        ([1], {1: 1, 2: 1}, 0.613147),
        ([1, 2], {1: 1, 2: 2}, 0.859719),
        ([1, 2], {1: -1, 2: 1}, 0.630930),
        ([1, 2, 3, 4, 5, 6], {1: 3, 2: 2, 3: 3, 4: 0, 5: 1, 6: 2, 7: 3, 8: 2}, 0.756164),
        (list(range(10)), {9: 1}, 0.289065),
        (list(range(12)), dict.fromkeys(range(1, 13), 1), 0.779908),
    ],
)
def test_ndcg_agrees_with_trec_eval(ranking, grades, expected):
    assert ndcg(ranking, grades) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("ranking", [[], list(range(11))])
def test_nothing_relevant_in_the_top_ten_scores_zero(ranking):
    assert ndcg(ranking, {10: 1}) == 0


def write_set(folder, corpus, queries, labels, labels_file="qrels.tsv", encoding="utf-8", newline="\n"):
    files = {
        "corpus.jsonl": [json.dumps(row, ensure_ascii=False) for row in corpus],
        "queries.jsonl": map(json.dumps, queries),
        labels_file: ["query-id\tcorpus-id\tscore", *(label.replace(" ", "\t") for label in labels)],
    }
    for name, lines in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("\n".join(lines) + "\n\n", encoding, newline=newline)
    return folder


@pytest.mark.parametrize(
    "saved_as", [{}, {"labels_file": "qrels/test.tsv"}, {"encoding": "utf-8-sig", "newline": "\r\n"}]
)
def test_a_set_is_read_with_its_grades_and_without_its_ids(tmp_path, saved_as):
    corpus = [
        {"_id": "answer", "title": "Café", "text": "one\u2028line"},
        {"_id": "empty", "title": "", "text": " "},
        {"_id": 7, "title": "Only a title", "text": ""},
    ]
    queries = [{"_id": name, "text": f"{name}?"} for name in ("graded", "unlabelled", "hopeless")]
    labels = ["graded answer 2", "graded 7 1", "graded empty 0", "graded missing 1", "hopeless answer 0"]
    assert read_projects(write_set(tmp_path, corpus, queries, labels, **saved_as)) == [
        Project(
            [Document(0, "Café", "one\u2028line"), Document(2, "Only a title", "Only a title")],
            [Question("graded?", {0: 2, 2: 1, 3: 1})],
        )
    ]


def test_groups_are_projects_and_adversarial_questions_are_left_out(tmp_path):
    corpus = [{"_id": group, "text": group, "group": group} for group in "abc"]
    queries = [{"_id": f"q{group}", "text": f"{group}?", "group": group} for group in "abc"]
    queries[1]["category"] = "adversarial"
    assert read_projects(write_set(tmp_path, corpus, queries, ["qa a 1", "qb b 1", "qc c 1"])) == [
        Project([Document(0, "", "a")], [Question("a?", {0: 1})]),
        Project([Document(2, "", "c")], [Question("c?", {2: 1})]),
    ]


@pytest.mark.parametrize(
    ("group", "labels", "labels_file", "cause"),
    [
        ("other", ["q a 1"], "qrels.tsv", "group of question q"),
        ("a", [], "qrels.tsv", "no question has a relevant document"),
        ("a", ["q a 1"], "qrels/train.tsv", "neither qrels.tsv nor qrels/test.tsv"),
    ],
)
def test_a_set_that_cannot_be_scored_is_refused(tmp_path, group, labels, labels_file, cause):
    corpus, queries = [{"_id": "a", "text": "a", "group": "a"}], [{"_id": "q", "text": "?", "group": group}]
    with pytest.raises(BenchmarkError, match=cause):
        read_projects(write_set(tmp_path, corpus, queries, labels, labels_file))
