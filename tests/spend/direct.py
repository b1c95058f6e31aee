"""A routing file of real models, and a person who calls them through the service, with no HTTP."""
# ruff: noqa: E501  (an inline table of TOML is one line)

from mimir.access.caller import CONSOLE
from mimir.pricing import Usage
from mimir.signals import Completion
from mimir.spend.calls import Demand, State
from mimir.spend.reports import Filter

DOLLAR = 1_000_000
SONNET = "claude-sonnet-4-6"  # $3 in and $15 out for a million tokens
_PLAIN = ("cache_write", "cache_write_1h", "us_percent", "fast_percent")
ROUTING = """
health_threshold = 1
catalog = [
  { id = "sonnet", model = "anthropic:claude-sonnet-4-6", lane = "anthropic", runtime = "managed", quality = { review = 0.9 } },
  { id = "spare", model = "anthropic:claude-sonnet-4-6", lane = "spare", runtime = "managed", priority = 200 },
  { id = "haiku", model = "anthropic:claude-haiku-4-5", lane = "cheap", runtime = "managed", quality = { review = 0.6 } },
  { id = "opus", model = "anthropic:claude-opus-4-6", lane = "anthropic", runtime = "managed" },
  { id = "mini", model = "openai:gpt-4o-mini", lane = "openai", runtime = "managed" },
  { id = "prod", model = "azure:prod", priced_as = "azure:gpt-4o", aliases = ["gpt-4o"], lane = "openai", runtime = "managed" },
  { id = "next", model = "openai:gpt-4o-maxi", lane = "openai", runtime = "managed" },
  { id = "qwen", model = "ollama:qwen3:8b", lane = "openai", runtime = "local" },
]
[policy]
allowed_models = [
  "anthropic:claude-sonnet-4-6", "anthropic:claude-haiku-4-5", "openai:gpt-4o-mini", "azure:prod",
  "openai:gpt-4o-maxi", "ollama:qwen3:8b",
]
[lanes]
anthropic = { base_url = "http://127.0.0.1:9", format = "anthropic" }
spare = { base_url = "http://127.0.0.1:9", format = "anthropic" }
cheap = { base_url = "http://127.0.0.1:9", format = "anthropic" }
openai = { base_url = "http://127.0.0.1:9/v1", format = "openai" }
[gateway.task_classes.hard]
capabilities = ["reasoning"]
exclude = ["haiku"]
"""


class Developer:
    """One key of a user, who is added if they are new."""

    def __init__(self, services, user="alice", key="laptop"):
        if user not in [each.name for each in services.users.all(CONSOLE)]:
            services.users.add(CONSOLE, user)
        self.spend, self.user, self.name = services.spend, user, f"{user}/{key}"
        self.secret = services.keys.create(CONSOLE, user, name=key)
        self.caller = services.keys.authenticate(f"Bearer {self.secret}")
        self.payer = self.spend.direct.payer(self.secret)

    def budget(self, usd, per=None, holder="key"):
        name = self.name if holder == "key" else self.user
        self.spend.budgets.set(CONSOLE, name, round(usd * DOLLAR), per, holder)
        return self

    def standing(self, holder="key"):
        return self.spend.budgets.get(CONSOLE, self.name if holder == "key" else self.user, holder)

    def route(self, name=SONNET, format="anthropic", **options):
        return self.spend.direct.route(self.payer, name, format, **options)

    def request(self, route=None, attempt=0, **bounds):
        route = route or self.route()
        target = route.targets[attempt]
        bounds = {"input_tokens": 1000, "output_tokens": 1000, "without": _PLAIN} | bounds
        return route.ticket(target), Demand(price=target.price, **bounds)

    def reserve(self, route=None, attempt=0, ledger=None, **bounds):
        return (ledger or self.spend.ledger).reserve(*self.request(route, attempt, **bounds)).result()

    def settle(self, reservation, usage=None, state=State.SETTLED, lane_status=200, retry_after=None, **how):
        lane = self.spend.config.router.catalog[reservation.ticket.entry_id].lane
        completion = Completion(lane, status=lane_status, retry_after=retry_after)
        settlement = reservation.settlement(state, usage, lane_status, completion, **how)
        self.spend.ledger.settle(settlement).result()
        return settlement

    def pay(self, usd, **options):
        """Makes one call that costs this much."""
        tokens = round(usd * DOLLAR / 3)
        self.settle(self.reserve(self.route(**options), input_tokens=tokens, output_tokens=1), Usage(tokens, 0))

    def calls(self, **filters):
        return list(self.spend.reports.calls(CONSOLE, Filter(user=self.user, **filters)))

    def refusals(self):
        return self.spend.reports.refusals(self.caller, Filter(), 100)
