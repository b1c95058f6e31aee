"""A restore over a live database gives back no access that was taken away there."""

import pytest
from sqlalchemy import Table, delete, insert, select, update

from mimir.access.caller import CONSOLE
from mimir.access.logins import Logins
from mimir.contract.errors import NotFound, Unauthorized
from mimir.memory.store.retention import purge
from mimir.server.services import Services
from mimir.server.settings import Settings
from mimir.storage import backup, revocations
from mimir.storage.tables import access
from tests.support.harness import Server, fails


def new_services(folder, database_url=None):
    return Services(Settings(data_dir=str(folder), database_url=database_url, embedding_model="none"))


def new_link(services, user):
    return services.users.password_link(CONSOLE, user).rpartition("/")[2]


def set_password(services, user, password):
    return Logins(services.audit).use_link(new_link(services, user), password, None)


def test_every_access_table_has_a_rule():
    tables = {table for table in vars(access).values() if isinstance(table, Table)}
    assert tables == revocations.RULES.keys() | revocations.WITHOUT_RULE
    assert all(rule.columns.keys() <= set(table.c.keys()) for table, rule in revocations.RULES.items())


def test_what_was_revoked_stays_revoked(tmp_path, database_url):
    with Server(tmp_path, database_url=database_url, embedding_model="none") as server:
        services, owner, file = server.services, server.agent(name="kept"), tmp_path / "backup.gz"
        owner.write(path="note", body="From before the backup.")
        owner.write(path="leak", body="It is hunter2walrus.")
        project = owner.call("project_list")["projects"][0]["name"]
        revoked, rotated = (server.agent(owner.user, owner.repo, name=name) for name in ("revoked", "rotated"))
        disabled, withdrawn, lowered, stranger = (server.agent(repo=owner.repo) for _ in range(4))
        for agent in (disabled, withdrawn, lowered):
            services.projects.grant(CONSOLE, project, agent.user, "write")
        services.projects.open(CONSOLE, project, "read")
        old_login = set_password(services, owner.user, "the old password")
        link = new_link(services, lowered.user)
        backup.back_up(services.database, file)

        owner.write(path="note", body="From after the backup.")
        services.keys.revoke(CONSOLE, f"{owner.user}/revoked")
        new_key = services.keys.rotate(CONSOLE, f"{owner.user}/rotated")
        services.users.disable(CONSOLE, disabled.user)
        services.projects.grant(CONSOLE, project, withdrawn.user, None)
        services.projects.grant(CONSOLE, project, lowered.user, "read")
        services.projects.open(CONSOLE, project, "private")
        set_password(services, owner.user, "the new password")
        (logins := Logins(services.audit)).use_link(link, "a first password", None)
        purge(services.audit, CONSOLE, project, "leak")

        for _ in range(2):  # the second restore replaces what the first one left
            assert "credentials" in server.cli("restore", "--replace", file).stdout
            assert (owner.paths(), lowered.read(path="note")["body"]) == (["note"], "From before the backup.")
            for agent in (revoked, rotated, disabled):
                with fails("unauthorized"):
                    agent.tree()
            for agent in (withdrawn, stranger):
                with fails("forbidden"):
                    agent.tree()
            with fails("forbidden"):
                lowered.write(path="other", body="Refused.")
        assert services.keys.authenticate(f"Bearer {new_key}").user == owner.user
        assert logins.caller(old_login, None) is None
        assert logins.sign_in(owner.user, "the new password", None)
        with pytest.raises(Unauthorized):
            logins.sign_in(owner.user, "the old password", None)
        with pytest.raises(NotFound):
            logins.link_holder(link, None)


def test_teams_and_tokens_stay_as_narrow_as_they_were_left(tmp_path):
    oauth = {"credential_id": 1, "client_id": "c", "redirect_uri": "r", "code_hash": "h", "code_challenge": "x"}
    rows = {
        access.teams: [{"id": 1, "name": "kept"}, {"id": 2, "name": "deleted"}],
        access.team_members: [{"team_id": 1, "user_id": 1}, {"team_id": 2, "user_id": 1}],
        access.prefix_grants: [{"team_id": 1, "prefix": "example.com/", "role": "owner"}],
        access.authorizations: [oauth | {"refresh_hash": "used"}],
        access.access_tokens: [{"secret_hash": "revoked", "credential_id": 1, "expires_at": 2**60}],
    }

    def contents():
        with services.database.read() as connection:
            return {table.name: connection.execute(select(table)).all() for table in rows}

    with new_services(tmp_path) as services:
        services.keys.create(CONSOLE, "admin")
        with services.database.write() as connection:
            for table, values in rows.items():
                connection.execute(insert(table), values)
        backup.back_up(services.database, tmp_path / "backup.gz")
        with services.database.write() as connection:
            connection.execute(delete(access.teams).where(access.teams.c.id == 2))
            connection.execute(delete(access.team_members))
            connection.execute(delete(access.access_tokens))
            connection.execute(update(access.prefix_grants).values(role="read"))
            connection.execute(update(access.authorizations).values(refresh_hash="rotated"))
        narrowed = contents()
        backup.restore(services.database, tmp_path / "backup.gz", replace=True)
        assert contents() == narrowed


def test_a_deleted_project_comes_back_with_its_grants(tmp_path):
    with new_services(tmp_path) as services:
        ann = services.users.add(CONSOLE, "ann")
        services.projects.create(CONSOLE, ann, name="shop")
        before = services.projects.settings(CONSOLE, "shop")
        backup.back_up(services.database, tmp_path / "backup.gz")
        services.projects.delete(CONSOLE, "shop")
        assert not backup.restore(services.database, tmp_path / "backup.gz", replace=True).rows
        assert services.projects.settings(CONSOLE, "shop").grants == before.grants != []


@pytest.mark.parametrize("is_standby", [True, False], ids=["an older copy", "another installation"])
def test_a_database_that_revoked_nothing_takes_the_backup_whole(tmp_path, is_standby):
    file = tmp_path / "backup.gz"
    with new_services(tmp_path / "source") as source, new_services(tmp_path / "target") as target:
        for services in (source, target):
            services.projects.create(CONSOLE, services.users.add(CONSOLE, "ann"), name="shop")
            set_password(services, "ann", "the old password")
        if is_standby:
            backup.back_up(source.database, file)
            backup.restore(target.database, file, replace=True)
        source.projects.grant(CONSOLE, "shop", "admin", "write")
        set_password(source, "ann", "the new password")
        backup.back_up(source.database, file)
        assert not backup.restore(target.database, file, replace=True).rows
        assert Logins(target.audit).sign_in("ann", "the new password", None)
