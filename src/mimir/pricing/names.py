"""The spellings of a model's name that mean the same model."""

import re

# What other libraries and agents call the price table's providers.
PROVIDERS = {
    **dict.fromkeys(["google", "google-gla", "google_genai", "google-ai"], "gemini"),
    **dict.fromkeys(["vertex", "vertexai", "google-vertex", "google_vertexai"], "vertex_ai"),
    **dict.fromkeys(["aws", "amazon-bedrock", "bedrock_converse"], "bedrock"),
    **dict.fromkeys(["azure_openai", "azure-openai"], "azure"),
    **dict.fromkeys(["openai-chat", "openai-responses"], "openai"),
    **dict.fromkeys(["together", "togetherai"], "together_ai"),
    **dict.fromkeys(["fireworks", "fireworks-ai"], "fireworks_ai"),
    "x-ai": "xai",
    "mistralai": "mistral",
    "moonshotai": "moonshot",
}
_WINDOW = re.compile(r"\[1m\]$", re.IGNORECASE)  # Claude Code's way to ask for the long context window
_FINE_TUNE = re.compile(r"(ft:[^:]+):.*")
_RESPELLINGS = (
    (re.compile(r"(?<=\d)\.(?=\d)|@(?=\d{8}$)"), "-"),  # claude-sonnet-4.5, and Vertex's dates
    (re.compile(r"^(publishers/[\w-]+/)?models/"), ""),  # Google's resource names
    (re.compile(r"^(converse|invoke)/|-v1:0$"), ""),  # Bedrock's routes, and its first version
    (re.compile(r"(anthropic\..*)-v1$"), r"\1"),
)


def without_window(name: str) -> str:
    return _WINDOW.sub("", name)


def spelling(name: str) -> str:
    """One form for all the ways to write a model's id. Dates stay, since snapshots can differ in price."""
    name = without_window(name.strip()).lower()
    for pattern, replacement in _RESPELLINGS:
        name = pattern.sub(replacement, name)
    return name


def split(model: str) -> tuple[str | None, str]:
    """Splits `provider:id` or `provider/id`, and reduces a fine-tune's id to that of its base, which has the price."""
    provider, model_id = None, model.strip()
    if not model_id.startswith(("ft:", "models/", "publishers/")) and (
        found := re.fullmatch(r"([\w-]+)[:/](\D.*)", model_id)
    ):
        provider, model_id = PROVIDERS.get(found[1].lower(), found[1].lower()), found[2]
    tuned = _FINE_TUNE.fullmatch(model_id)
    return provider, tuned[1] if tuned else model_id


def identity(model: str) -> tuple[str | None, str]:
    """What all the spellings of one provider's model share. Each fine-tune has its own."""
    provider, model_id = split(model)
    return provider, model if model_id.startswith("ft:") else spelling(model_id)
