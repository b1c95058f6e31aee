import json
import pickle
import random
import re

import pytest

from mimir import DecisionRecord, InvalidConfig, PriceTableError, Pricing, Router, UnpricedModel, Usage
from mimir.pricing.refresh import refresh
from mimir.pricing.table import bundled

CALL = {"input_tokens": 1000, "output_tokens": 100}
ASKED = {"task_class": "chat", "budget_ceiling_microdollars": 10**6, "latency_tolerance_ms": 1000}


def entry(model, **fields):
    return {"id": model, "model": model, "lane": "main", "runtime": "managed"} | fields


@pytest.mark.parametrize(
    ("name", "cost"),
    [
        ("openai/gpt-4o-mini", 210),
        ("OpenAI:GPT-4o-mini", 210),
        ("claude-sonnet-4.5", 4500),
        ("anthropic/claude-sonnet-4.5", 4500),
        ("anthropic:claude-opus-5-5[1m]", 6000),
        ("google:gemini-2.5-pro", 2250),
        ("gemini:models/gemini-2.5-pro", 2250),
        ("models/gemini-2.5-pro", 2250),
        ("bedrock:global.anthropic.claude-sonnet-4-6-v1:0", 4500),
        ("bedrock:anthropic.claude-sonnet-4-5-20250929", 4500),
        ("bedrock/converse/global.anthropic.claude-sonnet-4-6", 4500),
        ("vertex_ai:publishers/google/models/gemini-2.5-pro", 2250),
        ("ollama/qwen3:8b", 0),
        ("ollama:7b-tuned", 0),
        ("vertex:claude-sonnet-4-5-20250929", 4500),
        ("openai:ft:gpt-4o-mini-2024-07-18:acme::abc123", 420),
        ("ft:gpt-4o-mini-2024-07-18:acme:support:abc123:ckpt-step-9", 420),
        ("openrouter:anthropic/claude-sonnet-4.5", 4500),
        ("openrouter/google/gemini-2.5-pro", 2250),
        ("openrouter:qwen/qwen3-coder:free", 0),
        ("openrouter:openai/gpt-oss-120b", None),  # its hosts differ in price
        ("openrouter:openai/gpt-4o:online", None),
        ("openai:gpt-4o-2031-01-01", None),
        ("openai:gpt-4o-minii", None),
        ("openai:ft:gpt-4o-maxi:acme::abc123", None),
        ("acme/gpt-4o", None),
        ("anthropic:gpt-4o", None),
        ("", None),
    ],
)
def test_a_name_has_its_models_price_or_none(name, cost):
    assert Pricing().quote(name, CALL).cost_microdollars == cost


def test_a_respelled_name_never_gets_another_models_price():
    pricing, priced = Pricing(), 0
    for model in random.Random(7).sample(sorted(bundled().models()), 400):
        price = pricing.price(model)
        for name in (model.replace(":", "/", 1), f"{model}[1m]", model.upper()):
            if price and (other := pricing.price(name)):
                assert other.rates == price.rates, name
                priced += 1
    assert priced > 900


def test_spellings_that_differ_in_price_are_not_chosen_between(tmp_path):
    rows = {
        name: {"input_cost_per_token": rate, "output_cost_per_token": rate}
        for name, rate in {"acme/m-1.5": 1e-6, "acme/m-1-5": 2e-6}.items()
    }
    (tmp_path / "prices.json").write_text(json.dumps(rows))
    pricing = Pricing(db_path=tmp_path / "prices.json")
    assert [pricing.quote(name, CALL).cost_microdollars for name in ("acme:m-1.5", "acme:M-1.5")] == [1100, None]


def test_configured_rates_hold_for_every_spelling():
    pricing = Pricing({"anthropic:claude-sonnet-4-5": {"input": 10**6, "output": 10**6}})
    for name in ("anthropic/claude-sonnet-4.5", "anthropic:claude-sonnet-4-5[1m]", "claude-sonnet-4.5"):
        assert pricing.cost_microdollars(name, CALL) == 1100
    assert pricing.cost_microdollars("vertex_ai:claude-sonnet-4-5", CALL) == 4500


@pytest.mark.parametrize(
    ("name", "near"),
    [
        ("openai:gpt4o-mini", "openai:gpt-4o-mini"),
        ("claude-sonet-4-6", "anthropic:claude-sonnet-4-6"),
        ("openrouter:deepseek/deepseek-chat", "deepseek:deepseek-chat"),
    ],
)
def test_an_unpriced_name_is_offered_near_ones(name, near):
    with pytest.raises(UnpricedModel, match=re.escape(f"did you mean {near!r}")) as caught:
        Pricing().cost_microdollars(name, CALL)
    assert pickle.loads(pickle.dumps(caught.value)).model == name


def test_an_entry_says_what_it_is_priced_as():
    router = Router([entry("azure:prod", priced_as="azure:gpt-4o")], {"azure:prod": {"output": 10**6}})
    outcome = router.decide(**ASKED, capabilities=["vision"], expected_tokens={"in": 1000, "out": 100})
    assert outcome.projected_cost == router.pricing.cost_microdollars("azure:prod", CALL) == 2600
    stored = DecisionRecord(outcome).to_event()
    assert DecisionRecord.replay(stored).to_event() == stored
    with pytest.raises(InvalidConfig, match=r"catalog\[0\].priced_as.*did you mean 'azure:gpt-4o'"):
        Router([entry("azure:prod", priced_as="azure:gpt4o")])
    with pytest.raises(InvalidConfig, match="another entry"):
        Router([entry("azure:prod", priced_as="azure:gpt-4o"), entry("azure:prod", id="b", priced_as="azure:o3")])


def test_capabilities_default_to_the_tables_and_a_list_replaces_them():
    catalog = [entry("openai:gpt-4o-mini"), entry("anthropic:claude-sonnet-4-6")]
    router = Router(catalog)
    assert router.decide(**ASKED, capabilities=["tools"]).entry.model == "openai:gpt-4o-mini"
    assert router.decide(**ASKED, capabilities=["reasoning", "long_context"]).entry.model.startswith("anthropic")
    assert Router([each.to_wire() for each in router.catalog]).decide(**ASKED, capabilities=["tools"]).ranked
    assert Router([each | {"capabilities": []} for each in catalog]).decide(
        **ASKED, capabilities=["tools"]
    ).reasons == ["capability"]


def test_openrouters_own_cost_is_believed_of_openrouter_alone():
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cache_write_tokens": 1000}}
    sonnet, hourly = "openrouter:anthropic/claude-sonnet-4.5", usage | {"cost": 0.0075}
    own_key = usage | {"cost": 0.0003, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.0075}}
    cost = Pricing().cost_microdollars
    assert [cost(sonnet, each) for each in (hourly, own_key, usage, usage | {"cost": 0})] == [7500, 7800, 5250, 5250]
    assert cost(sonnet, usage | {"cache_creation": {"ephemeral_1h_input_tokens": 1000}}) == 7500
    assert cost("openrouter:acme/unlisted", hourly) == 7500
    assert cost("anthropic:claude-sonnet-4-5", hourly) == 5250
    for odd in ({"total_cost": 1}, "1", -1, float("nan"), float("inf"), True):
        assert cost(sonnet, usage | {"cost": odd}) == 5250


@pytest.mark.parametrize(
    ("more", "cost"),
    [
        ({"cache_read_input_tokens": 50, "total_tokens": 250}, 1815),
        ({"prompt_tokens_details": {"cached_tokens": 500}, "total_tokens": 700}, 1950),
        ({"cache_read_input_tokens": 50, "total_tokens": 200}, 1665),
        ({"cached_tokens": 50, "total_tokens": 250, "completion_tokens_details": {"reasoning_tokens": 50}}, 2415),
    ],
)
def test_the_total_shows_whether_the_prompt_includes_the_cache(more, cost):
    usage = {"prompt_tokens": 100, "completion_tokens": 100} | more
    assert Pricing().cost_microdollars("anthropic:claude-sonnet-4-6", usage) == cost


@pytest.mark.parametrize(
    ("model", "fees"),
    [
        ("anthropic:claude-haiku-4-5", 30_000),
        ("openai:gpt-5.4", 30_000),
        ("gemini:gemini-3-flash-preview", 42_000),
        ("gemini:gemini-2.5-pro", 35_000),  # once for the prompt
    ],
)
def test_web_searches_are_priced(model, fees):
    assert Pricing().cost_microdollars(model, Usage(0, 0, web_search_requests=3)) == fees


@pytest.mark.parametrize("field", ["output_cost_per_token", "cache_read_input_token_cost"])
@pytest.mark.parametrize("dollars", [8, 0.05])
def test_a_refresh_refuses_prices_for_a_million_written_as_for_one(tmp_path, field, dollars):
    row = {"input_cost_per_token": 1e-6, "output_cost_per_token": 1e-6, field: dollars}
    (tmp_path / "source.json").write_text(json.dumps({"acme/m": row}))
    with pytest.raises(PriceTableError, match=f"acme/m at \\${dollars} a token"):
        refresh(str(tmp_path / "source.json"), tmp_path / "prices.json")
    assert not (tmp_path / "prices.json").exists()
