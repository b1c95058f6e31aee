from pathlib import Path

import pytest

from mimir.errors import InvalidConfig
from mimir.spend.config import RoutingConfig
from mimir.spend.offers import Offers

ENTRY = '[[catalog]]\nid = "a"\nmodel = "openai:gpt-4o"\nlane = "main"\nruntime = "managed"\n'
LANE = '[lanes.main]\nformat = "openai"\nbase_url = "http://127.0.0.1:9/v1/"\n'


def load(folder, text, encoding="utf-8"):
    (folder / "mimir.toml").write_text(text, encoding)
    return RoutingConfig.load(str(folder / "mimir.toml"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    config = load(tmp_path, (ENTRY + LANE).replace("\n", "\r\n"), encoding)
    assert (config.lanes["main"].base_url, config.options.capture) == ("http://127.0.0.1:9/v1", False)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "lanes.main: is missing"),
        (LANE + 'api_key = "x"', "lanes.main.api_key: unknown key; did you mean 'api_key_env'"),
        (LANE.replace('"openai"', '"cohere"'), "lanes.main.format"),
        (LANE.replace('"openai"', '"anthropic"'), "lanes.main.base_url: must not end in /v1"),
        (LANE.replace("http://", ""), "lanes.main.base_url"),
        (LANE.replace("http://", "http://me:pw@"), "lanes.main.base_url"),
        (LANE.replace(":9", ":port"), "lanes.main.base_url"),
        (LANE + "[gateway.task_classes.hard]\nquality = 1", "gateway.task_classes.*quality"),
        (LANE + "[gateway]\ngrant_seconds = 0", "gateway.grant_seconds"),
    ],
)
def test_a_fault_names_its_field(tmp_path, text, problem):
    with pytest.raises(InvalidConfig, match=problem):
        load(tmp_path, ENTRY + text)


def test_a_key_pasted_in_place_of_its_variable_is_not_shown(tmp_path):
    with pytest.raises(InvalidConfig) as caught:
        load(tmp_path, ENTRY + LANE + 'api_key_env = "sk-abc123"').provider_key("main")
    assert "abc123" not in str(caught.value)


def test_the_example_prices_every_entry():
    config = RoutingConfig.load(str(Path(__file__).parents[2] / "examples/gateway.toml"))
    assert [config.price(entry).free for entry in config.router.catalog] == [True, False, False]


def test_a_task_class_cannot_hide_a_model(tmp_path):
    with pytest.raises(InvalidConfig, match=r"gateway\.task_classes\.a: is also the name of a model"):
        Offers(load(tmp_path, ENTRY + LANE + "[gateway.task_classes.a]"))
