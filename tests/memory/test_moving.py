from mimir.access.caller import CONSOLE
from tests.support.faults.writers import check_counts
from tests.support.harness import fails, new_repo


def linking_to(agent, path):
    return [entry["path"] for entry in agent.read(path=path).get("linked_from", [])]


def test_history_follows_and_the_old_path_says_where_it_went(agent):
    agent.write(path="ops/port", body="The walrus is on 80.")
    agent.write(path="ops/port", body="The walrus is on 8443.", cites=[{"file": "config.py"}])
    assert agent.move(path="ops/port", to="network/")["path"] == "network/port"
    assert agent.paths() == agent.found("walrus") == agent.found("", file="config.py") == ["network/port"]
    trail = [
        (each["operation"], each["path"], each["actor"]) for each in agent.history(path="network/port")["versions"]
    ]
    who = f"{agent.user}/key"
    assert trail == [("move", "network/port", who), ("write", "ops/port", who), ("write", "ops/port", who)]
    old = agent.read(path="ops/port")
    assert (old["path"], old["hint"]) == ("network/port", "ops/port was moved to network/port.")
    with fails("not_found", "moved to network/port"):
        agent.edit(path="ops/port", append="More.")
    with fails("conflict", "moved to network/port"):
        agent.write(path="ops/port", body="A second note that would contradict the first.")
    agent.write(path="ops/port", body="Another port.", expected_version=0)
    assert agent.read(path="ops/port")["body"] == "Another port."


def test_a_folder_moves_whole_or_not_at_all(any_server, agent):
    for start in (0, 450):
        agent.ingest(files=[{"path": f"old/{n % 3}/{n}", "body": f"Note {n}"} for n in range(start, start + 450)])
    agent.write(path="new/2/899", body="In the way.")
    with fails("conflict", "new/2/899 exists"):
        agent.move(path="old", to="new")
    assert agent.tree(depth=1)["folders"] == [{"path": "new", "count": 1}, {"path": "old", "count": 900}]
    agent.delete(path="new/2/899")
    moved = agent.move(path="old", to="new")
    assert (moved["moved"], agent.tree(depth=1)["folders"]) == (900, [{"path": "new", "count": 900}])
    aside = moved["hint"].rpartition(" at ")[2].rstrip(".")
    agent.restore(path=aside)
    assert agent.read(path=aside)["body"] == "In the way."
    with any_server.services.database.read() as connection:
        check_counts(connection)


def test_a_move_to_another_project_needs_both_and_tells_outsiders_nothing(any_server, agent):
    agent.write(path="build", body="Run make.")
    agent.write(path="plan", body="The walrus merger closes in May.")
    assert agent.found("walrus merger")[0] == "plan"  # so that the index has it
    guest, other = any_server.agent(repo=agent.repo), agent.at(new_repo())
    any_server.services.projects.grant(CONSOLE, agent.repo, guest.user, "write")
    assert agent.move(path="plan", to="merger", to_project=other.repo)["project"] == other.repo.rpartition("/")[2]
    assert ("plan" in agent.found("walrus merger"), other.found("walrus merger")) == (False, ["merger"])
    assert agent.read(path="plan")["path"] == "merger"
    with fails("not_found", r"^not_found: plan was moved to a project that you cannot read\.$"):
        guest.read(path="plan")
    with fails("forbidden"):
        guest.move(path="build", to_project=other.repo)
    with fails("forbidden", "Only an owner"):
        guest.move(path="build", to_project="@me")
    assert agent.paths() == ["build"]


def test_links_resolve_and_keep_working_when_either_end_moves(agent):
    agent.write(path="auth/Token Rotation", body="Daily.")
    bodies = {
        "auth/sibling": "See [rotation](token-rotation.md#when).",
        "ops/relative": "See [it](../auth/Token%20Rotation.md).",
        "ops/rooted": "See [it](auth/token-rotation).",
        "ops/wiki": "See [[Token Rotation|this]].",
        "ops/defined": "See [it][1].\n\n[1]: /auth/token-rotation",
    }
    for path, body in (bodies | {"ops/code": "`[[Token Rotation]]`\n```\n[a](/auth/token-rotation)\n```"}).items():
        agent.write(path=path, body=body)
    assert linking_to(agent, "auth/token-rotation") == sorted(bodies)
    agent.move(path="auth/token-rotation", to="security/keys")
    agent.move(path="auth/sibling", to="far/away/sibling")
    agent.edit(path="far/away/sibling", append="More.")
    agent.edit(path="ops/rooted", find="[it](auth/token-rotation)", replace="nothing")
    agent.delete(path="ops/defined")
    assert linking_to(agent, "security/keys") == ["far/away/sibling", "ops/relative", "ops/wiki"]


def test_a_supersession_and_an_import_follow_a_move(agent):
    agent.ingest(files=[{"path": "docs/a.md", "body": "First."}])
    agent.write(path="old", body="Old.")
    agent.write(path="new", body="New.", supersedes=["old"])
    agent.move(path="new", to="newer")
    assert agent.read(path="old")["superseded_by"] == "newer"
    agent.move(path="docs", to="manual")
    assert agent.ingest(files=[{"path": "docs/a.md", "body": "Second."}])["written"] == 1
    assert (agent.paths(), agent.read(path="manual/a")["body"]) == (["manual/a", "newer"], "Second.")
