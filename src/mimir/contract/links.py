"""Links from one memory to another, as Markdown or `[[wiki]]` links, and the paths that each may mean."""

import posixpath
import re
from contextlib import suppress
from urllib.parse import unquote

from mimir.contract.errors import ServiceError
from mimir.contract.paths import normalize_prefix

ANY_FOLDER = "*/"  # starts a target that matches every path with that ending
MOST_LINKS = 1000
_CODE = re.compile(r"^ {0,3}(`{3,}+|~{3,}+)(?:.*?^ {0,3}\1|.*+)|``[^\n]{1,500}?``|`[^`\n]*+`", re.DOTALL | re.MULTILINE)
_LINK = re.compile(
    r"(?P<wiki>\[\[[^\[\]|\n]{1,500}+)(?:\|[^\[\]\n]{0,500}+)?\]\]"
    r"|(?<![!\w\]])\[[^\[\]]{0,500}+\]\((?:<(?P<spaced>[^<>\n]{1,500}+)>|(?P<inline>[^\s()]{1,500}+))"
    r"|^ {0,3}\[(?!\^)[^\[\]\n]{1,500}+\]:[ \t]*+(?P<defined>\S{1,500}+)[ \t]*+(?:[\"'(]|\r?$)",
    re.MULTILINE,
)
_ELSEWHERE = re.compile(r"[\w+.-]*:|//")
_OTHER_FILE = re.compile(r"\.(?!(?:md|markdown|mdx|mdc|rst|txt|adoc|org)$)[a-z]\w{0,5}$")


def hrefs(body: str) -> list[str]:
    """The distinct addresses that a body links to outside code. A wiki link's keeps its opening `[[`."""
    if not ("](" in body or "[[" in body or "]:" in body):
        return []
    found = (link[link.lastgroup or 0] for link in _LINK.finditer(_CODE.sub("", body)))
    return list(dict.fromkeys(filter(None, map(href_of, found))))[:MOST_LINKS]


def href_of(address: str) -> str:
    """An address less its section and percent-encoding; empty if it leads outside memory."""
    if address.startswith("[["):
        name = address[2:].partition("#")[0].removesuffix("\\").strip()  # a table escapes the | after it
        return f"[[{name}" if name and not _OTHER_FILE.search(name.lower()) else ""
    file = "" if _ELSEWHERE.match(address) else unquote(re.split("[?#]", address)[0])
    return "" if _OTHER_FILE.search(file.lower()) or not file.isprintable() else file


def targets(href: str, path: str) -> list[str]:
    """What a link in the memory at `path` may mean, the likeliest first."""
    name = href.removeprefix("[[")
    beside, from_top = (posixpath.join("/", folder, name) for folder in (posixpath.dirname(path), ""))
    found = []
    for meant in (from_top, beside) if name != href else (beside, from_top):
        with suppress(ServiceError):
            found.append(normalize_prefix(posixpath.normpath(meant)).removesuffix(".md"))
    if name != href and found:
        found.append(ANY_FOLDER + found[0])
    return [target for target in dict.fromkeys(found) if target]


def targets_that_match(path: str) -> list[str]:
    """Every target that can lead to this path."""
    segments = path.removesuffix(".md").split("/")
    return ["/".join(segments), *(ANY_FOLDER + "/".join(segments[start:]) for start in range(1, len(segments)))]
