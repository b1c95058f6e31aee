"""GET /metrics, for Prometheus. Labels name tools and outcomes, never a user or a project."""

import os
from collections.abc import Iterator

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.requests import Request
from starlette.responses import Response

from mimir.access.audit import Row
from mimir.access.caller import CONSOLE
from mimir.contract.errors import ServiceError, Unavailable
from mimir.server.http.errors import http_headers, http_status
from mimir.server.http.threads import in_thread
from mimir.server.services import Services

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    """Counts calls. Several workers count in files under PROMETHEUS_MULTIPROC_DIR, so any can answer for all."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._registry = CollectorRegistry()
        is_shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        own = None if is_shared else self._registry
        if is_shared:
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        self._calls = Counter("mimir_calls", "Calls and refusals.", ["tool", "outcome"], registry=own)
        self._seconds = Histogram("mimir_call_seconds", "Time in a call.", ["tool"], buckets=_SECONDS, registry=own)
        self._workers, self._indexes, self._index_bytes = (
            Gauge(name, meaning, registry=own, multiprocess_mode="livesum")
            for name, meaning in (
                ("mimir_workers", "Processes that serve."),
                ("mimir_indexes", "Search indexes in memory."),
                ("mimir_index_bytes", "Estimated size of the search indexes."),
            )
        )
        self._workers.set(1)
        self._registry.register(self)

    def observe(self, row: Row) -> None:
        self._calls.labels(row["tool"], row["outcome"]).inc()
        if row["outcome"] == "ok":
            self._seconds.labels(row["tool"]).observe(row["duration_us"] / 1e6)
        indexes = self._services.memory.components.indexes
        self._indexes.set(len(indexes))
        self._index_bytes.set(indexes.size_bytes)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Yield the gauges that are read at each scrape."""
        components = self._services.memory.components
        yield GaugeMetricFamily("mimir_pending_embeddings", "Passages without a vector.", components.backlog.pending())
        yield GaugeMetricFamily("mimir_failed_embeddings", "Passages set aside.", components.backlog.set_aside())
        yield GaugeMetricFamily(
            "mimir_model_loaded", "0 when search is by keyword only.", bool(components.model.loaded)
        )
        if self._services.settings.config:
            spend = self._services.spend
            running_out = sum(budget.is_running_out for budget in spend.budgets.all(CONSOLE))
            yield GaugeMetricFamily("mimir_budgets_running_out", "Budgets that are 80% spent or more.", running_out)
            yield GaugeMetricFamily("mimir_degraded_lanes", "Lanes in a cooldown.", len(spend.grants.health().states()))

    async def endpoint(self, request: Request) -> Response:
        address = request.client.host if request.client else None
        return await in_thread(self._scrape, request.headers.get("authorization"), address)

    def _scrape(self, authorization: str | None, address: str | None) -> Response:
        caller = None
        try:
            caller = self._services.keys.authenticate(authorization, address)
            caller.require_admin()
            return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)
        except ServiceError as error:
            if not isinstance(error, Unavailable):
                self._services.audit.refusal(error, "metrics", caller, address)
            return Response(f"{error}\n", http_status(error), http_headers(error), "text/plain")
