"""Whether a memory's citations still hold in a checkout.

A citation comes from someone else, so a verdict must reveal nothing about a file outside the checkout or one that git
ignores. Those are never opened.
"""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mimir import redact
from mimir.agents.git.checkout import Checkout, records
from mimir.contract.arguments import Cite, StaleCite
from mimir.contract.errors import InvalidParams
from mimir.contract.files import text_hash
from mimir.contract.instructions import without_block
from mimir.contract.text import decode, decode_note

LARGEST_FILE = 32 * 1024 * 1024
UNREADABLE = b"\0"
_MOST_ARGUMENTS = 50
_LINE_HASH = "line:"
_ELSEWHERE = re.compile(r"~/|[A-Za-z]{2,}:(?!\d+(?:[-:]\d+)?$)")  # home, a URL, or the `outside:` of an import
_LINES = re.compile(r"(?::\d+(?:[-:]\d+)?|#[\w-]+)$")
_ASCII = re.compile(r"[\x00-\x7f]+")
_SPACE = re.compile(r" (?:(?<!\d )|(?!\d))")


def stale_cites(checkout: Checkout, cites: Iterable[Cite]) -> dict[Cite, StaleCite]:
    by_name: dict[str, list[Cite]] = defaultdict(list)
    for cite in set(cites):
        if name := file_name(checkout, cite.file):
            by_name[name].append(cite)
    gone = {name for name in by_name if is_missing(checkout.root / name)}
    present = {name for name in by_name if os.path.exists(checkout.root / name)}  # noqa: PTH110 (it never raises)
    quoted = {name for name in present if any(cite.quote or cite.hash for cite in by_name[name])}
    viewable, ignored = _open_to_view(checkout, gone | quoted, gone)
    # An import whose file git has come to ignore was withdrawn. Saying so needs no look at the file.
    stale = {cite: StaleCite(cite.file, "file_gone") for name in ignored for cite in by_name[name] if cite.hash}
    for name in viewable:
        stale |= judge(by_name[name], None if name in gone else _read(checkout.root / name))
    return stale


def judge(cites: list[Cite], data: bytes | None) -> dict[Cite, StaleCite]:
    """The stale ones among the citations of one file, given its bytes or None if it is gone."""
    if data is None:
        return {cite: StaleCite(cite.file, "file_gone") for cite in cites}
    stale = {cite: StaleCite(cite.file, "quote_gone") for cite in _lost_quotes(data, [c for c in cites if c.quote])}
    return stale | {cite: StaleCite(cite.file, "file_changed") for cite in _lost_hashes(data, cites)}


def viewable_bytes(checkout: Checkout, names: set[str]) -> dict[str, bytes]:
    return {name: _read(checkout.root / name) for name in names - ignored_by_git(checkout, names)}


def lines_of(data: bytes) -> set[str]:
    """A text file's lines, whatever their spacing."""
    return set() if b"\0" in data else {" ".join(line.split()) for line in data.decode(errors="replace").splitlines()}


def line_hash(line: str) -> str:
    return _LINE_HASH + text_hash(line.replace(" ", ""))


def legacy_hash(data: bytes) -> str | None:
    """Identifies a note that is not Unicode, without knowing its encoding. None for any other note."""
    with suppress(InvalidParams):
        decode(data)
        return None
    return text_hash(redact.scan(without_block(data.decode("latin-1").replace("\r\n", "\n")))[0])


def verdict(cites: Iterable[Cite], stale: dict[Cite, StaleCite]) -> list[StaleCite]:
    return list(dict.fromkeys(stale[cite] for cite in cites if cite in stale))


def file_name(checkout: Checkout, cited: str) -> str | None:
    """The name from the checkout's root, links followed and `:42` or `#L42` dropped; None if it lies elsewhere."""
    if _ELSEWHERE.match(cited) or "\0" in cited:
        return None
    cited = _as_spelt_on_disk(checkout.root, cited.replace("\\", "/"))
    if not os.path.lexists(checkout.root / cited):
        cited = _as_spelt_on_disk(checkout.root, _LINES.sub("", cited))
    real = Path(os.path.realpath(checkout.root / cited))
    if not real.is_relative_to(checkout.root) or real == checkout.root:
        return None
    name = real.relative_to(checkout.root).as_posix()
    return None if ".git" in name.lower().split("/") else name


def portable_name(checkout: Checkout, cited: str, folder: Path) -> str:
    """A name given from the top of the disk or from a subfolder, as teammates' checkouts will know it."""
    if _ELSEWHERE.match(cited) or "\0" in cited:
        return cited
    in_folder = os.path.lexists(folder / cited) and not os.path.lexists(checkout.root / cited)
    if in_folder or Path(cited).is_absolute():
        return file_name(checkout, str(folder / cited)) or cited
    return cited


def is_missing(file: Path) -> bool:
    """False where that cannot be told, as in a folder that may not be read."""
    try:
        file.lstat()
    except (OSError, ValueError) as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def not_fetched(checkout: Checkout, missing: set[str]) -> set[str]:
    """Those that are missing only from a sparse checkout or an empty submodule."""
    if not missing:
        return set()
    tags, absent = _index_tags(checkout, missing), _empty_submodules(checkout)
    return {name for name in missing if tags.get(name) == "S" or name.startswith(absent)}


def _as_spelt_on_disk(root: Path, name: str) -> str:
    """Finds a name whether its accents are composed on disk or, as macOS writes them, decomposed."""
    if name.isascii():
        return name
    found = Path()
    for segment in Path(name).parts:
        spellings = (segment, unicodedata.normalize("NFC", segment), unicodedata.normalize("NFD", segment))
        found /= next((each for each in spellings if os.path.lexists(root / found / each)), segment)
    return found.as_posix()


def ignored_by_git(checkout: Checkout, names: set[str]) -> set[str]:
    """Those that git ignores and does not track."""
    folders = {checkout.root / name.rpartition("/")[0] for name in names}
    if linked := {folder for folder in folders if os.path.realpath(folder) != str(folder)}:  # git refuses to say
        names = {name for name in names if checkout.root / name.rpartition("/")[0] not in linked}
    if not names:
        return names
    listed = "".join(f"./{name}\0" for name in names)  # ./ keeps a leading colon from being pathspec magic
    matched = checkout.git("check-ignore", "--no-index", "-z", "--stdin", stdin=listed, ok=(0, 1))
    ignored = {name.removeprefix("./") for name in records(matched)}
    return ignored - _index_tags(checkout, ignored).keys() if ignored else set()


def _open_to_view(checkout: Checkout, names: set[str], gone: set[str]) -> tuple[set[str], set[str]]:
    """The names less what git ignores or has not fetched; and what it ignores."""
    ignored = ignored_by_git(checkout, names)
    return names - ignored - not_fetched(checkout, gone), ignored


def _index_tags(checkout: Checkout, names: set[str]) -> dict[str, str]:
    only = sorted(names) if len(names) <= _MOST_ARGUMENTS else []
    index = checkout.git("--literal-pathspecs", "ls-files", "-z", "-t", "--", *only)
    return {record[2:]: record[0] for record in records(index)}


def _empty_submodules(checkout: Checkout) -> tuple[str, ...]:
    if not (checkout.root / ".gitmodules").is_file():
        return ()
    found = checkout.git("config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$", ok=(0, 1, 128))
    folders = [record.partition("\n")[2] for record in records(found)]
    return tuple(f"{folder}/" for folder in folders if not os.path.lexists(checkout.root / folder / ".git"))


def _read(file: Path) -> bytes:
    """A file that cannot be judged reads as binary."""
    try:
        return file.read_bytes() if file.is_file() and file.stat().st_size <= LARGEST_FILE else UNREADABLE
    except OSError:
        return UNREADABLE


def _lost_hashes(data: bytes, cites: list[Cite]) -> list[Cite]:
    """The citations whose hash is of a line that the file lacks, or of a note that it no longer is."""
    lost = {cite.hash for cite in cites if cite.hash} if data != UNREADABLE else set()
    if any(each.startswith(_LINE_HASH) for each in lost):
        lost -= set(map(line_hash, lines_of(data)))
    if any(not each.startswith(_LINE_HASH) for each in lost):
        try:
            text = decode_note(data)
        except InvalidParams:
            lost.discard(legacy_hash(data) or "")
        else:
            lost.discard(text_hash(text))
            if lost:  # an import's hash is of its text with the secrets masked
                lost.discard(text_hash(redact.scan(text)[0]))
    return [cite for cite in cites if cite.hash in lost]


def _lost_quotes(data: bytes, cites: list[Cite]) -> list[Cite]:
    if not cites:
        return []
    try:
        text, parts = decode(data), {cite: [cite.quote or ""] for cite in cites}
    except InvalidParams:
        if b"\0" in data:
            return []
        # Whatever the encoding is, it spells ASCII as ASCII, so those parts of a quote can still be judged.
        text = data.decode("ascii", errors="replace")
        parts = {cite: _ASCII.findall(unicodedata.normalize("NFC", cite.quote or "")) for cite in cites}
    doubtful = [cite for cite in cites if not all(_holds(text, part) for part in parts[cite])]
    squeezed = _squeeze(text) if doubtful else ""
    return [cite for cite in doubtful if not all(_holds(squeezed, _squeeze(part)) for part in parts[cite])]


def _squeeze(text: str) -> str:
    """Composes accents and drops white space, except what keeps two numbers apart."""
    return _SPACE.sub("", " ".join(unicodedata.normalize("NFC", text).split()))


def _holds(text: str, quote: str) -> bool:
    """`PORT = 80` is not in `PORT = 8080`: a number at either end of the quote must end there in the text too."""
    if quote not in text:
        return False
    pattern = re.escape(quote)
    if quote[:1].isdigit():
        pattern += rf"(?<!\d{pattern})"
    if quote[-1:].isdigit():
        pattern += r"(?![._]?\d)"
    return re.search(pattern, text) is not None
