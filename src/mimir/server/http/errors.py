"""The HTTP status and headers of each service error, for every edge."""

from mimir.contract.errors import RateLimited, ServiceError

# SDKs repeat a request after a 429 or a 5xx, so only the errors that waiting can cure have one.
_STATUSES = {
    "unauthorized": 401,
    "budget_exceeded": 402,
    "budget_reserved": 402,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "too_large": 413,
    "invalid_descriptor": 422,
    "rate_limited": 429,
    "internal": 500,
    "unavailable": 503,
}


def http_status(error: ServiceError) -> int:
    """Return the error's status. Any code that is not listed means bad input, which is 400."""
    return _STATUSES.get(error.code, 400)


def http_headers(error: ServiceError) -> dict[str, str]:
    """Return the headers that tell a client when to try again, or how to authenticate."""
    if isinstance(error, RateLimited):
        return {"retry-after": str(error.retry_after)}
    return {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}.get(http_status(error), {})
