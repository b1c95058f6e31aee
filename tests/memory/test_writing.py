import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.harness import ToolError, fails

SECRET = "ghp_" + "Zx9Qw3Er7Ty1Ui5Op2As8Df4Gh6Jk0LmN3bV"


def test_a_body_comes_back_exactly(agent):
    body = "\ufeff# Rotation\r\n\r\nTokens rotate  daily. 日本語 🎉\t\n\n"
    written = agent.write(path="Auth\\Token Rotation/", body=body)
    assert (written["path"], written["version"], written["created"]) == ("auth/token-rotation", 1, True)
    memory = agent.read(path="auth//token-rotation")
    assert memory["body"] == body
    assert (memory["title"], memory["summary"]) == ("Rotation", "Tokens rotate daily. 日本語 🎉")
    assert (memory["kind"], memory["author"]) == ("note", agent.user)


def test_levels(agent):
    agent.write(path="a", body="text", title="Title", summary="Summary")
    assert {"summary", "body"} & set(agent.read(path="a", level="L0")) == set()
    assert {"summary", "body"} & set(agent.read(path="a", level="L1")) == {"summary"}


def test_both_unicode_spellings_are_one_path(agent):
    agent.write(path=unicodedata.normalize("NFD", "Café/Menü"), body="x")
    assert agent.read(path="café/menü")["version"] == 1


def test_a_rewrite_keeps_what_it_omits_and_names_what_it_replaced(agent):
    cites = [{"file": "src/config.py", "quote": "PORT = 1"}]
    agent.write(path="a", body="één", kind="gotcha", pinned=True, cites=cites)
    second = agent.write(path="a", body="two")
    assert second["replaced"] == {"author": agent.user, "size": 5, "version": 1}
    assert (second["created"], second["kept_cites"]) == (False, cites)
    memory = agent.read(path="a")
    assert (memory["kind"], memory["pinned"], memory["cites"]) == ("gotcha", True, cites)
    agent.write(path="a", body="two", pinned=False, clear_cites=True)
    assert {"pinned", "cites"} & set(agent.read(path="a")) == set()
    assert agent.read(path="a", version=1)["body"] == "één"


def test_the_same_content_again_changes_nothing(agent):
    agent.write(path="a", body="one")
    again = agent.write(path="a", body="one")
    assert (again["version"], again["created"], again["unchanged"]) == (1, False, True)
    assert len(agent.history(path="a")["versions"]) == 1


def test_expected_version(agent):
    with fails("conflict", "version is 0"):
        agent.write(path="a", body="one", expected_version=1)
    assert agent.call("project_list")["projects"] == []
    agent.write(path="a", body="one", expected_version=0)
    with fails("conflict", "at version 1"):
        agent.write(path="a", body="two", expected_version=0)
    assert agent.write(path="a", body="two", expected_version=1)["version"] == 2


def test_a_long_body_comes_in_pages(agent):
    body = "".join(f"líne {number}\n" for number in range(8000))
    agent.write(path="long", body=body)
    pages = [agent.read(path="long")]
    while "next_offset" in pages[-1]:
        pages.append(agent.read(path="long", offset=pages[-1]["next_offset"]))
    assert len(pages[0]["body"]) == 32_000
    assert "".join(page["body"] for page in pages) == body


def test_a_miss_names_close_paths(agent):
    agent.write(path="auth/token-rotation", body="x")
    with fails("not_found", "auth/token-rotation"):
        agent.read(path="auth/token-rotaton")


def test_delete_hides_at_once_and_restore_undoes_it(agent):
    agent.write(path="a/b", body="the zebra crossing", kind="decision")
    assert agent.found("zebra") == ["a/b"]
    assert agent.delete(path="a/b")["deleted"] is True
    assert (agent.found("zebra"), agent.paths(), agent.digest()["shown"]) == ([], [], 0)
    assert agent.tree(depth=1)["folders"] == []
    with fails("not_found", "memory_restore"):
        agent.read(path="a/b")
    agent.restore(path="a/b")
    assert agent.found("zebra") == ["a/b"]
    assert agent.read(path="a/b")["kind"] == "decision"


def test_restoring_a_version_adds_one(agent):
    for body in ("one", "two"):
        agent.write(path="a", body=body)
    assert agent.restore(path="a", version=1)["version"] == 3
    assert [(v["version"], v["title"]) for v in agent.history(path="a")["versions"]] == [
        (3, "one"),
        (2, "two"),
        (1, "one"),
    ]
    with fails("not_found", "no version 9"):
        agent.restore(path="a", version=9)


def test_supersession_is_atomic_and_can_be_undone(agent):
    agent.write(path="old", body="We deploy with capistrano.")
    with fails("not_found", "Nothing was written"):
        agent.write(path="new", body="We deploy with helm.", supersedes=["old", "never"])
    assert agent.paths() == ["old"]
    assert agent.write(path="new", body="We deploy with helm.", supersedes=["old"])["superseded"] == ["old"]
    agent.write(path="newest", body="We deploy with argo.", supersedes=["new"])
    assert agent.paths() == agent.found("deploy") == ["newest"]
    assert agent.read(path="old")["superseded_by"] == "newest"
    agent.restore(path="old")
    assert agent.paths() == ["newest", "old"]


def test_a_correction_names_the_old_note_and_ranks_above_it(agent):
    agent.write(path="ops/port", body="the port is 8443")
    second = agent.write(path="notes/port-change", body="the port is now 9443")
    assert [entry["path"] for entry in second["similar"]] == ["ops/port"]
    assert agent.found("what is the port") == ["notes/port-change", "ops/port"]


def test_secrets_are_masked_in_every_field(any_server, agent):
    cites = [{"file": "a.env", "quote": f"TOKEN={SECRET}"}]
    written = agent.write(path="k", body=f"one\nuse {SECRET}", title=SECRET, summary=SECRET, cites=cites)
    assert written["redacted"] == [0, 2]
    ingested = agent.ingest(
        files=[{"path": name, "body": f"---\ntitle: {SECRET}\n---\n{SECRET}"} for name in ("f", SECRET)]
    )
    assert ingested["redacted"][0]["lines"] == [2, 4]
    everything = str([written, ingested, agent.list(with_bodies=True)]) + any_server.cli("audit", "--json").stdout
    assert SECRET[4:].lower() not in everything.lower()
    assert agent.read(path=written["path"])["body"].startswith("one\nuse ")


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ({"path": "a/../b"}, "invalid_path", r"'\.\.'"),
        ({"path": "a\x00b"}, "invalid_path", "U\\+0000"),
        ({"path": " / "}, "invalid_path", "empty"),
        ({"path": f"k/{SECRET}"}, "invalid_path", "secret"),
        ({"path": "a/" * 41}, "too_large", "40"),
        ({"path": "a" * 513}, "too_large", "512"),
        ({"body": "é" * 524_289}, "too_large", "1,048,576"),
        ({"body": "a\x00b"}, "invalid_params", "NUL"),
        ({"title": "a\x00b"}, "invalid_params", "NUL"),
        ({"body": " \n"}, "invalid_params", "empty"),
        ({"kind": "idea"}, "invalid_params", "gotcha"),
        ({"cites": [{"file": "../etc/passwd"}]}, "invalid_params", "root"),
        ({"supersedes": ["A"]}, "invalid_params", "itself"),
        ({"expected_version": 10**30}, "invalid_params", "expected_version"),
    ],
)
def test_a_refused_write_leaves_nothing(agent, arguments, code, cause):
    with fails(code, cause):
        agent.write(**{"path": "a", "body": "text"} | arguments)
    assert agent.call("project_list")["projects"] == []


def test_eight_writers_on_one_path_lose_no_version(agent):
    bodies = [f"writer {number % 8} edit {number}" for number in range(80)]
    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(lambda body: agent.write(path="contended", body=body)["version"], bodies))
    assert sorted(versions) == list(range(1, 81))
    assert [agent.read(path="contended", version=version)["body"] for version in versions] == bodies
    assert [project["memory_count"] for project in agent.call("project_list")["projects"]] == [1]


def test_one_of_racing_conditional_writes_wins(agent):
    def attempt(number):
        try:
            return agent.write(path="a", body=f"try {number}", expected_version=0)["version"]
        except ToolError as error:
            return error.code

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(attempt, range(8)), key=str) == [1] + ["conflict"] * 7


def test_a_stored_verdict_shows_and_lapses_on_a_rewrite(agent):
    agent.write(path="port", body="The port is 8443.", cites=[{"file": "c.py", "quote": "PORT = 8443"}])
    stale = [{"file": "c.py", "reason": "quote_gone"}]
    assert agent.report(commit="abc1234", verdicts=[{"path": "port", "version": 2, "stale": stale}])["count"] == 0
    assert agent.report(commit="abc1234", verdicts=[{"path": "port", "version": 1, "stale": stale}])["count"] == 1
    verdict = {"cites": stale, "commit": "abc1234"}
    assert agent.read(path="port")["stale"] == agent.search(query="port")["results"][0]["stale"] == verdict
    assert "STALE" in agent.digest()["text"]
    agent.write(path="port", body="The port is 9443.")
    assert "stale" not in agent.read(path="port")


def test_ordinary_names_are_not_masked(agent):
    written = agent.write(path="Basic configuration-v2", body="x", title="Bearer token-rotation-2025")
    assert (written["path"], written["redacted"]) == ("basic-configuration-v2", [])
    assert agent.read(path=written["path"])["title"] == "Bearer token-rotation-2025"


def test_what_is_not_current_says_so(agent):
    agent.write(path="old", body="one", kind="gotcha")
    agent.write(path="old", body="two")
    assert "current one is 2" in agent.read(path="old", version=1)["hint"]
    agent.write(path="new", body="three", supersedes=["old"])
    with fails("conflict", "superseded by new"):
        agent.write(path="old", body="four", expected_version=2)
    agent.delete(path="new")
    assert "was deleted" in agent.read(path="new", version=1)["hint"]
    assert "gone too" in agent.read(path="old")["hint"]
    assert "had been superseded by new" in agent.write(path="old", body="four")["hint"]
    assert agent.read(path="old")["kind"] == "gotcha"
