"""GET /health."""

from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse

from mimir.contract.errors import Unavailable
from mimir.server.http.threads import in_thread
from mimir.server.services import Services


async def health(request: Request) -> JSONResponse:
    """Report the server's state. It is 503 only if the database cannot be used, since search works with no model."""
    try:
        return JSONResponse(await in_thread(_report, request.app.state.services))
    except Unavailable as error:
        return JSONResponse({"status": "degraded", "reason": str(error), "pending_embeddings": None}, 503)


def _report(services: Services) -> dict[str, Any]:
    services.database.ping()
    components = services.memory.components
    report: dict[str, Any] = {"status": "ok", "pending_embeddings": components.backlog.pending()}
    if components.model.problem:
        report |= {"status": "degraded", "reason": f"Search is by keyword only: {components.model.problem}"}
    return report
