"""How prompts, commands and their output are read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mimir.agents.hooks.failures import error_lines
from mimir.agents.hooks.moments import prompt_moment
from mimir.agents.hooks.notes import render_notes
from mimir.agents.hooks.shell import ShellCommand
from mimir.contract.recall import Note

MOMENTS = {
    "correction": [
        "No, we use pnpm here.",
        "no don't mock the database",
        "That’s wrong: amounts are in cents",
        "Actually, the staging port is 8443, not 443.",
        "Use uv, not pip.",
        "I told you not to touch the generated files",
        "You edited the wrong config. It lives in deploy/.",
        "It should be snake_case, not camelCase",
        "Why are you using pip? We use uv.",
        "Don't put imports inside functions, we keep them at the top",
        "Stop adding comments to every line",
        "Why did you use requests instead of httpx?",
        "Thanks. But we never commit to main directly.",
    ],
    "remember": [
        "Remember that deploys are frozen on Fridays.",
        "remember: the VPN is needed for staging",
        "From now on, write the tests first",
        "Looks good. Always run the linter before you commit.",
        "Can you remember that I prefer tabs?",
        "Please save this to memory",
    ],
    None: [
        "go ahead",
        "no",
        "No, thanks. That is all for today.",
        "no problem, carry on",
        "Never mind, it works now",
        "Do you remember where the config is?",
        "I can't remember that command",
        "Add a remember me checkbox to the login form",
        "No-op if the list is empty",
        "Make sure we never lose an order",
        "What is wrong with this test?",
        "Always fails on the second run",
        'Change the message to "No, that is wrong, try again"',
        "Explain this:\n```\n# never call this twice\n```",
        "Don't forget to run the tests",
    ],
}


@pytest.mark.parametrize(("moment", "prompt"), [(moment, each) for moment in MOMENTS for each in MOMENTS[moment]])
def test_durable_moments_are_told_from_other_prompts(moment, prompt):
    assert prompt_moment(prompt) == moment


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("cat a.py 'my notes.md' missing.py", ["a.py", "my notes.md"]),
        ("bash -lc 'nl -ba src/b.py | sed -n 1,9p'", ["src/b.py"]),
        ("cd src; LC_ALL=C sed -i s/x/y/ b.py", ["src/b.py"]),
        ("cat > a.py <<'EOF'\nit's in src/b.py\nEOF\nhead src/*.py", ["a.py", "src/b.py"]),
        ("echo x>>a.py", ["a.py"]),
        ("git --no-pager show HEAD:src/b.py", ["src/b.py"]),
        ("python - <<EOF\nopen('a.py').read()\nEOF", ["a.py"]),
        ("git -C src diff b.py; timeout 5s cat $PWD/a.py", ["src/b.py", "a.py"]),
        ("git log -p -3 -- src/b.py", ["src/b.py"]),
        ("(cd src && ls); cat a.py", ["a.py"]),
        ("cat {a,src/b,missing}.py", ["a.py", "src/b.py"]),
        ("git add a.py && pytest src/b.py; grep -r x src", []),
    ],
)
def test_the_files_of_a_command_are_those_it_reads_or_edits(tmp_path, line, names):
    (tmp_path / "src").mkdir()
    for name in ("a.py", "my notes.md", "src/b.py"):
        (tmp_path / name).touch()
    assert ShellCommand(line).files(tmp_path) == [tmp_path / name for name in names]


@pytest.mark.parametrize(
    ("output", "lines"),
    [
        (
            "=== FAILURES ===\n>   raise KeyError(name)\nE   KeyError: 'port'\n"
            "FAILED t.py::test_a - KeyError: 'port'\n=== 1 failed in 0.1s ===",
            ["KeyError: 'port'"],
        ),
        (
            "\x1b[31merror[E0432]\x1b[0m: unresolved import `serde`\n 1 | use serde::Error;\nwarning: unused: error",
            ["error[E0432]: unresolved import `serde`"],
        ),
        (
            "Error: listen EADDRINUSE: address already in use :::3000\n    at Server.onError (node:net:1)",
            ["Error: listen EADDRINUSE: address already in use :::3000"],
        ),
        ("sh: 1: protoc: not found\nmake: *** [gen] Error 127", ["sh: 1: protoc: not found"]),
        ("test_error_page PASSED\n12 passed, 0 failed\nFound 0 errors.", []),
    ],
)
def test_the_lines_of_an_error_leave_out_frames_and_tallies(output, lines):
    assert error_lines(output) == lines


@given(st.text("abc /*'\"\\|&;<>()\n\0$#-=EOF", max_size=60))
def test_any_command_line_can_be_read(tmp_path, line):
    command = ShellCommand(line)
    assert all(file.is_file() for file in command.files(tmp_path))
    assert all(words for words in command.task)


@given(st.lists(st.tuples(st.text(max_size=300), st.text(max_size=40), st.integers(1, 40)), min_size=1, max_size=3))
def test_any_notes_fit_the_budget_and_each_has_one_heading(parts):
    notes = [Note(path=f"n/{n}", title=title, text=text * times) for n, (title, text, times) in enumerate(parts)]
    rendered = render_notes(notes)
    assert len(rendered.encode()) <= 1400
    assert [line[:7] for line in rendered.splitlines()[1:] if line[0] != " "] == [f"- `{note.path}`" for note in notes]
