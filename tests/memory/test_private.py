import pytest

from mimir.access import audit_log
from mimir.access.audit_log import AuditFilter
from mimir.access.caller import CONSOLE
from mimir.contract.errors import Forbidden, NotFound
from tests.support.harness import ToolError, fails, new_repo, unique, wait_until

TASTE = "I prefer walrus operators and terse commit messages."


def test_private_memories_come_with_every_project_for_their_user_alone(any_server, agent):
    assert agent.tree(project="@me")["entries"] == []
    assert agent.write(project="@me", path="style", body=TASTE)["created"]
    elsewhere = agent.at(new_repo())  # it has no project
    agent.write(path="build", body="Run make.")
    for client in (agent, elsewhere):
        assert [(each["path"], each["project"]) for each in client.search(query="walrus")["results"]][:1] == [
            ("style", "@me")
        ]
        assert client.read(path="style")["project"] == "@me"
        assert "## This user's own notes\n- style (project @me): I prefer" in client.digest()["text"]
        assert [note["path"] for note in client.recall(prompt=TASTE)["notes"]] == ["style"]
    assert agent.paths() == ["build"]

    admin = any_server.services.users.add(CONSOLE, unique("admin"), is_admin=True)
    for other in (any_server.agent(repo=agent.repo), any_server.agent(admin, agent.repo)):
        any_server.services.projects.grant(CONSOLE, agent.repo, other.user, "owner")
        assert "style" not in other.found("walrus") + other.found("walrus", project="@me")
        assert "walrus" not in other.digest()["text"]
        assert "@me" not in [project["name"] for project in other.call("project_list")["projects"]]


def test_a_key_held_to_projects_does_not_reach_it(server):
    agent = server.agent()
    agent.write(path="build", body="Run make.")
    agent.write(project="@me", path="style", body=TASTE)
    held = server.agent(agent.user, agent.repo, project_names=[agent.repo])
    assert "style" not in held.found("walrus")
    assert "walrus" not in held.digest()["text"]
    for call in (held.read, held.delete, held.history):
        with fails("forbidden"):
            call(project="@me", path="style")
    with fails("forbidden"):
        held.move(path="build", to_project="@me")
    reader = server.agent(agent.user, agent.repo, read_only=True)
    assert reader.read(path="style")["body"] == TASTE
    with fails("forbidden"):
        reader.write(project="@me", path="style", body="Other")


def test_it_cannot_be_shared_or_named_by_anyone_else(server):
    agent, other, projects = server.agent(), server.agent(), server.services.projects
    agent.write(path="build", body="Run make.")
    agent.write(project="@me", path="style", body=TASTE)
    caller = server.services.keys.authenticate(f"Bearer {agent.key}")
    for share in (
        lambda: projects.grant(caller, "@me", other.user, "read"),
        lambda: projects.open(caller, "@me", "read"),
        lambda: projects.rename(caller, "@me", unique("mine")),
        lambda: projects.move(caller, "@me", new_repo()),
        lambda: projects.include(caller, agent.repo, "@me"),
        lambda: server.services.keys.create(caller, agent.user, project_names=["@me"]),
    ):
        with pytest.raises(Forbidden, match="yours alone"):
            share()
    with fails("not_found"):
        other.tree(project=f"@{caller.user_id}")
    with pytest.raises(NotFound):
        projects.settings(CONSOLE, f"@{caller.user_id}")
    assert not any(project.name.startswith("@") for project in projects.all(CONSOLE))


def test_the_audit_log_names_no_private_path(server):
    agent, path = server.agent(), unique("job-hunt")
    agent.write(path="build", body="Run make.")
    agent.write(project="@me", path=path, body=TASTE)
    agent.read(path=path)
    assert agent.recall(prompt=TASTE)["notes"]
    agent.move(project="@me", path=path, to="style", to_project=agent.repo)
    agent.move(path="style", to=path, to_project="@me")
    log = server.cli("audit", "--user", agent.user).stdout
    assert ("memory_read" in log, log.count("memory_move"), path in log) == (True, 2, False)


def test_a_call_that_fails_names_no_private_path_either(server):
    agent, path = server.agent(), unique("job-hunt")
    agent.write(path="build", body="Run make.")
    for name in (path, f"{path}-deleted", f"{path}-moved"):
        agent.write(project="@me", path=name, body=TASTE)
    agent.delete(project="@me", path=f"{path}-deleted")
    agent.move(project="@me", path=f"{path}-moved", to="other")
    agent.delete(project="@me", path="other")
    failing = [
        ("move", {"project": "@me", "to": "build", "to_project": agent.repo}),
        ("write", {"project": "@me", "body": " "}),
        ("history", {"project": "@me", "cursor": "x"}),
        ("read", {"version": 9}),
        ("read", {"path": f"{path}-deleted"}),
        ("read", {"path": f"{path}-moved"}),
        ("edit", {"append": "More."}),
        ("delete", {}),
        ("history", {}),
    ]
    for tool, arguments in failing:
        with pytest.raises(ToolError):
            agent.call(f"memory_{tool}", **{"path": path} | arguments)

    def rows():
        found = audit_log.page(server.services.audit, CONSOLE, AuditFilter(user=agent.user, outcome="failed"), 50)
        return len(found) == len(failing) and found

    assert [row.tool for row in wait_until(rows, "the audit rows") if path in str(row)] == []
