import pytest

from mimir.access.caller import CONSOLE
from tests.support.harness import fails

FILLER = "\n\n".join(f"Release {n} updates the vendored parser and fixes a typo in the manual." for n in range(150))


@pytest.mark.parametrize("repeats", [1, 10], ids=["embedded by the write", "embedded by the search"])
def test_a_short_write_is_found_by_meaning_in_the_next_call(agent, repeats):
    agent.write(path="lunch", body="The canteen closes at two.")
    body = "Credentials expire after ninety days, so renew them ahead of time. " * repeats
    agent.write(path="n/1", title="Note one", summary="From the last retro.", body=body)
    result = agent.search(query="how long are passwords valid")
    assert result["results"][0]["path"] == "n/1"
    assert "ninety days" in result["results"][0]["snippet"]
    assert "hint" not in result


def test_the_end_of_a_long_memory_is_searched(any_server, agent):
    ending = "## Storage\n\nThe nightly job fails whenever the disk has no room left for temporary files."
    agent.ingest(files=[{"path": "news", "body": f"{FILLER}\n\n{ending}"}, {"path": "other", "body": "Use tabs."}])
    assert agent.found("temporary") == ["news"]
    any_server.wait_for_vectors()
    assert agent.found("scheduled task crashes when the drive is full") == ["news"]


def test_a_rewrite_is_searched_by_its_new_text_only(agent):
    agent.write(path="a", body="giraffe habitats")
    assert agent.found("giraffe") == ["a"]
    agent.write(path="a", body="invoice numbering")
    assert (agent.found("giraffe"), agent.found("invoice")) == ([], ["a"])


def test_the_prefix_filters_before_the_limit(agent):
    crowd = [{"path": f"x/{n}", "body": "cache cache eviction"} for n in range(120)]
    agent.ingest(files=[*crowd, {"path": "y/1", "body": "A long note that mentions the cache only in passing."}])
    assert agent.found("cache eviction", path_prefix="y", limit=1) == ["y/1"]


def test_nothing_relevant_gives_nothing_and_a_hint(agent):
    agent.write(path="db", body="Run migrations with alembic before deploying.")
    result = agent.search(query="recipe for blueberry pancakes")
    assert (result["results"], result["content"][0]["text"]) == ([], "[]")
    assert "memory_write" in result["content"][1]["text"]
    agent.write(path="port", body="the port is 8443")
    assert agent.found("ERR_7042") == agent.found("xylophone77") == []


def test_the_closest_few_are_marked_weak_when_none_is_likely(agent):
    for number in range(8):
        agent.write(path=f"n/{number}", body=f"Batch {number} of the billing data is exported to the warehouse.")
    result = agent.search(query="which spreadsheet formula adds up an invoice")
    assert {match["weak"] for match in result["results"]} == {True}
    assert "only the closest" in result["hint"]
    assert "weak" not in agent.search(query="where is billing data exported")["results"][0]


@pytest.mark.parametrize("query", ["¿cuánto tiempo se guardan los registros?", "Wo ist die Kantine?", "备份保存在哪里"])
def test_a_query_that_the_model_cannot_read_gets_advice(agent, query):
    agent.write(path="backups", body="Backups are kept in a bucket in Frankfurt.")
    assert "Ask again in English" in agent.search(query=query)["hint"]


def test_a_result_shows_the_answer_once_and_where_to_read_on(agent):
    agent.write(path="port", body="The proxy's port is 8443.")
    agent.write(path="news", body=f"# News\n\n{FILLER}\n\n## Limits\n\nMAX_UPLOAD is 20 MB.\n\n## Later\n\n{FILLER}")
    short = agent.search(query="proxy port")["results"][0]
    assert (short["title"], short["summary"], short.get("snippet")) == ("The proxy's port is 8443.", "", None)
    long = agent.search(query="value of MAX_UPLOAD")["results"][0]
    assert (long["summary"], long["heading"], long["snippet"]) == ("", "Limits", "MAX_UPLOAD is 20 MB.")
    assert agent.read(path="news", offset=long["offset"])["body"].startswith("MAX_UPLOAD is 20 MB.")


def test_a_snippet_leaves_out_front_matter(agent):
    agent.ingest(files=[{"path": "a", "body": "---\ndescription: Rules\nglobs: '*.go'\n---\n# Go\n\nWrap errors."}])
    assert agent.search(query="wrap")["results"][0]["snippet"] == "Wrap errors."


@pytest.mark.parametrize(
    "query", ['"alembic', "alembic AND (", "title:alembic*", "-alembic^2 ~", "alembic\0", "'; -- alembic"]
)
def test_search_syntax_is_only_text(agent, query):
    agent.write(path="db", body="Run alembic first.")
    assert agent.found(query) == ["db"]


def test_query_limits(agent):
    with fails("too_large", "4,096"):
        agent.search(query="x" * 4097)
    with fails("invalid_params", "empty"):
        agent.search(query=" ")


def test_included_projects_are_covered_only_for_their_readers_and_do_not_chain(any_server, agent):
    company, further = any_server.agent(), any_server.agent()
    agent.write(path="own", body="Our own indentation note.")
    company.write(path="style", body="Company indentation is four spaces.", kind="convention")
    further.write(path="far", body="Faraway indentation.")
    projects = any_server.services.projects
    projects.include(CONSOLE, agent.repo, company.repo)
    projects.include(CONSOLE, company.repo, further.repo)
    projects.grant(CONSOLE, further.repo, agent.user, "read")
    assert agent.found("indentation") == ["own"]
    assert (agent.digest()["shown"], agent.digest()["omitted"]) == (1, 0)
    with fails("not_found") as miss:
        agent.read(path="styl")
    assert "style" not in str(miss.value)

    projects.grant(CONSOLE, company.repo, agent.user, "write")
    name = company.repo.rpartition("/")[2]
    labels = {match["path"]: match.get("project") for match in agent.search(query="indentation")["results"]}
    assert labels == {"own": None, "style": name}
    assert agent.read(path="style")["project"] == name
    assert f"style (project {name})" in agent.digest()["text"]
    with fails("not_found", f"included project {name}"):
        agent.delete(path="style")
    agent.write(path="style", body="We use tabs.")
    assert company.read(path="style")["version"] == 1
