"""Writes a first routing file, with a lane for each provider whose key is in the environment."""

import json
import re
import textwrap
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from mimir.pricing import Pricing
from mimir.pricing.table import Row, bundled


class Provider(NamedTuple):
    name: str  # as the price table has it
    format: str
    base_url: str
    key_variables: tuple[str, ...]
    url_variable: str | None = None  # that its SDK reads: a key that is set beside it belongs to that address


PROVIDERS = (
    Provider("anthropic", "anthropic", "https://api.anthropic.com", ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL"),
    Provider("openai", "openai", "https://api.openai.com/v1", ("OPENAI_API_KEY",), "OPENAI_BASE_URL"),
    Provider(
        "gemini",
        "gemini",
        "https://generativelanguage.googleapis.com",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "GOOGLE_GEMINI_BASE_URL",
    ),
    Provider("deepseek", "openai", "https://api.deepseek.com/v1", ("DEEPSEEK_API_KEY",)),
    Provider("groq", "openai", "https://api.groq.com/openai/v1", ("GROQ_API_KEY",)),
    Provider("mistral", "openai", "https://api.mistral.ai/v1", ("MISTRAL_API_KEY",)),
    Provider("xai", "openai", "https://api.x.ai/v1", ("XAI_API_KEY",)),
    Provider("openrouter", "openai", "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
)
_RESOLD = {"anthropic": "anthropic", "openai": "openai", "gemini": "google"}  # to OpenRouter's name for the maker
_NOT_FOR_AGENTS = re.compile(r"^ft:|audio|realtime|tts|live|robotics|deep-research|computer-use")
_DATED = re.compile(r"\d{4}-?\d\d-?\d\d$|latest$")
# Agents' default models that came out after the price table, each with its forerunner.
_NEWER_DEFAULTS = {"anthropic:claude-opus-5-6": ("Claude Code", "anthropic:claude-opus-5-5")}
_HEADER = """\
# Mimir's routing file. Serve it with MIMIR_CONFIG set to its path, and with the variables named below set too.
# Rates and capabilities come from the price table. Delete the models that you do not want to offer.
"""


class Starter(NamedTuple):
    text: str
    model_counts: dict[str, int]  # by lane
    notes: list[str]  # what the admin has to decide


def starter(environment: Mapping[str, str]) -> Starter:
    """Builds the file's text, which names the keys' variables and never holds a key."""
    lanes, entries, retired, counts = [], [], [], {}
    today = f"{datetime.now(UTC):%Y-%m-%d}"
    for provider in PROVIDERS:
        # Where an agent is connected to a gateway already, these variables hold a key of Mimir's own.
        keys = {name: environment.get(name, "").strip() for name in provider.key_variables}
        variable = next((name for name, key in keys.items() if key and not key.startswith("mimir_")), None)
        if variable is None:
            continue
        url = environment.get(provider.url_variable or "", "").strip() or provider.base_url
        lanes.append(_table(f"[lanes.{provider.name}]", base_url=url, format=provider.format, api_key_env=variable))
        models = dict(_models(provider.name))
        counts[provider.name] = len(models)
        for model, row in sorted(models.items()):
            entry_id = model.replace(":", "/", 1)
            as_fallback = {"priority": 200} if provider.name == "openrouter" else {}
            fields = {"id": entry_id, "model": model, "lane": provider.name, "runtime": "managed", **as_fallback}
            entries.append(_table("[[catalog]]", **fields))
            if str(row.get("deprecation_date", "9999")) <= today:
                retired.append(entry_id)
    listed = "".join(f"  {json.dumps(entry_id)},\n" for entry_id in retired)
    auto = (
        '# A client that asks for the model "auto" gets the cheapest that fits, but none that is retired.\n'
        f"[gateway.task_classes.auto]\nexclude = [\n{listed}]\n"
    )
    drafts = dict(_drafts(counts))
    return Starter("\n".join([_HEADER, *lanes, *drafts.values(), auto, *entries]), counts, list(drafts))


def _drafts(lanes: Collection[str]) -> Iterator[tuple[str, str]]:
    """A note and a commented-out entry for each default model that has no price, since none is ever guessed."""
    for model, (agent, forerunner) in _NEWER_DEFAULTS.items():
        lane = model.partition(":")[0]
        if lane in lanes and not Pricing().price(model):
            note = f"{agent} asks for {model} by default, which the price table lacks."
            advice = "Check its price. If it is that of priced_as, uncomment this; if not, add a [pricing] table too."
            fields = {"id": model.replace(":", "/", 1), "model": model, "lane": lane, "runtime": "managed"}
            entry = _table("[[catalog]]", **fields, priced_as=forerunner)
            yield note, textwrap.indent(f"{note}\n{advice}\n{entry}", "# ")


def _models(provider: str) -> Iterator[tuple[str, Row]]:
    """The provider's priced models that can call tools."""
    rows = bundled().models(provider)
    for maker, prefix in _RESOLD.items() if provider == "openrouter" else ():
        for model, row in bundled().models(maker).items():
            if not _DATED.search(model_id := model.partition(":")[2]):
                dotted = re.sub(r"(?<=\d)-(?=\d$)", ".", model_id)
                rows[f"openrouter:{prefix}/{dotted}"] = row
    pricing = Pricing()
    for model, row in rows.items():
        is_for_agents = "tools" in pricing.capabilities(model) and not _NOT_FOR_AGENTS.search(model.partition(":")[2])
        if is_for_agents and pricing.price(model):
            yield model, row


def _table(heading: str, **fields: object) -> str:
    return "".join([f"{heading}\n", *(f"{name} = {json.dumps(value)}\n" for name, value in fields.items())])
