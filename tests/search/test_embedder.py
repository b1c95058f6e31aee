import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mimir.search.embedder import DEFAULT_MODEL, ModelUnavailable, load_embedder
from tests.search.projects import NOTES

WORDS = " ".join(NOTES.values()).split()


def test_a_cached_model_loads_without_the_hub(model):
    code = f"""
import sys
from mimir.search.embedder import load_embedder
assert not {{"onnxruntime", "tokenizers"}} & set(sys.modules)
embedder = load_embedder({DEFAULT_MODEL!r})
assert "huggingface_hub" not in sys.modules
print(embedder.id, embedder.embed("port").hex())"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.split() == [model.id, model.embed("port").hex()]


def test_the_id_follows_the_content(model, model_folder):
    assert load_embedder(str(model_folder)).id == model.id
    with (model_folder / "tokenizer.json").open("a") as file:
        file.write("\n")
    assert load_embedder(str(model_folder)).id != model.id
    assert len(model.id) <= 64


def test_a_bad_model_is_explained_without_local_paths(model_folder, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(model_folder / "cache"))
    (model_folder / "model.safetensors").write_bytes(b"cut short")
    (model_folder / "empty").mkdir()
    for name, reason in [
        (model_folder, "damaged"),
        (model_folder / "empty", "must hold"),
        (model_folder / "missing", "neither a folder"),
        (DEFAULT_MODEL, "not been downloaded"),
    ]:
        with pytest.raises(ModelUnavailable, match=reason) as caught:
            load_embedder(str(name), download=False)
        assert str(model_folder) not in str(caught.value)


def test_a_failed_download_is_explained(tmp_path):
    code = f"from mimir.search.embedder import *; load_embedder({DEFAULT_MODEL!r})"
    environment = {**os.environ, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    errors = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True).stderr
    assert f"ModelUnavailable: The model {DEFAULT_MODEL} could not be downloaded" in errors


def test_threads_get_the_same_vectors(model):
    texts = [*NOTES.values(), "", "word " * 2000] * 3
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.embed, texts)) == [model.embed(text) for text in texts]


def test_text_past_128_tokens_counts(model):
    assert model.embed("word " * 200 + "cats") != model.embed("word " * 200 + "taxes")


def test_a_short_note_is_its_head_alone(model):
    [head] = model.passages("Ports", "The port is 8443.", "# Ports\n\nThe port is **8443**.\n")
    assert (head.start, head.end, len(head.hash)) == (0, 0, 16)
    assert len(model.passages("Ports", "The port is 8443.", "The port is 8443. Ask Ann.")) == 2


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([" ", "\n", "\n\n", "\r\n", ". ", "\n# ", "。", " 汉字很多 "]), max_size=900))
def test_every_word_is_in_a_passage_that_the_model_reads_whole(model, separators):
    body = "".join(f"w{number}x{separator}" for number, separator in enumerate(separators))
    passages = model.passages("Title", body[:100], body)
    text = " ".join(passage.text for passage in passages)
    assert all(f"w{number}x" in text for number in range(len(separators)))
    assert len({passage.hash for passage in passages}) == len(passages)
    longest = max(passages, key=lambda passage: len(passage.text)).text
    assert model.embed(longest) != model.embed(longest + " cats")


@pytest.mark.parametrize("separator", ["\n", "\n\n", " "])
def test_an_edit_changes_few_passages(model, separator):
    chance = random.Random(1)
    lines = [" ".join(chance.choices(WORDS, k=chance.randint(5, 20))) for _ in range(1000)]
    before = {passage.hash for passage in model.passages("T", "S", separator.join(lines))}
    changed = []
    for at in range(5, 1000, 100):
        body = separator.join([*lines[:at], "A brand new line goes right here.", *lines[at:]])
        changed.append(len({passage.hash for passage in model.passages("T", "S", body)} - before))
    assert len(before) > 80
    assert min(changed) >= 1
    assert sum(changed) / len(changed) < 3


@pytest.mark.parametrize("unit", ["a", " ", "\n", "a](", "<a name", "=", "字", "aB"])
def test_a_huge_body_of_one_thing_is_a_few_passages(model, unit):
    assert 1 <= len(model.passages("T", "S", unit * (2**18 // len(unit)))) < 20
