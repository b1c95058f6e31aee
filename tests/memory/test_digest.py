from hypothesis import given
from hypothesis import strategies as st

from mimir.contract.arguments import KINDS, Cite
from mimir.contract.results import STALE_MARK
from mimir.memory.digest.layout import Material, Note, lay_out

WORDS = st.text("ab 日é🎉", min_size=1, max_size=200)
NOTES = st.tuples(
    WORDS, WORDS, st.booleans(), st.sampled_from([[], [Cite("a")]]), st.sampled_from(KINDS), st.booleans()
)


@given(st.lists(NOTES, max_size=40), st.integers(1, 1500), st.integers(0, 60), st.booleans())
def test_never_over_budget_even_once_every_citation_is_marked(fields, tokens, folders, is_local):
    notes = [Note(n, f"f/{n}", title, summary, None, *rest) for n, (title, summary, *rest) in enumerate(fields)]
    listed = [(f"folder{number}", 3) for number in range(folders)]
    material = Material(is_local=is_local, prefix="", name="shop", total=len(notes), notes=notes, folders=listed)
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
