"""How a call to the memory service fails. `code` is what travels on the wire.

* ServiceError
  * Unauthorized, Forbidden
  * NotFound, Conflict
  * InvalidParams, InvalidPath, ProjectRequired
  * TooLarge, RateLimited
  * Unavailable, Internal
"""

from typing import ClassVar

from mimir.errors import MimirError


class ServiceError(MimirError):
    """The message names the cause and the remedy, and is safe to show to the caller.

    `advice` is the part that tells an agent which tool to call next. Pages show `message` without it.
    """

    code: ClassVar[str] = "internal"

    def __init__(self, message: str, *, advice: str = "") -> None:
        super().__init__(f"{message} {advice}" if advice else message)
        self.message = message
        self.advice = advice


class Unauthorized(ServiceError):
    code = "unauthorized"


class Forbidden(ServiceError):
    code = "forbidden"


class NotFound(ServiceError):
    code = "not_found"


class Conflict(ServiceError):
    code = "conflict"


class InvalidParams(ServiceError):
    code = "invalid_params"


class InvalidPath(ServiceError):
    code = "invalid_path"


class ProjectRequired(ServiceError):
    code = "project_required"


class TooLarge(ServiceError):
    code = "too_large"


class RateLimited(ServiceError):
    code = "rate_limited"

    def __init__(self, message: str, retry_after: int = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unavailable(ServiceError):
    code = "unavailable"


class Internal(ServiceError):
    code = "internal"


BY_CODE = {error.code: error for error in ServiceError.__subclasses__()}
