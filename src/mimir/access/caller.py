"""Who is asking."""

from msgspec import Struct

from mimir.contract.errors import Forbidden, Unauthorized


class Caller(Struct, frozen=True, kw_only=True):
    user_id: int
    user: str
    is_admin: bool = False
    credential_id: int | None = None
    credential_name: str | None = None
    read_only: bool = False
    project_ids: frozenset[int] | None = None  # the projects that its credential is held to
    address: str | None = None

    def require_admin(self) -> None:
        if not self.is_admin:
            raise Forbidden("Only an admin may do this.")


class RefusedCredential(Unauthorized):
    """A credential that is known but no longer good. The audit log names it."""

    def __init__(self, message: str, caller: Caller) -> None:
        super().__init__(message)
        self.caller = caller


# Whoever runs a server command holds the database, and so has an admin's rights without being a user.
CONSOLE = Caller(user_id=0, user="(console)", is_admin=True, address="local")
