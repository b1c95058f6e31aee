"""Keeps a restore from giving back access that the database it replaces had taken away.

The rows that decide access are read before the restore and compared with the restored ones after it. Each user and
credential is left with only what both allow. Every table of `tables.access` has a rule here, or is listed as needing
none, and a test holds that.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Table, delete, insert, select, update

from mimir.storage import clock
from mimir.storage.database import AnyRow
from mimir.storage.tables import access

Rows = dict[tuple[Any, ...], Mapping[str, Any]]  # by primary key
_ROLES = (None, "read", "write", "owner")
_audit = access.audit.c
_IS_CHANGE = (_audit.outcome == "ok", ~_audit.is_read, _audit.tool != "restore")


def _live(_restored: Any, live: Any) -> Any:
    return live


def _either(restored: Any, live: Any) -> Any:
    return restored or live


def _lower_role(restored: str | None, live: str | None) -> str | None:
    return min(restored, live, key=_ROLES.index)


@dataclass(frozen=True)
class Rule:
    """How a restored row is reconciled with the same row of the replaced database."""

    columns: Mapping[str, Callable[[Any, Any], Any]] = field(default_factory=dict)  # (restored, live) -> value
    absence_revokes: bool = True  # deleting the row is how this access is taken away


RULES = {
    access.users: Rule(
        {"disabled_at": _either, "disabled_by_provider": _live, "is_admin": min, "password_hash": _live},
        absence_revokes=False,
    ),
    access.credentials: Rule({"revoked_at": _either, "secret_hash": _live, "last_four": _live}, absence_revokes=False),
    access.projects: Rule({"open_role": _lower_role}, absence_revokes=False),
    access.identities: Rule(dict.fromkeys(["issuer", "subject", "refresh_token", "confirmed_at"], _live)),
    access.authorizations: Rule({"code_hash": _live, "refresh_hash": _live}),
    access.password_links: Rule({"secret_hash": _live, "expires_at": _live}),
    access.device_codes: Rule({"approved": _live, "user_id": _live}),
    access.teams: Rule({"provider_group": _live}),
    access.project_grants: Rule({"role": _lower_role}),
    access.team_grants: Rule({"role": _lower_role}),
    access.prefix_grants: Rule({"role": _lower_role}),
    access.access_tokens: Rule(),
    access.credential_projects: Rule(),
    access.identity_groups: Rule(),
    access.logins: Rule(),
    access.project_includes: Rule(),
    access.team_members: Rule(),
}
WITHOUT_RULE = {access.access_requests, access.audit, access.counters, access.project_repos}


@dataclass
class Withheld:
    """What a restore did not bring back."""

    rows: Counter[str] = field(default_factory=Counter)  # how many were changed or dropped, by table
    purged: list[tuple[str, str]] = field(default_factory=list)  # projects and paths that must be purged again

    def __str__(self) -> str:
        return ", ".join(f"{table.replace('_', ' ')} {count:,}" for table, count in self.rows.items())


class Revocations:
    """The access rules of a database that is about to be replaced. It must have the current format."""

    def __init__(self, connection: Connection) -> None:
        self._rows = {table: _read(connection, table) for table in RULES}
        changes = select(access.audit).where(*_IS_CHANGE)
        self._last_change = connection.execute(changes.order_by(_audit.id.desc()).limit(1)).first()
        self._purges = connection.execute(changes.where(_audit.tool == "project_purge")).all()

    def apply(self, connection: Connection) -> Withheld:
        """Take from the restored rows whatever the replaced database did not allow."""
        withheld = Withheld()
        if not self._known(connection, access.users) or self._backup_is_newer(connection):
            return withheld
        projects = {row["id"]: row["name"] for row in self._known(connection, access.projects)}
        for table, rule in RULES.items():
            for key, restored in _read(connection, table).items():
                this_row = [column == value for column, value in zip(table.primary_key, key, strict=True)]
                if live := self._same_row(table, key, restored):
                    values = {name: choose(restored[name], live[name]) for name, choose in rule.columns.items()}
                    if any(restored[name] != value for name, value in values.items()):
                        connection.execute(update(table).where(*this_row).values(values))
                        withheld.rows[table.name] += 1
                # A project that was deleted since comes back with its grants: that is what a restore is for.
                elif rule.absence_revokes and _projects_of(table, restored) <= projects.keys():
                    connection.execute(delete(table).where(*this_row))
                    withheld.rows[table.name] += 1
        self._keep_later_links(connection, withheld)
        names = {row["id"]: row["name"] for row in _read(connection, access.projects).values()}
        withheld.purged = [
            (names[purge.project_id], purge.path)
            for purge in self._purges
            if purge.project_id in names and not _is_restored(connection, purge)
        ]
        if withheld.rows:  # this also tells a later restore that this database is more than an old copy
            record = {"tool": "restore_withheld", "detail": str(withheld), "outcome": "ok", "is_read": False}
            connection.execute(insert(access.audit).values(time=clock.now(), duration_us=0, **record))
        return withheld

    def _keep_later_links(self, connection: Connection, withheld: Withheld) -> None:
        """Link the users who were linked after the backup, or their passwords and keys would outlive their leaving."""
        unlinked = {(user["id"],) for user in self._known(connection, access.users)}
        unlinked -= _read(connection, access.identities).keys()
        if links := [row for key, row in self._rows[access.identities].items() if key in unlinked]:
            connection.execute(insert(access.identities), [{**row, "checked_at": 0} for row in links])
            withheld.rows[access.identities.name] += len(links)

    def _known(self, connection: Connection, table: Table) -> list[Mapping[str, Any]]:
        """List the restored rows that the replaced database had too. Another installation's backup has none."""
        return [row for key, row in _read(connection, table).items() if self._same_row(table, key, row)]

    def _same_row(self, table: Table, key: tuple[Any, ...], restored: Mapping[str, Any]) -> Mapping[str, Any] | None:
        live = self._rows[table].get(key)
        # Ids recur between installations and after a restore, so the time of creation must agree as well.
        return live if live and ("id" not in live or live.get("created_at") == restored.get("created_at")) else None

    def _backup_is_newer(self, connection: Connection) -> bool:
        """Say whether the backup holds every change of the replaced database and more, as when a standby is renewed."""
        last = self._last_change
        if last and not _is_restored(connection, last):
            return False
        later = select(_audit.id).where(*_IS_CHANGE, _audit.id > (last.id if last else 0))
        return connection.scalar(later.limit(1)) is not None


def _read(connection: Connection, table: Table) -> Rows:
    rows = connection.execute(select(table)).mappings()
    return {tuple(row[column] for column in table.primary_key): dict(row) for row in rows}


def _projects_of(table: Table, row: Mapping[str, Any]) -> set[int]:
    return {row[key.parent.name] for key in table.foreign_keys if key.references(access.projects)}


def _is_restored(connection: Connection, audit_row: AnyRow) -> bool:
    return bool(connection.scalar(select(_audit.time).where(_audit.id == audit_row.id)) == audit_row.time)
