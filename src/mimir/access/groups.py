"""Keeps the members of a team that follows a provider's group in step with that group."""

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from mimir.contract.errors import InvalidParams
from mimir.storage.database import Database
from mimir.storage.tables.access import identity_groups, team_members, teams

_LONGEST_GROUP = 400


def set_groups(database: Database, connection: Connection, member_id: int, groups: frozenset[str]) -> list[str]:
    """Records a user's groups at the provider, and moves them between the teams that follow groups.

    Returns the moves, as `+team` and `-team`.
    """
    own = identity_groups.c.user_id == member_id
    groups = frozenset(group for group in groups if len(group) <= _LONGEST_GROUP and group.isprintable())
    if groups == set(connection.scalars(select(identity_groups.c.name).where(own))):
        return []
    database.serialize(connection, "teams")
    connection.execute(delete(identity_groups).where(own))
    if groups:
        connection.execute(insert(identity_groups), [{"user_id": member_id, "name": group} for group in groups])
    joined = select(teams.c.name).join(team_members).where(team_members.c.user_id == member_id)
    before = set(connection.scalars(joined))
    following = select(teams.c.id).where(teams.c.provider_group.is_not(None))
    connection.execute(
        delete(team_members).where(team_members.c.user_id == member_id, team_members.c.team_id.in_(following))
    )
    _add_group_members(connection, own)
    after = set(connection.scalars(joined))
    return [f"+{name}" for name in sorted(after - before)] + [f"-{name}" for name in sorted(before - after)]


def follow_group(connection: Connection, team_id: int, group: str | None) -> None:
    group = (group or "").strip() or None
    if group and (len(group) > _LONGEST_GROUP or not group.isprintable()):
        raise InvalidParams(f"A group's name is one line of at most {_LONGEST_GROUP} characters.")
    connection.execute(update(teams).where(teams.c.id == team_id).values(provider_group=group))
    if group:
        connection.execute(delete(team_members).where(team_members.c.team_id == team_id))
        _add_group_members(connection, teams.c.id == team_id)


def _add_group_members(connection: Connection, which: ColumnElement[bool]) -> None:
    members = select(identity_groups.c.user_id, teams.c.id).where(teams.c.provider_group == identity_groups.c.name)
    connection.execute(insert(team_members).from_select(["user_id", "team_id"], members.where(which)))
