"""How long `mimir ingest .` takes in a large repository until all is searchable, with a server and with none.

    python -m benchmarks.first_ingest sections.jsonl.xz --size 3000

The repository holds the file's first SIZE sections, five to a committed Markdown file. With a server, the command
returns once keywords find everything, and the server embeds afterwards. With none, the command embeds too.
"""

from collections.abc import Sequence
from pathlib import Path
from time import perf_counter

from benchmarks import report
from benchmarks.commands import MIMIR, Shell
from benchmarks.mimir_server import Mimir
from benchmarks.sections import read_sections
from benchmarks.stores import Stores
from benchmarks.system import Document

SECTIONS_A_FILE = 5
COLUMNS = {
    "command": "Command returns (s)",
    "searchable": "All searchable by meaning (s)",
    "unchanged": "Again, unchanged (s)",
}


def commit_notes(shell: Shell, sections: Sequence[Document]) -> None:
    for start in range(0, len(sections), SECTIONS_A_FILE):
        parts = (f"## {section.titled_text}" for section in sections[start : start + SECTIONS_A_FILE])
        shell.put(f"docs/part{start // 500}/note{start}.md", "\n\n".join(parts))
    shell.run("git", "add", "docs")
    shell.run("git", "-c", "user.name=Benchmark", "-c", "user.email=b@example.com", "commit", "--quiet", "-m", "Notes")


def measure(server: Mimir, sections: Sequence[Document], *, local: bool) -> dict[str, float]:
    shell = Shell(server, local=local)
    commit_notes(shell, sections)
    if local:
        server.stop()
    start = perf_counter()
    shell.run(MIMIR, "ingest", ".", expect=" 0 unchanged")
    seconds = {"command": perf_counter() - start}
    if not local:
        server.settle()
    shell.run(MIMIR, "search", "--", sections[0].titled_text[:200], expect="docs/")
    seconds["searchable"] = perf_counter() - start
    start = perf_counter()
    shell.run(MIMIR, "ingest", ".", expect="0 written")
    return seconds | {"unchanged": perf_counter() - start}


def main() -> None:
    parser = report.command_line(__doc__)
    parser.add_argument("sections", type=Path)
    parser.add_argument("--size", type=int, default=3000)
    options = parser.parse_args()
    sections = read_sections(options.sections, options.size)
    rows = {}
    for name, local in (("With a server", False), ("With no server", True)):
        with Stores(options.stores).scratch(Mimir) as server, server:
            rows[name] = measure(server, sections, local=local)
    lines = [[name, *(report.figure(row[key]) for key in COLUMNS)] for name, row in rows.items()]
    report.print_table([f"{options.size:,} sections", *COLUMNS.values()], lines)
    report.write_json(options.json, size=options.size, rows=rows)


if __name__ == "__main__":
    report.run(main)
