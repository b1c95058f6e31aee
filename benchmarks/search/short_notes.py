"""How often the right short note comes first, through /mcp, on the projects that no weight was fitted to.

    python -m benchmarks.search.short_notes [--part everyday]

To measure another version of Mimir, put its src/ first on PYTHONPATH.
"""

from collections import defaultdict
from statistics import fmean

from benchmarks import report
from benchmarks.mimir_server import Mimir
from benchmarks.search.notes import KINDS, Note, read_notes, read_sections
from benchmarks.stores import Stores


def measure(mimir: Mimir, notes: list[Note], outcomes: dict[str, list[bool]]) -> None:
    mimir.open_empty_project()
    for note in notes:
        similar = mimir.call("memory_write", path=note.path, body=note.body).get("similar")
        if not note.corrects:
            outcomes["Separate facts that are not called duplicates"].append(not similar)
    mimir.settle()
    for note in notes:
        for question in note.questions:
            paths = [match["path"] for match in mimir.call("memory_search", query=question)["results"]]
            outcomes[f"First: {KINDS[note.mark]}"].append(paths[:1] == [note.path])
            outcomes[f"In the top five: {KINDS[note.mark]}"].append(note.path in paths[:5])
            outcomes["Questions that get any result"].append(bool(paths))
    for prompt in read_sections("prompts.txt")["chatter"]:
        results = mimir.call("memory_search", query=prompt)["results"]
        outcomes["Chatter that gets nothing or only weak results"].append(all(match.get("weak") for match in results))


def main() -> None:
    parser = report.command_line(__doc__)
    parser.add_argument("--part", choices=["unseen", "held_out", "everyday", "fit"], default="unseen")
    options = parser.parse_args()

    outcomes: defaultdict[str, list[bool]] = defaultdict(list)
    with Stores(options.stores).scratch(Mimir) as mimir, mimir:
        for notes in read_notes(options.part):
            measure(mimir, notes, outcomes)
    shares = {name: fmean(values) for name, values in sorted(outcomes.items())}
    rows = [[name, f"{share:.0%}", str(len(outcomes[name]))] for name, share in shares.items()]
    report.print_table(["Measure", "Share", "Of"], rows)
    report.write_json(options.json, **shares)


if __name__ == "__main__":
    report.run(main)
