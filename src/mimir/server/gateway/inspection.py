"""What a format finds in one request: the things to refuse, and the facts that bound its cost."""

from collections.abc import Iterable

from mimir.server.gateway.fields import Json, objects, refuse
from mimir.server.gateway.rules import Deny, Rules, Scope, unbounded
from mimir.server.gateway.tokens import TEMPLATE_TOKENS, TOOL_PROMPT_TOKENS

_NOT_FOR_GRANTS = "a grant may not send this {}. Call with a Mimir key, which may."


class Inspection:
    """Filled in once for a request, whichever lanes it is then tried on. `is_strict` is true for a grant."""

    def __init__(self, *, is_strict: bool, max_searches: int, extra_fields: frozenset[str] = frozenset()) -> None:
        self.is_strict = is_strict
        self.max_searches = max_searches
        self._extra_fields = extra_fields
        self.objections: list[Deny] = []  # rules that the request breaks, if its model is in their scope
        self.added_tokens = TEMPLATE_TOKENS  # to the request's size in bytes
        self.image_bytes = 0  # of that size
        self.images = 0
        self.has_tools = False
        self.may_fill_window = False
        self.has_audio = False
        self.searches = 0
        self.search_limit_field: str | None = None  # of the body, if one limit covers the whole call
        self.rereads_after_search = True
        self.output_tokens: int | None = None  # the caller's own limit
        self.least_output_tokens = 1
        self.choices = 1
        self.service_tier: str | None = None
        self.is_fast = False
        self.is_in_us = False
        self.writes_cache = True
        self.hides_usage = False  # the caller did not ask for the chunk that carries it

    def apply(self, rules: Rules, fields: Json, place: str = "") -> None:
        """Hold one object of the request to its rules."""
        if not rules.denied_names.isdisjoint(fields):
            for deny in rules.denied:
                if deny.matches(fields):
                    self.deny(deny, place)
        if not self.is_strict:
            return
        if rules.types and not rules.types.fullmatch(str(fields.get("type") or "")):
            refuse(f"{place}.type", _NOT_FOR_GRANTS.format("type"))
        if rules.fields and not rules.fields.issuperset(fields):
            for name, value in fields.items():
                if name not in rules.fields and value is not None and (place or name not in self._extra_fields):
                    refuse(f"{place}.{name}", _NOT_FOR_GRANTS.format("field"))

    def deny(self, deny: Deny, place: str = "") -> None:
        field = f"{place}.{deny.field}".strip(".")
        if deny.scope is Scope.ALL:
            refuse(field, deny.problem)
        self.objections.append(deny._replace(field=field))

    def tools(self, tools: object, field: str) -> Iterable[tuple[str, Json]]:
        if tools:
            self.has_tools = True
            self.added_tokens += TOOL_PROMPT_TOKENS
        return objects(tools, field)

    def search(self, asked: int | None) -> int:
        """Allow a provider's web search, and return the most searches that the call may make."""
        allowed = min(asked or self.max_searches, self.max_searches)
        self.searches += allowed
        return allowed

    def image(self, url: object, field: str, detail: object = None) -> None:
        if isinstance(url, str) and url.startswith("data:image/"):
            self.inline_image(url)
        else:
            self.link(url, field)
            self.images += 1
        if detail == "original":
            self.media(field, 'an image with detail "original" is billed by its size')

    def inline_image(self, data: object) -> None:
        self.images += 1
        self.image_bytes += len(data) if isinstance(data, str) else 0

    def media(self, field: str, why: str, *, is_audio: bool = False) -> None:
        """Note input whose tokens its bytes do not bound, such as a PDF. Only the model's context window does."""
        self.may_fill_window = True
        self.has_audio = self.has_audio or is_audio
        deny = unbounded(field, why)
        self.deny(deny if self.is_strict else deny._replace(scope=Scope.UNKNOWN_WINDOW))

    def link(self, url: object, field: str) -> None:
        if not (isinstance(url, str) and url.startswith(("https://", "http://"))):
            refuse(field, "must be an http(s) address, or inline data of the right type.")
        problem = "a local model would fetch this from inside the server's network. Send the data inline."
        self.deny(Deny(field, problem, Scope.LOCAL))
