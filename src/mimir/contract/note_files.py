"""Which of a folder's files are worth importing, alike for `mimir ingest` and an upload."""

import codecs
import re
from collections.abc import Callable

from mimir.contract.files import EXPORT_MARK

NOT_A_NOTE = "not a note"
OPENING_BYTES = 4096
NOTE = re.compile(
    r"\.(?:md|markdown|mdx|mdc|rst|txt|adoc|asciidoc|org)$|(?:^|/)\.(?:cursor|windsurf|cline|roo)?rules$", re.IGNORECASE
)
_NOT_WORTH_IMPORTING = {
    "licence or boilerplate": re.compile(
        r"(?:^|/)(?:(?i:(?:un)?licen[cs]e|copying|code[-_]of[-_]conduct|third[-_]?party[-_]?(?:notices|licen[cs]es)"
        r"|pull_request_template|issue_template)|(?:LICEN[CS]E|COPYING)[-_.][\w.-]+|[A-Z0-9]+[-_]LICEN[CS]E"
        r"|NOTICES?|AUTHORS|CONTRIBUTORS|PATENTS|COPYRIGHT|OFL)\.\w+$"
        r"|(?:^|/)(?:LICENSES|ISSUE_TEMPLATE|PULL_REQUEST_TEMPLATE)/"
    ),
    "a program's data": re.compile(r"(?:^|/)(?:tests?|testdata|fixtures|templates|static)/.*\.txt$"),
    "a tool's own file": re.compile(
        r"(?:^|/)(?:\.obsidian|\.trash|\.stversions|__MACOSX|logseq/(?:bak|version-files|\.recycle)"
        r"|node_modules|site-packages|[^/]+\.(?:egg|dist)-info)/"
        r"|(?:^|/)(?:(?:CMakeLists|robots|requirements)\.txt|\._[^/]*|\.#[^/]*)$|\.excalidraw\.md$"
    ),
}
_MAYBE_PACKAGES = re.compile(r"(?:requirements|constraints)(?:[^/]*|/[^/]*)\.txt$")
_PACKAGE_LINE = re.compile(rb"\s*(?:$|#|-[-a-z]|[\w.\[\],+:/-]+\s*(?:$|[=<>~!]=|[<>;@#\\]))")


def why_left_out(name: str, opening: Callable[[], bytes], folder: str = "") -> str | None:
    """The reason to pass over a file that was found in `folder`, or None. `opening` reads its first bytes."""
    if not NOTE.search(name) or (_MAYBE_PACKAGES.search(f"{folder}/{name}") and _lists_packages(opening())):
        return NOT_A_NOTE
    reason = next((reason for reason, names in _NOT_WORTH_IMPORTING.items() if names.search(name)), None)
    # An exported memory comes back whatever it is called.
    return None if reason and EXPORT_MARK.encode() in opening()[:40] else reason


def _lists_packages(opening: bytes) -> bool:
    """Tells pip's requirements from a product's."""
    lines = [*filter(None, opening.removeprefix(codecs.BOM_UTF8).replace(b"\0", b"").splitlines())]
    return sum(bool(_PACKAGE_LINE.match(line)) for line in lines) >= 0.8 * len(lines)
