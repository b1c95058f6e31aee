"""How often a default search shows the answer itself, and how many characters the search costs, through /mcp.

    python -m benchmarks.search.snippets real_files/

data/answers.txt names files in that folder. For each it has questions, with a phrase that the answer must contain.
To measure another version of Mimir, put its src/ first on PYTHONPATH.
"""

import json
from pathlib import Path
from statistics import fmean

from benchmarks import report
from benchmarks.mimir_server import Mimir
from benchmarks.search.notes import read_sections
from benchmarks.stores import Stores
from benchmarks.system import Document

_LARGEST_FILE = 60_000


def shows(match: dict[str, str], phrase: str) -> bool:
    return any(phrase in " ".join(match.get(field, "").split()) for field in ("title", "summary", "heading", "snippet"))


def main() -> None:
    parser = report.command_line(__doc__)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()

    files = [path for path in sorted(options.folder.glob("*/**/*.*")) if path.is_file()]
    files = [path for path in files if path.stat().st_size <= _LARGEST_FILE]
    outcomes = []
    with Stores(options.stores).scratch(Mimir) as mimir, mimir:
        for number, path in enumerate(files):
            mimir.write(Document(number, "", path.read_text()))
        mimir.settle()
        for name, lines in read_sections("answers.txt").items():
            wanted = f"n/{files.index(options.folder / name)}"
            for question, phrase in (line.split(" | ") for line in lines):
                results = mimir.call("memory_search", query=question)["results"]
                right = [match for match in results if match["path"] == wanted]
                size = len(json.dumps(results, separators=(",", ":"), ensure_ascii=False))
                outcomes.append((bool(right), any(shows(match, phrase) for match in right), size))
    found, shown, size = map(fmean, zip(*outcomes, strict=True))
    row = [str(len(outcomes)), f"{found:.0%}", f"{shown:.0%}", f"{size:,.0f}"]
    report.print_table(["Questions", "File found", "Answer shown", "Characters"], [row])
    report.write_json(options.json, found=found, shown=shown, characters=size)


if __name__ == "__main__":
    report.run(main)
