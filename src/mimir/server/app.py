"""The ASGI application."""

from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from datetime import timedelta

from starlette.applications import Starlette
from starlette.routing import BaseRoute, Route

from mimir.access.sso.rechecks import Rechecks
from mimir.server.gateway.endpoints import open_gateway
from mimir.server.health import health
from mimir.server.http.threads import in_thread
from mimir.server.logs import log_call
from mimir.server.mcp.http import McpEndpoint
from mimir.server.metrics import Metrics
from mimir.server.oauth import oauth_routes
from mimir.server.services import Services
from mimir.server.web.routes import web_routes

_MODEL_WAIT_SECONDS = 30


def create_app() -> Starlette:
    services = Services()
    gateway = open_gateway(services)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        with services, _rechecks(services):
            services.memory.workers.start()
            # A slow first download goes on in the background, while keyword search serves.
            await in_thread(services.memory.components.model.settled.wait, _MODEL_WAIT_SECONDS)
            async with gateway:
                yield

    mcp = McpEndpoint(services)
    routes: list[BaseRoute] = [Route("/mcp", mcp), Route("/mcp/", mcp), Route("/health", health)]
    metrics = Metrics(services)
    services.audit.observers += [metrics.observe, log_call]
    routes.append(Route("/metrics", metrics.endpoint))
    routes += gateway.routes
    routes += oauth_routes(services)
    routes += web_routes(services)
    app = Starlette(routes=routes, lifespan=lifespan)
    app.router.redirect_slashes = False  # behind a TLS proxy a redirect loses the scheme and the key
    app.state.services = services
    return app


def _rechecks(services: Services) -> AbstractContextManager[object]:
    settings = services.settings
    period, grace = timedelta(minutes=settings.oidc_recheck_minutes), timedelta(hours=settings.oidc_grace_hours)
    return Rechecks(services.sso, period, grace) if services.sso else nullcontext()
