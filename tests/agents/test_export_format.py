from datetime import UTC, datetime

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from mimir.agents.files.discovery import read_note
from mimir.contract.arguments import KINDS, Cite, File
from mimir.contract.errors import InvalidPath
from mimir.contract.files import export_name, parse_file, render_export
from mimir.contract.paths import normalize_path
from mimir.contract.results import Memory

AWKWARD = ["---", "...", "\n", "\r\n", "\r", " ", "\t", "null", "true", "~", ": ", "# ", "'", '"', "\ufeff", "\x85"]
AWKWARD += ["\u2028", "\x1b", "é", "😀", "a", "- ", "&x", "*x", "!", "<<", "\\"]
texts = st.lists(st.sampled_from(AWKWARD), max_size=8).map("".join)
paths = st.lists(st.sampled_from(["a", "/", ".", ".md", "con", "ß", "?", "~", ".git", "1", "é" * 130]), max_size=5)


def normal(parts):
    try:
        return normalize_path("".join(parts)[:500])
    except InvalidPath:
        assume(False)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    path=paths.map(normal),
    title=texts,
    summary=st.none() | texts,
    body=texts,
    kind=st.sampled_from(KINDS),
    pinned=st.booleans(),
    imported=st.booleans(),
    cites=st.lists(st.builds(Cite, texts, st.none() | texts), max_size=2),
)
def test_an_exported_file_reads_back_as_the_same_memory(tmp_path_factory, **fields):
    fields["updated_at"] = datetime(2026, 3, 1, 12, 30, 1, 250, UTC)
    file = tmp_path_factory.getbasetemp().resolve() / "exported.md"
    file.write_bytes(render_export(Memory(version=3, author="ann", **fields)).encode())
    back = parse_file(File("any-name.md", read_note(file), "any-name.md"))
    assert {name: getattr(back, name) for name in fields} == fields


@settings(derandomize=True, deadline=None)
@given(st.sets(paths.map(normal), max_size=6))
def test_export_names_are_portable_and_never_collide(paths):
    names = {export_name(path).casefold() for path in paths}
    assert len(names) == len(paths)
    for name in names:
        assert not any(other.startswith(f"{name}/") for other in names)
        for part in name.split("/"):
            assert len(part.encode()) <= 255
            assert not part.startswith((".", "con."))
            assert "?" not in part
