"""A short map of what the imported files document, folder by folder."""

import re
from collections import defaultdict
from collections.abc import Sequence

from mimir.contract.markdown import shorten
from mimir.contract.paths import depth_of

_LEVELS = 2
_TITLE_CHARS = 40
_LEAST_LINE_BYTES = 90
_MORE = "; …"


def map_lines(imports: Sequence[tuple[str, str]], prefix: str, room: int) -> list[str]:
    """Lines of at most `room` bytes in all, from the path and title of each import. The largest folders are kept."""
    titles: dict[str, list[str]] = defaultdict(list)
    names: dict[str, list[str]] = defaultdict(list)
    for path, title in imports:
        folder = "/".join(path.split("/")[:-1][: depth_of(prefix) + _LEVELS])
        names[folder].append(path[len(folder) :].lstrip("/"))
        titles[folder].append(shorten(title if folder != prefix else f"{path}: {title}", _TITLE_CHARS))
    kept = sorted(titles, key=lambda folder: (folder != prefix, -len(titles[folder])))[: room // _LEAST_LINE_BYTES]
    lines = {}
    for left, folder in zip(range(len(kept), 0, -1), sorted(kept, key=lambda each: len(titles[each])), strict=True):
        start = f"- In {folder}/: " if folder != prefix else "- At the top: "
        line = _line(start, list(dict.fromkeys(titles[folder])), room // left - 1)
        if line.endswith(_MORE) and _are_telling(names[folder]):  # names are shorter, so fewer subjects are left out
            line = _line(start, [name.rsplit(".", 1)[0] for name in names[folder]], room // left - 1) or line
        if line:
            lines[folder] = line
            room -= len(line.encode()) + 1
    return [lines[folder] for folder in sorted(lines)]


def _are_telling(names: Sequence[str]) -> bool:
    """False for names that differ only by a number, as those of proposals and dated notes do."""
    return 2 * len({re.sub(r"\d+", "", name) for name in names}) > len(names)


def _line(start: str, titles: Sequence[str], room: int) -> str:
    """As many of the titles as fit, or nothing if none does."""
    room -= len((start + _MORE).encode())
    for count, title in enumerate(titles):
        if (room := room - len(title.encode()) - 2) < 0:
            return start + "; ".join(titles[:count]) + _MORE if count else ""
    return start + "; ".join(titles)
