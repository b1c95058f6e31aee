from datetime import UTC, datetime, timedelta

from tests.support.harness import fails, new_repo


def test_filters_narrow_a_search_or_list_the_newest(agent):
    long_ago = "---\nmimir_export: 1\npath: ancient\nkind: gotcha\nupdated_at: 2020-01-01T00:00:00Z\n---\nA walrus."
    agent.ingest(files=[{"path": "ancient.md", "body": long_ago}])
    agent.write(path="a", body="The walrus bites.", kind="gotcha", cites=[{"file": "src/zoo/walrus.py:42"}])
    agent.write(path="b", body="We chose a walrus.", kind="decision", cites=[{"file": "src/zoology.py"}])
    agent.write(path="c", body="Invoices are sent monthly.", kind="gotcha")
    yesterday = (datetime.now(UTC) - timedelta(1)).date().isoformat()
    assert agent.found("", kind="gotcha") == ["c", "a", "ancient"]
    assert agent.found("", order="newest", limit=2) == ["c", "b"]
    assert agent.found("", since="7d") == agent.found("", since=yesterday) == ["c", "b", "a"]
    assert agent.found("", file="src/zoo/") == agent.found("", file="./src/zoo/walrus.py") == ["a"]
    assert agent.found("", file="src") == ["b", "a"]
    assert agent.found("walrus", kind="gotcha", since="2w")[:1] == ["a"]
    assert "b" not in agent.found("walrus", kind="gotcha")
    assert agent.found("walrus", order="newest") == ["b", "a", "ancient"]
    assert agent.search(kind="gotcha")["results"][-1]["updated_at"] == "2020-01-01T00:00:00Z"
    assert agent.search(query="walrus", kind="procedure")["hint"] == "No memory passes these filters."
    with fails("invalid_params", "such as 12h"):
        agent.search(since="lately")


def test_history_and_the_project_list_are_paged(server):
    agent = server.agent()
    for number in range(5):
        agent.write(path="note", body=f"Text {number}")
        agent.at(new_repo()).write(path="note", body="Text")

    def pages(tool, field, **arguments):
        found = [agent.call(tool, limit=2, **arguments)]
        while cursor := found[-1].get("next_cursor"):
            found.append(agent.call(tool, limit=2, cursor=cursor, **arguments))
        return [page[field] for page in found]

    versions = pages("memory_history", "versions", path="note")
    assert [[each["version"] for each in page] for page in versions] == [[5, 4], [3, 2], [1]]
    listed = [project for page in pages("project_list", "projects") for project in page]
    assert listed == agent.call("project_list")["projects"]
    assert len(listed) >= 6


def test_history_says_who_retired_a_version(server):
    writer = server.agent()
    deleter = server.agent(writer.user, writer.repo, name="laptop")
    writer.write(path="note", body="Text")
    deleter.delete(path="note")
    [version] = writer.history(path="note")["versions"]
    assert (version["actor"], version["retired"]["actor"]) == (f"{writer.user}/key", f"{writer.user}/laptop")


def test_a_read_can_take_a_short_stretch(server):
    agent = server.agent()
    agent.write(path="note", body="0123456789")
    page = agent.read(path="note", offset=2, length=3)
    assert (page["body"], page["next_offset"]) == ("234", 5)
