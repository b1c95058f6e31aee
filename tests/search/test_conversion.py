"""The default model is converted from safetensors to int8 ONNX on the user's machine."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mimir.search.arrays import unit
from mimir.search.embedder import DEFAULT_MODEL, ModelUnavailable, load_embedder
from mimir.search.model_files import find_model
from mimir.search.onnx_encoder import OnnxEncoder

# What Transformers gives in float32, scaled to int8. The longest text spans several windows of local attention.
REFERENCE = json.loads(Path(__file__).with_name("default_model_vectors.json").read_text())


@pytest.fixture
def assets(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets"


@pytest.mark.parametrize("pooling", ["cls", "mean"])
def test_the_converted_model_agrees_with_transformers(model_folder, assets, pooling):
    (model_folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode": pooling}))
    ours = OnnxEncoder(find_model(str(model_folder), download=False)).encode([row["text"] for row in REFERENCE])
    theirs = np.array([np.frombuffer(bytes.fromhex(row[pooling]), np.int8) for row in REFERENCE], np.float32)
    # All of this model's vectors point much the same way, so only what is left after centring is a real test.
    centre = unit(theirs).mean(axis=0)
    assert np.vecdot(unit(unit(ours) - centre), unit(unit(theirs) - centre)).min() > 0.98


def test_processes_that_start_together_convert_to_one_whole_model(model, assets):
    code = f"from mimir.search.embedder import *; print(load_embedder({DEFAULT_MODEL!r}).embed('port').hex())"
    started = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert {process.communicate()[0].strip() for process in started} == {model.embed("port").hex()}
    assert sorted(path.name for path in assets.glob("mimir/*/*")) == ["checksum", "model.onnx", "model.onnx_data"]


def test_a_damaged_copy_is_converted_again(model, assets):
    def zero_a_stretch(path):
        with path.open("r+b") as file:
            file.seek(50_000_000)
            file.write(bytes(4_000_000))

    load_embedder(DEFAULT_MODEL)
    [kept] = assets.glob("mimir/*")
    for damage, name in [(zero_a_stretch, "model.onnx_data"), (Path.unlink, "model.onnx")]:
        damage(kept / name)
        assert load_embedder(DEFAULT_MODEL).embed("port") == model.embed("port")


def test_a_folder_that_does_not_say_how_to_pool_is_refused(model_folder):
    (model_folder / "1_Pooling/config.json").unlink()
    with pytest.raises(ModelUnavailable, match=r"lacks 1_Pooling/config\.json"):
        load_embedder(str(model_folder))


def test_a_cache_that_cannot_be_written_is_explained(model, assets):
    assets.write_text("a file where the folder should be")
    with pytest.raises(ModelUnavailable, match="Set HF_HOME to a writable folder"):
        load_embedder(DEFAULT_MODEL)
