"""What hooks and the server exchange for recall, and the parts of it that a user can switch off."""

from hashlib import blake2s
from typing import Annotated, Literal, get_args

from msgspec import Meta, field

from mimir.contract.arguments import Cite, Scoped
from mimir.contract.limits import QUERY_CHARS
from mimir.contract.results import Part, Result

Feature = Literal["prompts", "files", "errors", "subagents", "compaction", "capture"]
FEATURES: tuple[Feature, ...] = get_args(Feature)

RECALL_TOOL = "memory_recall"
FROM_HOOK = "mimir/hook"  # true in a call's `_meta` when a hook makes it, and no model or person
MOST_NOTES = 3
MOST_ERRORS = 3
MOST_FILES = 20
MOST_SEEN = 2000
Query = Annotated[str, Meta(max_length=QUERY_CHARS)]


class Recall(Scoped, kw_only=True):
    """`seen` has the `seen_key` of each memory to leave out. With nothing to match, the call only loads the index."""

    prompt: Query = ""
    errors: Annotated[list[Query], Meta(max_length=MOST_ERRORS)] = field(default_factory=list)
    files: Annotated[list[str], Meta(max_length=MOST_FILES)] = field(default_factory=list)
    seen: Annotated[list[str], Meta(max_length=MOST_SEEN)] = field(default_factory=list)


class Named(Part, kw_only=True):
    path: str
    project: str | None = None  # set unless it is the call's own


class Note(Named, kw_only=True):
    title: str
    text: str
    partial: bool = False  # `text` is an excerpt of the body
    stale: bool = False
    cites: list[Cite] = field(default_factory=list)


class Recalled(Result, kw_only=True):
    notes: list[Note]
    related: Named | None = None  # the written memory nearest in subject, even if it was seen
    may_write: bool = False


def seen_key(project: str | None, path: str) -> str:
    return blake2s(ascii((project, path.strip("/").removesuffix(".md"))).encode(), digest_size=6).hexdigest()


def features_in(names: str) -> list[Feature]:
    """The features in a list separated by commas, in which `all` stands for every one."""
    given = names.lower().replace(",", " ").split()
    return [feature for feature in FEATURES if feature in given or "all" in given]
