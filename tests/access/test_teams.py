import json

import pytest
from sqlalchemy import event

from mimir.access import reach, roles
from mimir.access.caller import CONSOLE
from mimir.access.grants import repo_prefix
from mimir.contract.errors import Conflict, Forbidden, InvalidParams
from tests.support.harness import fails, new_repo, unique


def new_team(server, *members):
    team = server.services.teams.create(CONSOLE, unique("team"))
    for member in members:
        server.services.teams.add(CONSOLE, team, member.user)
    return team


def caller_of(server, agent):
    return server.services.keys.authenticate(f"Bearer {agent.key}")


@pytest.fixture
def org():
    return f"git.example.com/{unique('org')}"


def test_the_commands_give_and_take_a_teams_access(server, org):
    owner, member, team = server.agent(repo=f"{org}/shop"), server.agent(repo=f"{org}/shop"), unique("team")
    owner.write(path="plan", body="The merger closes in May.")
    server.cli("team", "create", team)
    server.cli("team", "add", team, member.user)
    server.cli("team", "grant", team, f"https://{org}/", "read")
    assert member.found("merger") == ["plan"]
    server.cli("team", "grant", team, owner.repo, "write")
    member.write(path="more", body="More.")
    assert f"write  the team {team}\n" in server.cli("user", "access", member.user).stdout
    listed = {each["name"]: each for each in map(json.loads, server.cli("team", "list", "--json").stdout.splitlines())}
    assert (listed[team]["members"], listed[team]["prefixes"]) == ([member.user], {f"{org}/": "read"})
    assert f"{team}:write" in server.cli("project", "list").stdout
    server.cli("team", "remove", team, member.user)
    with fails("forbidden"):
        member.search(query="merger")


@pytest.mark.parametrize(
    "typed", ["github.com/acme", "GitHub.com/Acme/*", "https://github.com/acme/", " git@github.com:acme/ "]
)
def test_every_spelling_of_a_prefix(typed):
    assert repo_prefix(typed) == "github.com/acme/"


@pytest.mark.parametrize("typed", ["", "/", "*", "acme/", "github.com/%/", "github.com/acme?", "github.com/acme/#"])
def test_what_is_no_prefix_is_refused(typed):
    with pytest.raises(InvalidParams, match="start of a repo"):
        repo_prefix(typed)


def test_a_prefix_covers_whole_folders_and_follows_a_move(any_server, org):
    owner, member, services = any_server.agent(), any_server.agent(), any_server.services
    covered, beside = [f"{org}_a/shop", f"{org}_a/group/deep"], [f"{org}_a-labs/shop", f"{org}xa/shop"]
    for repo in covered + beside:
        owner.at(repo).write(path="plan", body="x")
    services.teams.grant_prefix(CONSOLE, new_team(any_server, member), f"{org}_a", "read")

    def reached():
        return {each.repo for each in services.projects.all(caller_of(any_server, member)) if not each.open_role}

    assert reached() == set(covered)
    services.projects.move(CONSOLE, covered[0], new_repo())
    assert reached() == {covered[1]}


def test_a_teams_prefix_is_closed_to_outsiders_and_leaves_a_former_member_nothing(any_server, org):
    member, outsider = (any_server.agent(repo=f"{org}/new") for _ in range(2))
    services, team = any_server.services, new_team(any_server, member)
    services.teams.grant_prefix(CONSOLE, team, org, "write")
    with fails("forbidden", f"belong to the team {team}"):
        outsider.write(path="rule", body="Mine now.")
    outsider.at(own := new_repo()).write(path="rule", body="Mine now.")
    with pytest.raises(Forbidden):
        services.projects.move(caller_of(any_server, outsider), own, member.repo)
    assert member.write(path="rule", body="Ours.")["created"]
    services.teams.remove(CONSOLE, team, member.user)
    with fails("forbidden"):
        member.read(path="rule")


def test_the_best_role_wins_and_each_source_is_shown(any_server, org):
    owner, member = (any_server.agent(repo=f"{org}/shop") for _ in range(2))
    owner.write(path="plan", body="x")
    services, team = any_server.services, new_team(any_server, member)
    services.projects.grant(CONSOLE, owner.repo, member.user, "read")
    services.projects.grant_team(CONSOLE, owner.repo, team, "owner")
    services.teams.grant_prefix(CONSOLE, team, org, "write")
    assert services.projects.get(caller_of(any_server, member), owner.repo).role == "owner"
    assert reach.of_user_in_project(services.audit, CONSOLE, member.user, owner.repo).sources == [
        ("owner", f"the team {team}"),
        ("write", f"the team {team}, for {org}/"),
        ("read", "a direct grant"),
    ]
    services.projects.grant(caller_of(any_server, owner), owner.repo, owner.user, None)
    with pytest.raises(Conflict, match="no owner"):
        services.projects.grant_team(caller_of(any_server, member), owner.repo, team, "read")
    services.teams.delete(CONSOLE, team)
    assert services.projects.get(caller_of(any_server, member), owner.repo).role == "read"


def test_the_access_check_is_one_query(any_server, org):
    member, services = any_server.agent(repo=f"{org}/shop"), any_server.services
    services.teams.grant_prefix(CONSOLE, new_team(any_server, member), org, "write")
    member.write(path="plan", body="x")
    caller, statements = caller_of(any_server, member), []
    with services.database.read() as connection:
        event.listen(connection, "before_execute", lambda *call: statements.append(call[1]))
        roles.require(connection, caller, roles.by_repo(connection, caller, member.repo), "write")
    assert len(statements) == 1


def test_creating_a_project_by_name_under_the_teams_prefix_leaves_a_former_member_nothing(server, org):
    member = server.agent(repo=f"{org}/new")
    services, team = server.services, new_team(server, member)
    services.teams.grant_prefix(CONSOLE, team, org, "write")
    services.projects.create(caller_of(server, member), member.user, repo=member.repo)
    assert member.write(path="rule", body="Ours.")["created"]
    services.teams.remove(CONSOLE, team, member.user)
    with fails("forbidden"):
        member.read(path="rule")
