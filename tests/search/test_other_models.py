"""Real models other than the default, loaded from a folder."""

import json

import numpy as np
import pytest

from mimir.search import calibration
from mimir.search.arrays import unit
from mimir.search.embedder import DEFAULT_MODEL, ModelOptions, ModelUnavailable, load_embedder
from mimir.search.encoder import Prompts
from mimir.search.model_files import find_model
from mimir.search.onnx_encoder import OnnxEncoder
from tests.search.projects import NOTES, PARAPHRASES, UNRELATED, Project
from tests.support.sentence_models import HIGH_COSINES, MULTILINGUAL, as_onnx_folder


def test_the_shipped_calibration_is_the_default_model_s(model):
    shipped = model.calibration
    measured = calibration.calibrate(OnnxEncoder(find_model(DEFAULT_MODEL, download=False)), Prompts())
    assert measured.fingerprint in calibration.FILE.read_text()
    assert (shipped.scale, shipped.offset) == pytest.approx((measured.scale, measured.offset), abs=0.02)
    for name in ("query_centre", "document_centre", "news"):
        assert unit(getattr(shipped, name)) @ unit(getattr(measured, name)) > 0.98


def test_the_quicker_model_that_the_docs_name_finds_paraphrases_and_corrections():
    notes = Project(load_embedder("Xenova/all-MiniLM-L6-v2")).fill(NOTES)
    assert {query: notes.search(query)[0] for query in PARAPHRASES} == PARAPHRASES
    assert [query for query in UNRELATED if notes.confident(query)] == []
    notes.fill({"a": "Releases are cut by hand on Mondays.", "b": "Releasing is automatic since March."})
    assert notes.search("how are releases cut")[:2] == ["b", "a"]


def test_a_model_whose_cosines_all_run_high_still_knows_an_unrelated_question(tmp_path):
    as_onnx_folder(HIGH_COSINES, tmp_path)
    prompts = {"prompts": {"query": "query: ", "passage": "passage: "}}
    (tmp_path / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    notes = Project(load_embedder(str(tmp_path))).fill(NOTES)
    assert sum(notes.search(query)[:1] == [path] for query, path in PARAPHRASES.items()) >= len(PARAPHRASES) - 1
    assert [query for query in UNRELATED if notes.confident(query)] == []
    assert not notes.embedder.calibration.multilingual


def test_a_multilingual_model_answers_in_any_language(tmp_path):
    notes = Project(load_embedder(str(as_onnx_folder(MULTILINGUAL, tmp_path)))).fill(NOTES)
    for query, path in {
        "¿cuánto tiempo se guardan los logs?": "ops/logs",
        "为什么浏览器测试会随机失败": "ci/flaky",
        "как откатить неудачный релиз": "deploy/rollback",
    }.items():
        assert notes.confident(query)[:1] == [path]
    assert notes.confident("今天天气怎么样") == []


def test_pooling_and_prompts_are_read_from_the_model_s_files(model_folder, monkeypatch):
    monkeypatch.setenv("HF_ASSETS_CACHE", str(model_folder / "assets"))

    def described(pooling, prompts, options=None):
        (model_folder / "1_Pooling").mkdir(exist_ok=True)
        (model_folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
        (model_folder / "config_sentence_transformers.json").write_text(json.dumps({"prompts": prompts}))
        embedder = load_embedder(str(model_folder), options)
        return embedder.id, embedder.embed("port"), embedder.embed_query("port").tobytes()

    mean = described({"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False}, {})
    cls = described({"pooling_mode_mean_tokens": False, "pooling_mode_cls_token": True}, {})
    last = described({"pooling_mode": "lasttoken"}, {})
    prompted = described({"pooling_mode": "mean"}, {"query": "Find: ", "document": "Note: "})
    assert all(len(set(column)) == 4 for column in zip(mean, cls, last, prompted, strict=True))
    options = ModelOptions(query_prompt="Find: ", document_prompt="Note: ")
    assert described({"pooling_mode": "mean"}, {}, options) == prompted
    assert np.frombuffer(cls[1], np.int8).shape == (384,)
    with pytest.raises(ModelUnavailable, match="pools by max_tokens"):
        described({"pooling_mode_max_tokens": True}, {})
