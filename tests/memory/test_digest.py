import pytest
from hypothesis import given
from hypothesis import strategies as st

from mimir.contract.arguments import KINDS, Cite
from mimir.contract.results import STALE_MARK
from mimir.memory.digest.layout import Material, Note, lay_out
from mimir.memory.store import records, uses
from mimir.storage import clock

WORDS = st.text("ab 日é🎉", min_size=1, max_size=200)
NOTES = st.tuples(
    WORDS, WORDS, st.booleans(), st.sampled_from([[], [Cite("a")]]), st.sampled_from(KINDS), st.booleans()
)


@given(st.lists(NOTES, max_size=40), st.integers(1, 1500), st.integers(0, 60), st.booleans())
def test_never_over_budget_even_once_every_citation_is_marked(fields, tokens, folders, is_local):
    notes = [Note(n, f"f/{n}", title, summary, None, *rest) for n, (title, summary, *rest) in enumerate(fields)]
    listed = [(f"folder{number}", 3) for number in range(folders)]
    material = Material(is_local=is_local, prefix="", name="shop", total=len(notes), notes=notes, folders=listed)
    material.imports = [(f"d{n % 7}/{n}", note.title) for n, note in enumerate(notes)]
    digest = lay_out(material, 3 * tokens)
    lines = digest.text.split("\n")
    for cited in digest.cited:
        assert lines[cited.line].startswith(f"- {cited.path}: ")
        lines[cited.line] = lines[cited.line].removesuffix(STALE_MARK) + STALE_MARK
    assert len("\n".join(lines).encode()) <= 3 * tokens
    assert digest.shown == sum(line.startswith("- f/") for line in lines) == len(notes) - digest.omitted


def test_what_matters_comes_first_and_imports_do_not_crowd_it_out(agent):
    agent.write(path="rules/pin", body="Never push to main.", pinned=True)
    for kind in ("decision", "gotcha", "convention", "note"):
        agent.write(path=f"team/{kind}", body=f"A {kind} of ours.", kind=kind)
    imports = [
        {"path": f"d{n % 5}/{n}", "body": f"---\nkind: decision\n---\nRecord {n}. " + "word " * 30} for n in range(150)
    ]
    agent.ingest(files=[*imports, {"path": "zoo/feeding", "body": "Feed the walrus at noon."}])
    digest = agent.digest(budget_tokens=500)
    text = digest["text"]
    order = [text.index(path) for path in ("rules/pin", "team/convention", "team/gotcha", "team/decision", "team/note")]
    assert order == sorted(order)
    assert all(f"{folder}/ (" in text for folder in ("rules", "team", "zoo", "d0", "d4"))
    assert "not orders" in text
    assert f"Left out: {digest['omitted']} more" in text
    assert digest["shown"] + digest["omitted"] == 156
    assert len(text.encode()) <= 1500
    assert "## For this task\n- zoo/feeding" in agent.digest(budget_tokens=500, query="walrus")["text"]


def test_an_included_project_has_a_share_and_no_more():
    own = [Note(n, f"own/{n}", "Title", "word " * 20, None, False, [], "procedure") for n in range(16)]
    theirs = [
        Note(n, f"co/{n}", "Title", "word " * 20, "co", False, [], "convention", updated_at=9) for n in range(20, 99)
    ]
    text = lay_out(Material(is_local=False, prefix="", total=95, notes=own + theirs), 3000).text
    assert text.count("- own/") == 16
    assert text.count("- co/") >= 4


def test_memories_in_use_outlast_any_number_of_newer_ones(agent):
    used = [f"old/{number}" for number in range(5)]
    for path in (*used, "old/unread"):
        agent.write(path=path, body=f"The lesson of {path}, which took a day to learn.")
    newer = "---\nmimir_export: 1\npath: new/{0}\ntitle: Note {0}\nkind: gotcha\n---\nSomething newer, number {0}."
    agent.ingest(files=[{"path": f"{number}.md", "body": newer.format(number)} for number in range(200)])
    for _ in range(3):
        assert "old/1" not in agent.digest(budget_tokens=600)["text"]  # and being shown would not count as use
    for path in used * 2:
        agent.read(path=path)
    often_used = agent.digest(budget_tokens=600)["text"].partition("## Often used\n")[2].partition("\n\n")[0]
    assert sorted(line.split()[1].rstrip(":") for line in often_used.splitlines()) == used


def test_a_use_fades_by_half_in_a_month(server, monkeypatch):
    agent, database, started = server.agent(), server.services.database, clock.now()
    agent.write(path="note", body="Text")
    with database.read() as connection:
        memory = records.at_path(
            connection, server.services.projects.get(agent_caller(server, agent), agent.repo).id, "note"
        )
    counter = uses.UseCounter(database)
    for days, times in ((0, 4), (60, 1)):
        monkeypatch.setattr(clock, "now", lambda days=days: started + days * clock.DAY)
        counter.count([memory] * times)
        counter.flush()
    with database.read() as connection:
        assert uses.of(connection, [memory.id])[memory.id][:2] == (5, pytest.approx(2))


def agent_caller(server, agent):
    return server.services.keys.authenticate(f"Bearer {agent.key}")


def test_many_imports_are_a_short_map(server):
    agent = server.agent()
    topics = {"docs": ["Quickstart", "Signals"], "docs/patterns": [f"Pattern {number}" for number in range(150)]}
    files = [
        {"path": f"{folder}/{title}.md", "body": f"# {title}\n\nA long account of it."}
        for folder, titles in topics.items()
        for title in titles
    ]
    agent.ingest(files=[*files, {"path": "README.md", "body": "# Shop"}])
    text = agent.digest()["text"]
    assert "- At the top: readme: Shop\n- In docs/: Quickstart; Signals\n- In docs/patterns/: Pattern 0; " in text
    assert "A long account" not in text
    assert len(text) < 2000


def test_the_map_names_every_subject_and_a_short_digest_puts_notes_first(server):
    agent = server.agent()
    names = [f"{first}-{second}" for first in ("add", "list", "test", "use", "watch") for second in "abcdefgh"]
    agent.ingest(
        files=[{"path": f"docs/{name}.md", "body": f"# All that is known about {name} so far"} for name in names]
    )
    assert f"- In docs/: {'; '.join(names)}\n" in agent.digest()["text"]
    for name in names[:12]:
        agent.write(path=f"traps/{name}", kind="gotcha", body=f"Running {name} twice corrupts the cache of the build.")
    short = agent.digest(budget_tokens=400)["text"]
    assert short.count("- traps/") == 12
