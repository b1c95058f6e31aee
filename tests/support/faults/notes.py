"""Made-up notes in any number, with word frequencies like those of prose."""

import random
from itertools import accumulate

from mimir.contract.limits import INGEST_FILES

_dice = random.Random(0)
_WORDS = [
    "".join(_dice.choice("bcdfghklmnprstvz") + _dice.choice("aeiou") for _ in range(2 + rank % 3))
    for rank in range(30_000)
]
_WEIGHTS = list(accumulate(1 / rank for rank in range(10, len(_WORDS) + 10)))


def words(dice, count):
    return " ".join(dice.choices(_WORDS, cum_weights=_WEIGHTS, k=count))


def batches(count, seed=0):
    """The `files` of one ingest after another. Each note has about 600 characters, and its number as `ID_7`."""
    dice = random.Random(seed)
    for start in range(0, count, INGEST_FILES):
        yield [
            {
                "path": f"part{number // 1000}/note{number}.md",
                "body": f"# {words(dice, 4)}\n\n{words(dice, 15)}.\n\n{words(dice, 60)} ID_{number}.",
            }
            for number in range(start, min(count, start + INGEST_FILES))
        ]


def load(agent, count, seed=0):
    for files in batches(count, seed):
        assert agent.ingest(files=files)["written"] == len(files)
