"""mimir gateway init."""

import re

import pytest
from click.testing import CliRunner

from mimir.cli import main
from mimir.spend.config import RoutingConfig
from mimir.spend.offers import Offers
from mimir.spend.starter import PROVIDERS

UNSET = dict.fromkeys(name for each in PROVIDERS for name in (*each.key_variables, each.url_variable) if name)


@pytest.fixture
def init(tmp_path):
    return lambda *more, **env: CliRunner().invoke(
        main, ["gateway", "init", str(tmp_path / "mimir.toml"), *more], env=UNSET | env
    )


def test_each_key_gives_a_lane_whose_models_are_priced(init, tmp_path):
    assert init(**{each.key_variables[-1]: "secret-key" for each in PROVIDERS}).exit_code == 0
    assert "secret-key" not in (tmp_path / "mimir.toml").read_text()
    config = RoutingConfig.load(str(tmp_path / "mimir.toml"))
    offers = Offers(config)
    assert {entry.lane for entry in config.router.catalog} == {each.name for each in PROVIDERS}
    assert len(offers.targets) == len(config.router.catalog)
    for name, format, lanes in [
        ("claude-opus-5-5[1m]", "anthropic", ["anthropic"]),
        ("claude-haiku-4-5-20251001", "anthropic", ["anthropic"]),
        ("gpt-5.4", "openai", ["openai", "openrouter"]),
        ("anthropic/claude-sonnet-4.6", "openai", ["openrouter"]),
        ("gemini-2.5-pro", "gemini", ["gemini"]),
    ]:
        assert [target.entry.lane for target in offers.serving(name, format)] == lanes
    assert "openai/gpt-4" in config.options.task_classes["auto"].exclude


def test_a_key_goes_to_the_address_that_is_set_beside_it(init, tmp_path):
    assert init(OPENAI_API_KEY="k", OPENAI_BASE_URL="http://127.0.0.1:9/v1", ANTHROPIC_API_KEY="mimir_x").exit_code == 0
    lanes = RoutingConfig.load(str(tmp_path / "mimir.toml")).lanes
    assert {name: lane.base_url for name, lane in lanes.items()} == {"openai": "http://127.0.0.1:9/v1"}


def test_nothing_is_written_or_replaced_by_mistake(init, tmp_path):
    assert "Set one of ANTHROPIC_API_KEY" in init().output
    assert "lanes.openai.base_url" in init(OPENAI_API_KEY="k", OPENAI_BASE_URL="http://me:pw@127.0.0.1:9").output
    assert not (tmp_path / "mimir.toml").exists()
    (tmp_path / "mimir.toml").write_text("mine")
    assert "--force" in init(GROQ_API_KEY="k").output
    assert (tmp_path / "mimir.toml").read_text() == "mine"
    assert "groq:" in init("--force", GROQ_API_KEY="k").output


def test_a_default_model_with_no_price_is_drafted_and_not_guessed(init, tmp_path):
    file, model = tmp_path / "mimir.toml", "anthropic:claude-opus-5-6"
    assert f"Claude Code asks for {model}" in init(ANTHROPIC_API_KEY="k").output
    assert RoutingConfig.load(str(file)).router.pricing.price(model) is None
    file.write_text(re.sub(r"(?m)^# (?=\[\[|\w+ = )", "", file.read_text()))
    (target,) = Offers(RoutingConfig.load(str(file))).serving("claude-opus-5-6[1m]", "anthropic")
    assert target.entry.priced_as == "anthropic:claude-opus-5-5"
