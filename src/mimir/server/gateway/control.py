"""Asking for a grant, and giving one back."""

from mimir.access.caller import Caller
from mimir.contract.errors import InvalidParams, RateLimited, Unauthorized
from mimir.server.gateway.fields import json_object, refuse
from mimir.server.services import Services
from mimir.spend.errors import BadDescriptor
from mimir.spend.grants import PREFIX


class Control:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._grants = services.spend.grants

    def route(self, secret: str, content: bytes, address: str | None) -> object:
        caller = self._admit(secret, "route", address)
        try:
            fields = json_object(content)
        except InvalidParams as error:
            with self._services.audit.action(caller, "route"):
                raise BadDescriptor("descriptor", str(error)) from None
        return self._grants.route(caller, secret, fields).to_wire()

    def release(self, secret: str, content: bytes, address: str | None) -> object:
        if secret.startswith(PREFIX):
            return self._grants.release(secret)
        caller = self._admit(secret, "grant_release", address)
        fields = json_object(content or b"{}")
        for name, value in fields.items():
            if name not in ("decision_id", "key") and value is not None:
                refuse(name, "is not a field of this request, which takes decision_id or key.")
            if not isinstance(value, str | None):
                refuse(name, "must be a string.")
        return self._grants.release_for(caller, decision_id=fields.get("decision_id"), secret=fields.get("key"))

    def _admit(self, secret: str, tool: str, address: str | None) -> Caller:
        if secret.startswith(PREFIX):
            raise Unauthorized("That is a grant's key, which only calls its model. Route with a Mimir key.")
        caller = self._services.keys.authenticate(f"Bearer {secret}", address)
        try:
            self._services.rate_limit.spend(caller.credential_id or 0)
        except RateLimited as error:
            self._services.audit.refusal(error, tool, caller, address)
            raise
        return caller
