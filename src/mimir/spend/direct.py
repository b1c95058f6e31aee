"""Direct calls: a Mimir key names a model or a task class, and gets the catalog entries to try."""

import hashlib
import os
from collections.abc import Collection
from functools import lru_cache

import msgspec
from msgspec import Struct
from sqlalchemy import bindparam, select

from mimir.access.keys import Keys
from mimir.access.tokens import token_hash
from mimir.contract.errors import Forbidden, InvalidParams, ServiceError
from mimir.routing.catalog import Catalog
from mimir.routing.descriptor import Descriptor
from mimir.routing.oracle import Decision, Outcome, decide
from mimir.routing.record import DecisionRecord
from mimir.routing.snapshot import Snapshot
from mimir.spend.calls import Payer, Plan, State, Ticket
from mimir.spend.config import RoutingConfig, Target, TaskClass
from mimir.spend.ledger import Ledger
from mimir.spend.money import MOST
from mimir.spend.offers import Offers
from mimir.spend.refusals import repo_label
from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.tables.spend import ledger

ANY_LATENCY = 10**9
_MOST_TARGETS = 4  # an outage of everything should not be tried on a whole catalog
_LAST_ENTRY = (
    select(ledger.c.entry_id)
    .where(ledger.c.conversation == bindparam("conversation"))
    .where(ledger.c.state.not_in([State.ERROR.value, State.UNREACHABLE.value]))
    .order_by(ledger.c.id.desc())
    .limit(1)
)


class Route(Struct, frozen=True):
    """One direct call's decision. Try `targets` in order, with a reservation for each attempt."""

    payer: Payer
    decision_id: str
    plan: Plan
    targets: tuple[Target, ...]
    repo: str | None
    conversation: str | None

    def ticket(self, target: Target) -> Ticket:
        return Ticket(
            payer=self.payer,
            decision_id=self.decision_id,
            entry_id=target.entry.id,
            model=target.entry.model,
            repo=self.repo,
            conversation=self.conversation,
            plan=self.plan,
        )


class DirectCalls:
    def __init__(self, database: Database, keys: Keys, config: RoutingConfig, ledger: Ledger) -> None:
        self._database = database
        self._keys = keys
        self._router = config.router
        self._ledger = ledger
        self._offers = Offers(config)
        self._plan = lru_cache(1000)(self._make_plan)
        self.models = self._offers.names

    def payer(self, secret: str, address: str | None = None) -> Payer:
        """Authenticates a key. The answer may be cached, since each reservation checks again that the key is live."""
        caller = self._keys.authenticate(f"Bearer {secret}", address)
        if caller.credential_id is None or caller.read_only:
            raise Forbidden("This key is read-only, so it cannot spend. Call with another.")
        return Payer(caller.credential_id, caller.user_id, token_hash(secret))

    def is_task_class(self, name: str) -> bool:
        return name in self._offers.task_classes

    def route(
        self,
        payer: Payer,
        name: str,
        format: str,
        *,
        repo: str | None = None,
        needs: Collection[str] = (),
        input_tokens: int = 0,
        conversation: str | None = None,
    ) -> Route:
        """Decides where a call goes, or records and raises its refusal.

        Only a task class goes by the last three arguments, and only it reads the database.
        """
        if not self.is_task_class(name):
            needs, input_tokens, conversation = (), 0, None
        size = self._offers.size_class(input_tokens)
        try:
            plan = self._plan(name, format, frozenset(needs), size, self._ledger.degraded_lanes())
        except ServiceError as error:
            self._ledger.note_refusal(payer.key_id, error, name, repo)
            raise
        targets = [self._offers.targets[entry_id] for entry_id in plan.entry_ids]
        if conversation:
            conversation = _digest(ascii((payer.user_id, name, conversation)))
            self._put_last_model_first(targets, conversation)
        decision_id = f"rd_{clock.now():014x}{os.urandom(6).hex()}"
        return Route(payer, decision_id, plan, tuple(targets[:_MOST_TARGETS]), repo_label(repo), conversation)

    def _put_last_model_first(self, targets: list[Target], conversation: str) -> None:
        """Keeps a conversation where its prompt is cached, for as long as that entry fits and its lane is well."""
        with self._database.read() as connection:
            last = self._offers.targets.get(connection.scalar(_LAST_ENTRY, {"conversation": conversation}) or "")
        if last:
            avoid = self._ledger.degraded_lanes()
            targets.sort(key=lambda t: (t.entry.lane in avoid, t is not last, t.entry.model != last.entry.model))

    def _make_plan(self, name: str, format: str, needs: frozenset[str], size: int, degraded: frozenset[str]) -> Plan:
        catalog = Catalog(target.entry for target in self._offers.serving(name, format))
        task = self._offers.task_classes.get(name, TaskClass())
        descriptor = Descriptor.parse(
            msgspec.structs.asdict(task)
            | {
                "task_class": name,
                "budget_ceiling_microdollars": MOST,  # the reservation holds the call to its budgets
                "latency_tolerance_ms": task.latency_tolerance_ms or ANY_LATENCY,
                "capabilities": sorted({*task.capabilities, *needs}),
                "expected_tokens": {"in": size, "out": min(size // 3, 1000)} if size else None,
            }
        )

        def decide_without(lanes: Collection[str]) -> Outcome:
            snapshot = Snapshot.assemble(pricing=self._router.pricing, health=dict.fromkeys(lanes, "degraded"))
            return decide(descriptor, catalog, self._router.policy, snapshot)

        outcome, if_all_well = decide_without(degraded), decide_without(())
        if not isinstance(if_all_well, Decision):
            reasons = (
                f"{each.id}: {each.reason.code} {each.reason.detail}" for each in outcome.candidates if each.reason
            )
            raise InvalidParams(f"No model fits this call to the task class {name} ({'; '.join(reasons)[:500]}).")
        if not isinstance(outcome, Decision):  # a lane that may be down is still better than a sure failure
            outcome = if_all_well
        order = dict.fromkeys(entry.id for each in (outcome, if_all_well) for entry in (each.entry, *each.ranked))
        record = DecisionRecord(outcome, decision_id="").to_event()
        record["snapshot"]["snapshot_at"] = None  # each decision has its own time
        text = msgspec.json.encode(record).decode()
        return Plan(_digest(text), record["descriptor"]["task_class"], tuple(order), text)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
