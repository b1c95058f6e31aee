import time
from datetime import timedelta

import pytest

from mimir.access.caller import CONSOLE
from mimir.memory.tools import TOOLS
from tests.support.harness import Server, fails, new_repo, unique
from tests.support.oauth import authorized_agent
from tests.web.visitor import signed_in

VERDICT = {"path": "plan", "version": 1, "stale": []}
CALLS = {
    "memory_tree": {},
    "memory_read": {"path": "plan"},
    "memory_search": {"query": "merger"},
    "memory_digest": {"query": "merger"},
    "memory_history": {"path": "plan"},
    "memory_list": {},
    "memory_recall": {"prompt": "When does the merger close?"},
    "project_info": {},
    "memory_write": {"path": "plan", "body": "changed"},
    "memory_edit": {"path": "plan", "append": "changed"},
    "memory_move": {"path": "plan", "to": "moved"},
    "memory_ingest": {"files": [{"path": "new", "body": "x"}]},
    "memory_delete": {"path": "plan"},
    "memory_restore": {"path": "plan", "version": 1},
    "memory_report": {"commit": "abc1234", "verdicts": [VERDICT]},
    "memory_grounds": {"path": "plan"},
    "memory_merge": {"ids": [1]},
    "memory_prune": {"paths": ["plan"]},
}


@pytest.fixture
def owner(agent):
    agent.write(path="plan", body="The merger closes in May.")
    return agent


def name_of(agent):
    return agent.repo.rpartition("/")[2]


def assert_only_reads_work(client, owner):
    before = owner.list(with_bodies=True)
    for tool, arguments in CALLS.items():
        if TOOLS[tool].effect == "reads":
            assert client.call(tool, **arguments)["isError"] is False
        else:
            with fails("forbidden"):
                client.call(tool, **arguments)
    assert owner.list(with_bodies=True) == before


def test_every_tool_is_covered():
    assert {*CALLS, "project_list"} == set(TOOLS)


@pytest.mark.parametrize(
    "who", ["stranger", "admin", "key held elsewhere", "token held elsewhere", "stranger's token", "other team"]
)
def test_no_tool_crosses_a_missing_grant(any_server, owner, who):
    if who.endswith("held elsewhere"):
        other = owner.at(repo=new_repo())
        other.write(path="x", body="x")
        outsider = any_server.agent(owner.user, project_names=[other.repo])
    else:
        outsider = any_server.agent("admin" if who == "admin" else None)
    if "token" in who:
        held_to = [name_of(other)] if who.endswith("held elsewhere") else []
        outsider = authorized_agent(signed_in(any_server, outsider.user), outsider.repo, project=held_to)
    if who == "other team":
        teams = any_server.services.teams
        teams.add(CONSOLE, team := teams.create(CONSOLE, unique("team")), outsider.user)
        teams.grant_prefix(CONSOLE, team, owner.repo[:-1], "owner")
    before = owner.list(with_bodies=True)
    for tool, arguments in CALLS.items():
        for client, scope in [
            (outsider.at(owner.repo), {}),
            (outsider, {"repo": owner.repo}),
            (outsider, {"project": name_of(owner)}),
        ]:
            with fails("forbidden", "held to" if who.endswith("held elsewhere") else f"Ask {owner.user}"):
                client.call(tool, **arguments, **scope)
    assert name_of(owner) not in str(outsider.call("project_list"))
    assert owner.list(with_bodies=True) == before


def test_similar_and_close_paths_stay_inside_the_project(any_server, owner):
    stranger = any_server.agent()
    assert stranger.write(path="mine", body="The merger closes in May.")["similar"] == []
    assert stranger.found("merger") == ["mine"]
    with fails("not_found") as miss:
        stranger.read(path="plans")
    assert "Close" not in str(miss.value)


def test_a_read_grant_and_its_revocation(any_server, owner):
    reader = any_server.agent(repo=owner.repo)
    any_server.cli("project", "grant", owner.repo, reader.user, "read")
    assert_only_reads_work(reader, owner)
    listed = {"name": name_of(owner), "repo": owner.repo, "role": "read", "memory_count": 1}
    assert listed in reader.call("project_list")["projects"]
    any_server.cli("project", "revoke", name_of(owner), reader.user)
    with fails("forbidden"):
        reader.search(query="merger")


@pytest.mark.parametrize("way", ["project", "prefix"])
def test_a_teams_read_grant(any_server, owner, way):
    reader, services = any_server.agent(repo=owner.repo), any_server.services
    services.teams.add(CONSOLE, team := services.teams.create(CONSOLE, unique("team")), reader.user)
    if way == "project":
        services.projects.grant_team(CONSOLE, owner.repo, team, "read")
    else:
        services.projects.move(CONSOLE, owner.repo, f"git.example.com/{team}/shop")
        services.teams.grant_prefix(CONSOLE, team, f"git.example.com/{team}/", "read")
    assert_only_reads_work(reader, owner)


@pytest.mark.parametrize("ending", ["leaves the team", "is disabled"])
def test_a_team_members_token_works_for_every_tool_and_then_for_none(any_server, owner, ending):
    visitor, services = signed_in(any_server), any_server.services
    services.teams.add(CONSOLE, team := services.teams.create(CONSOLE, unique("team")), visitor.user)
    services.projects.grant_team(CONSOLE, owner.repo, team, "write")
    member = authorized_agent(visitor, owner.repo)
    for tool, arguments in CALLS.items():
        owner.write(path=(path := unique("plan")), body="The merger closes in May.")
        own = {"path": path} if "path" in arguments else {}
        assert member.call(tool, **arguments | own)["isError"] is False
    if ending == "is disabled":
        services.users.disable(CONSOLE, visitor.user)
    else:
        services.teams.remove(CONSOLE, team, visitor.user)
    for tool, arguments in CALLS.items():
        with fails("unauthorized" if ending == "is disabled" else "forbidden"):
            member.call(tool, **arguments)


def test_a_read_only_token(any_server, owner):
    assert_only_reads_work(authorized_agent(signed_in(any_server, owner.user), owner.repo, read_only="on"), owner)


def test_a_read_only_key(any_server, owner):
    reader = any_server.agent(owner.user, owner.repo, read_only=True)
    assert_only_reads_work(reader, owner)
    with fails("forbidden", "read-only"):
        reader.at(repo=new_repo()).write(path="a", body="x")


def test_a_held_key_creates_nothing_and_is_not_widened_by_a_deletion(any_server, owner):
    held = any_server.agent(owner.user, project_names=[owner.repo])
    other = owner.at(repo=new_repo())
    other.write(path="a", body="x")
    any_server.services.projects.delete(CONSOLE, owner.repo)
    with fails("forbidden", "cannot create"):
        held.write(path="a", body="x")
    with fails("forbidden"):
        held.at(repo=other.repo).tree()


def test_expired_revoked_rotated_and_disabled_keys(any_server, owner):
    keys = any_server.services.keys
    expiring = any_server.agent(owner.user, expires_in=timedelta(milliseconds=50))
    revoked, rotated = (any_server.agent(owner.user, owner.repo, name=name, read_only=True) for name in ("a", "b"))
    assert revoked.paths() == rotated.paths() == ["plan"]
    keys.revoke(CONSOLE, f"{owner.user}/a")
    successor = rotated.at()
    successor.key = keys.rotate(CONSOLE, f"{owner.user}/b")
    assert_only_reads_work(successor, owner)
    time.sleep(0.06)
    for client, cause in [(expiring, "expired"), (revoked, "revoked"), (rotated, "does not know")]:
        with fails("unauthorized", cause) as caught:
            client.tree()
        assert caught.value.status == 401
    output = any_server.cli("user", "disable", owner.user).stdout
    assert "key, " in output
    assert name_of(owner) in output
    with fails("unauthorized", "disabled"):
        owner.tree()


def test_finding_the_project(any_server, owner):
    name = name_of(owner)
    elsewhere = owner.at(repo=new_repo())
    assert elsewhere.paths(repo=f"git@Git.Example.com:Acme/{name}.git") == ["plan"]
    assert elsewhere.paths(project=name, repo=new_repo()) == ["plan"]
    for result in (elsewhere.tree(), elsewhere.search(query="x"), elsewhere.digest()):
        assert "no memories yet" in result["content"][1]["text"]
    with fails("not_found"):
        elsewhere.write(project=unique("nobody"), path="a", body="x")
    elsewhere.repo = None
    with fails("project_required", "X-Mimir-Repo"):
        elsewhere.tree()
    owner.write(repo=f"git.example.com/fork/{name}", path="a", body="x")
    assert {name, f"{name}-2"} <= {project["name"] for project in owner.call("project_list")["projects"]}
    any_server.services.projects.move(CONSOLE, name, moved := new_repo())
    assert owner.paths() == owner.paths(repo=moved) == ["plan"]


def test_default_access(tmp_path):
    with Server(tmp_path, default_access="read", embedding_model="none") as running:
        owner = running.agent()
        owner.write(path="plan", body="x")
        teammate = running.agent(repo=owner.repo)
        assert_only_reads_work(teammate, owner)
        running.cli("project", "open", owner.repo, "private")
        with fails("forbidden"):
            teammate.tree()
