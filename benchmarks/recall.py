"""How many of the ten nearest memories the vector scan finds, against comparing every passage exactly.

    python -m benchmarks.recall sections.jsonl.xz --size 100000

It reads the kept SQLite store of benchmarks.scale in process, since /mcp shows only the fused ranking.
"""

from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks import report
from benchmarks.mimir_server import Mimir
from benchmarks.sections import draw_queries, read_sections
from benchmarks.stores import Stores
from benchmarks.system import TOP
from mimir.access.caller import CONSOLE
from mimir.search.candidates import POOL
from mimir.server.services import Services
from mimir.server.settings import Settings

QUERIES = 300


def main() -> None:
    parser = report.command_line(__doc__)
    parser.add_argument("sections", type=Path, help="JSON Lines with `title` and `text`, plain or .xz")
    parser.add_argument("--size", type=int, default=100_000)
    options = parser.parse_args()

    sections = read_sections(options.sections, options.size)
    with (
        Stores(options.stores).scratch(Mimir, sections) as store,
        Services(Settings(data_dir=str(store.folder / "data"))) as services,
    ):
        components, (project,) = services.memory.components, services.projects.all(CONSOLE)
        embedder = components.model.fetch()
        index, shortfall = components.indexes.for_search(project, embedder)
    assert embedder and not shortfall, shortfall or components.model.problem
    vectors, shares = index.vectors, []
    every_row = np.arange(vectors.count)
    for query in draw_queries(sections[:10_000])[:QUERIES]:
        if (asked := embedder.embed_query(query)) is not None:
            best = np.full(len(index.entries), -1, np.float32)
            np.maximum.at(best, vectors.slots[: vectors.count], vectors.cosines(asked, every_row))
            found = vectors.nearest(asked, index.alive, POOL)[:TOP]
            # By score, not by identity: the sections hold exact copies, which tie.
            shares.append(np.count_nonzero(best[found] >= np.sort(best)[-TOP]) / TOP)
    print(f"Recall@{TOP} over {len(shares)} queries and {vectors.count:,} passages: {mean(shares):.3f}")
    report.write_json(options.json, size=options.size, recall=mean(shares))


if __name__ == "__main__":
    report.run(main)
