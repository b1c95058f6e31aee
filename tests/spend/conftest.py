from functools import partial

import pytest

from mimir.access.caller import CONSOLE
from mimir.pricing import Usage
from mimir.server.services import Services
from mimir.server.settings import Settings
from mimir.signals import Completion
from mimir.spend.calls import Demand, State
from mimir.storage import clock
from tests.gateway.routed import MODELS, descriptor, routing_file
from tests.spend.direct import ROUTING, Developer
from tests.support.harness import unique

MID_MARCH = 1_805_112_000 * clock.SECOND  # 2027-03-15 12:00 UTC


class Clock:
    def __init__(self):
        self.time = MID_MARCH

    def __call__(self):
        self.time += 1
        return self.time

    def advance(self, seconds=0, days=0):
        self.time += seconds * clock.SECOND + days * clock.DAY


class Spender:
    """A key that spends through the service, with no HTTP."""

    def __init__(self, services, budget, per=None):
        self.spend, self.name = services.spend, unique("key")
        self.secret = services.keys.create(CONSOLE, "admin", name=self.name)
        self.caller = services.keys.authenticate(f"Bearer {self.secret}")
        self.spend.budgets.set(CONSOLE, self.name, budget, per)

    def route(self, *entries, **fields):
        return self.spend.grants.route(self.caller, self.secret, descriptor(*entries or ["gpt"], **fields))

    def reserve(self, grant, output_tokens=100):
        price = self.spend.config.router.pricing.price(MODELS["gpt"])
        demand = Demand(price=price, input_tokens=100, output_tokens=output_tokens)
        return self.spend.ledger.reserve(self.spend.grants.ticket(grant.key, live=False), demand).result()

    def settle(self, reservation, state=State.NO_USAGE, output_tokens=None, lane_status=None, bodies=None):
        usage = None if output_tokens is None else Usage(100, output_tokens)
        completion = lane_status and Completion("gpt", status=lane_status)
        self.spend.ledger.settle(reservation.settlement(state, usage, 200, completion, bodies)).result()

    def standing(self):
        budget = self.spend.budgets.get(CONSOLE, self.name)
        return budget.spent_microdollars, budget.held_microdollars, budget.left_microdollars


@pytest.fixture
def now(monkeypatch):
    monkeypatch.setattr(clock, "now", Clock())
    return clock.now


@pytest.fixture
def services(tmp_path, database_url, now):
    config = routing_file(tmp_path, "http://127.0.0.1:9", health_threshold=3)  # nothing here calls a lane
    with Services(Settings(data_dir=str(tmp_path), database_url=database_url, config=config)) as opened:
        yield opened


@pytest.fixture
def spender(services):
    return lambda budget=1_000_000, per=None: Spender(services, budget, per)


@pytest.fixture
def team_services(tmp_path, database_url, now):
    (tmp_path / "mimir.toml").write_text(ROUTING)
    settings = Settings(data_dir=str(tmp_path), database_url=database_url, config=str(tmp_path / "mimir.toml"))
    with Services(settings) as opened:
        yield opened


@pytest.fixture
def developer(team_services):
    return partial(Developer, team_services)
