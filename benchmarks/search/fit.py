"""Fits the weights of search, and reports how each set fares under weights that were fitted without it.

    python -m benchmarks.search.fit stackfaq/ locomo/ cranfield/ [--write]

Each folder is a set in BEIR layout. The short notes in data/fit are always one more set. With --write, the weights
fitted to all the sets replace src/mimir/search/weights.json. Passage vectors are kept in --cache between runs.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import msgspec
import numpy as np

from benchmarks import report
from benchmarks.beir import ideal_dcg, ndcg
from benchmarks.search.cases import FEW_CORRECTED, NOTES, Case, cases, read_sets
from benchmarks.search.indexing import Indexer
from benchmarks.search.training import Example, Layout, fit_logistic, fit_ranking
from mimir.search import calibration, weights
from mimir.search.arrays import Floats
from mimir.search.candidates import Retrieval, Scope, retrieve
from mimir.search.corrections import suspected_corrections
from mimir.search.embedder import DEFAULT_MODEL, Embedder, load_embedder
from mimir.search.encoder import Prompts
from mimir.search.model_files import find_model
from mimir.search.onnx_encoder import OnnxEncoder
from mimir.search.ranking import Hit, order, score
from mimir.search.signals import ranking_signals, relevance_signals
from mimir.search.weights import Fusion, Linear, Ranker, Signals, Weights

HYBRID = Layout(
    steady=["path", "exactness", "feedback", "hubness"],
    words=["short_coverage", "window", "phrases", "title", "word_feedback"],
    meaning=["cosine", "gist", "paraphrase"],
    traits=["stop_words", "commonest_word", "rarest_word"],
)
KEYWORDS_ONLY = Layout(steady=["bm25", "coverage", "window", "phrases", "title", "path", "exactness"])
ASKED = {"asked", "facts", "look-alikes"}
CORRECTED = {"corrections", FEW_CORRECTED}
UNRELATED = {"unrelated", "chatter", "unrelated prompt"}
_JUDGED = 15  # candidates of each query that teach relevance
_SMALL = 120  # memories
_SMALL_UNRELATED_SHARE = 3  # a small project can answer few of the queries that it gets
_CORRECTION_PENALTY = 3e-4
_OTHER_SETS_PAIRS = 0.3  # the weight of a public set's pairs, none of which is a true correction, beside the notes'
_RECALL_LEVELS = (0.1, 0.2, 0.3)


class Searched(NamedTuple):
    case: Case
    retrieval: Retrieval | None
    signals: Signals
    grades: Floats  # of each candidate


Sets = Mapping[str, Sequence[Searched]]


def search(case: Case, embedder: Embedder | None) -> Searched:
    if not (retrieval := retrieve([case.index], case.query, embedder, Scope(exclude=case.exclude), 10)):
        return Searched(case, None, {}, np.zeros(0))
    grades = np.array([case.grades.get(entry.id, 0) for entry in retrieval.found.entries])
    return Searched(case, retrieval, ranking_signals(retrieval), grades)


def fit_score(sets: Sequence[Sequence[Searched]], layout: Layout) -> Fusion:
    """Every set counts alike."""
    examples = [
        Example(one.signals, one.grades / ideal_dcg(one.case.grades), 1 / len(searches))
        for searches in sets
        for one in searches
    ]
    return fit_ranking(examples, layout)


def ndcg_by(searched: Searched, scores: Floats) -> float:
    entries = searched.retrieval.found.entries if searched.retrieval else []
    return ndcg([entries[row].id for row in np.argsort(-scores)], searched.case.grades)


def fit_ranker(sets: Sets, layout: Layout) -> Ranker:
    """For relevance, every set counts alike, and so does every kind of case within a set."""
    usable = [[one for one in searches if one.signals.keys() >= {*layout.steady}] for searches in sets.values()]
    scoring = fit_score([[one for one in searches if one.case.kind in ASKED] for searches in usable], layout)
    examples = []
    for searches in usable:
        counts = Counter(one.case.kind for one in searches)
        for case, retrieval, signals, grades in searches:
            if retrieval and case.kind not in CORRECTED:  # there the old fact is relevant too, but is not labelled so
                scores = score(signals, scoring)
                best = np.argsort(-scores)[:_JUDGED]
                columns = {name: column[best] for name, column in relevance_signals(retrieval, signals, scores).items()}
                share = _SMALL_UNRELATED_SHARE if case.kind in UNRELATED and len(case.index.entries) <= _SMALL else 1
                examples.append(Example(columns, grades[best] > 0, share / counts[case.kind]))
    return Ranker(scoring, fit_logistic(examples))


def fit_correction(sets: Sets, scoring: Fusion) -> Linear:
    """Learns from the searches in which moving a suspect up would make the first hit right, or would make it wrong."""
    examples = []
    for name, searches in sets.items():
        asked = [one for one in searches if one.case.kind in ASKED | CORRECTED | {"own words", "few notes"}]
        for case, retrieval, signals, grades in asked:
            if not retrieval:
                continue
            scores = score(signals, scoring)
            suspects, evidence = suspected_corrections(retrieval, signals, scores)
            is_right = grades[scores.argmax()] > 0
            targets = (grades[suspects] > 0) & ~is_right
            if suspects and (is_right or (case.kind in CORRECTED and targets.any())):
                examples.append(Example(evidence, targets, (1 if name == NOTES else _OTHER_SETS_PAIRS) / len(asked)))
    return fit_logistic(examples, _CORRECTION_PENALTY)


def judge(searches: Iterable[Searched], fitted: Weights) -> dict[str, list[float]]:
    """Each measure's value for each search that it applies to."""
    measures = defaultdict(list)
    for searched in searches:
        case, retrieval, signals, _ = searched
        hits: list[Hit] = order(retrieval, signals, fitted, 10) if retrieval else []
        if case.kind in ASKED:
            measures["nDCG@10"].append(ndcg([hit.memory_id for hit in hits], case.grades))
            if retrieval and retrieval.meaning:
                measures["nDCG@10 of the vectors alone"].append(ndcg_by(searched, retrieval.found.cosines))
            measures["Questions with only weak hits"].append(all(hit.weak for hit in hits))
        if case.grades:
            measures["Questions with no hit"].append(not hits)
        if case.kind == "corrections":
            measures["Corrections first"].append(bool(hits) and hits[0].memory_id in case.grades)
        if case.kind in UNRELATED:
            measures["Unrelated with no hit or only weak ones"].append(all(hit.weak for hit in hits))
        for level in _RECALL_LEVELS:
            passing = [hit.memory_id for hit in hits if hit.relevance >= level][:3]
            if case.kind in ASKED | {"in a prompt"}:
                wording = "a long prompt" if case.kind == "in a prompt" else "a question"
                measures[f"At {level}: answer to {wording}"].append(any(found in case.grades for found in passing))
            elif case.kind in UNRELATED:
                measures[f"At {level}: silent on unrelated"].append(not passing)
    return measures


def leave_one_out(sets: Sets, layout: Layout, fitted: Weights) -> None:
    """The correction model is the same throughout, since only the short notes have corrections."""
    columns = {}
    for name, searches in sets.items():
        ranker = fit_ranker({other: sets[other] for other in sets if other != name}, layout)
        columns[name] = judge(
            searches, msgspec.structs.replace(fitted, **{"hybrid" if layout.meaning else "keywords_only": ranker})
        )
    rows = []
    for measure in sorted(columns[NOTES]):
        values = {name: fmean(column[measure]) for name, column in columns.items() if column[measure]}
        public = [value for name, value in values.items() if name != NOTES]
        cells = [values.get(name) for name in sets] + [fmean(public) if public else None]
        rows.append([measure, *(report.NOT_RUN if cell is None else f"{cell:.3f}" for cell in cells)])
    report.print_table(["Left out of the fit", *sets, "mean of the folders"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "mimir-vectors.db"))
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--write", action="store_true")
    choice.add_argument("--model", default=DEFAULT_MODEL, help="to compare another model with the default")
    options = parser.parse_args()

    if options.write:
        write_calibration()
    embedder, projects = load_embedder(options.model), read_sets(options.folders)
    indexer = Indexer(embedder, options.cache)
    every = {name: list(cases(name, projects, indexer)) for name in projects}
    hybrid, keywords = (
        {name: [search(case, model) for case in own] for name, own in every.items()} for model in (embedder, None)
    )
    ranker = fit_ranker(hybrid, HYBRID)
    fitted = Weights(ranker, fit_ranker(keywords, KEYWORDS_ONLY), fit_correction(hybrid, ranker.score))
    if options.write:
        weights.FILE.write_bytes(msgspec.json.format(msgspec.json.encode(fitted)) + b"\n")
    for sets, layout in ((hybrid, HYBRID), (keywords, KEYWORDS_ONLY)):
        print("\nWith the model" if sets is hybrid else "\nBy keyword only")
        leave_one_out(sets, layout, fitted)


def write_calibration() -> None:
    measured = calibration.calibrate(OnnxEncoder(find_model(DEFAULT_MODEL, download=True)), Prompts())
    text = msgspec.json.encode(measured, enc_hook=lambda vector: vector.astype(float).round(5).tolist())
    calibration.FILE.write_bytes(text + b"\n")


if __name__ == "__main__":
    report.run(main)
