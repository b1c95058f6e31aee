"""Getting a key through a browser, by OAuth's device flow. The browser may be on another machine."""

import socket
import time
from contextlib import closing, suppress
from typing import Annotated

import msgspec
from msgspec import Meta

from mimir.agents.client.remote import RemoteEndpoint, Reply
from mimir.agents.errors import CheckoutError
from mimir.contract.errors import Unauthorized, Unavailable

_CLIENT = {"client_id": "mimir-cli"}
_GRANT_TYPE = "urn:ietf:params:oauth:grant-type:device_code"
_TIMEOUT_SECONDS = 15
_EXPIRED = "The code has expired. Run `mimir login` again."
_REFUSALS = {"access_denied": "The login was denied in the browser.", "expired_token": _EXPIRED}


class DeviceCode(msgspec.Struct):
    device_code: str
    user_code: Annotated[str, Meta(pattern=r"^[A-Z-]+\Z")]
    expires_in: int
    interval: Annotated[int, Meta(ge=1)] = 5


class _Answer(msgspec.Struct):
    access_token: str = ""
    error: str = ""


def request_code(url: str) -> DeviceCode | None:
    """None if the server offers no login by browser."""
    response = _post(url, "/oauth/device", device=socket.gethostname().partition(".")[0])
    if response.status == 429:
        raise CheckoutError("Too many logins are waiting at that server. Try again in 10 minutes, or add --paste.")
    if response.status >= 500:
        raise Unavailable(f"{url} is unavailable (status {response.status}). Try again.")
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(response.body, type=DeviceCode)
    return None


def wait_for_key(url: str, code: DeviceCode) -> str:
    deadline = time.monotonic() + code.expires_in
    while time.monotonic() < deadline:
        time.sleep(code.interval)
        with suppress(Unavailable, msgspec.DecodeError):  # the code outlives a restart of the server
            response = _post(url, "/oauth/token", grant_type=_GRANT_TYPE, device_code=code.device_code)
            answer = msgspec.json.decode(response.body, type=_Answer)
            if answer.access_token:
                return answer.access_token
            if answer.error not in ("authorization_pending", "temporarily_unavailable"):
                raise Unauthorized(_REFUSALS.get(answer.error, "The server refused the code. Run `mimir login` again."))
    raise Unauthorized(_EXPIRED)


def _post(url: str, path: str, **fields: str) -> Reply:
    with closing(RemoteEndpoint(url, key=str, timeout=_TIMEOUT_SECONDS)) as server:
        return server.post_form(path, _CLIENT | fields)
