"""What each tool takes. The schemas offered to models leave out the CLIENT_ONLY fields."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

Kind = Literal["note", "decision", "gotcha", "convention", "procedure", "import"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Operation = Literal["write", "edit", "import", "restore", "move", "merge", "undo", "delete", "supersede", "prune"]
Role = Literal["read", "write", "owner"]

MAX_INT = 2**31 - 1
Count = Annotated[int, Meta(ge=1, le=MAX_INT)]
Position = Annotated[int, Meta(ge=0, le=MAX_INT)]
CLIENT_ONLY = frozenset({"with_cites", "source", "new_body", "hash", "origin", "holding", "unmerged", "is_ignored"})


class Arguments(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Cite(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    file: str
    quote: str | None = None
    hash: str | None = None  # of an import's text or of one line, on the citations that a checkout is given to check


class Evidence(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What the files must have, and have lost, for an unmerged version of a memory to be true of them."""

    present: Annotated[list[Cite], Meta(max_length=100)] = []
    absent: Annotated[list[Cite], Meta(max_length=100)] = []


class Origin(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Where in git a write comes from."""

    commit: Annotated[str, Meta(pattern="^([0-9a-f]{7,64})?$")] = ""
    branch: Annotated[str, Meta(max_length=1000)] = ""
    base_at: Annotated[int, Meta(ge=0, le=2**40)] = 0  # the commit time of the default branch as fetched, in seconds
    unmerged: Evidence | None = None  # given if it rests on code that the default branch does not have


class Scoped(Arguments, kw_only=True):
    project: str | None = None
    repo: str | None = None
    origin: Origin | None = None
    # The ids of the branch versions that hold in the caller's checkout. None: the caller has no checkout to ask.
    holding: Annotated[list[Count], Meta(max_length=1000)] | None = None


class Tree(Scoped, kw_only=True):
    path_prefix: str | None = None
    depth: Annotated[Count, Meta(description="Collapse folders below this many levels")] | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 200
    cursor: str | None = None


class Read(Scoped, kw_only=True):
    path: str
    level: Annotated[Literal["L0", "L1", "L2"], Meta(description="L0 title, L1 + summary, L2 + body")] = "L2"
    version: Count | None = None
    branch: Annotated[str, Meta(description="Read the unmerged version from this branch")] | None = None
    offset: Annotated[Position, Meta(description="A hit's offset, or next_offset of the previous page")] = 0
    length: Annotated[Count, Meta(description="Characters to read")] | None = None


class Search(Scoped, kw_only=True):
    query: Annotated[str, Meta(description="Optional with a filter")] = ""
    kind: Kind | None = None
    file: Annotated[str, Meta(description="Only memories that cite this file or folder")] | None = None
    since: Annotated[str, Meta(description="A date, or an age such as 7d")] | None = None
    order: Literal["best", "newest"] = "best"
    path_prefix: str | None = None
    limit: Annotated[int, Meta(ge=1, le=50)] = 10
    with_cites: bool = False


class Digest(Scoped, kw_only=True):
    budget_tokens: Annotated[int, Meta(ge=1, le=100_000)] = 2000
    query: Annotated[str, Meta(description="The task at hand")] | None = None
    path_prefix: str | None = None
    with_cites: bool = False


class Write(Scoped, kw_only=True):
    path: Annotated[str, Meta(description="Stable, such as auth/token-rotation")]
    body: Annotated[str, Meta(description="Markdown")]
    title: str | None = None
    summary: str | None = None
    kind: Kind | None = None
    pinned: Annotated[bool, Meta(description="Put first in every digest")] | None = None
    expected_version: Annotated[Position, Meta(description="Fail unless current; 0 = must not exist")] | None = None
    supersedes: Annotated[list[str], Meta(description="Paths that this makes obsolete")] = []
    cites: Annotated[list[Cite], Meta(description="Repo files and exact quotes that it rests on")] = []
    clear_cites: bool = False


class Edit(Scoped, kw_only=True):
    path: str
    find: Annotated[str, Meta(description="Exact text that is in the body once")] | None = None
    replace: Annotated[str, Meta(description="Empty removes the text")] | None = None
    append: str | None = None
    new_body: str | None = None  # for an editor, which has the whole text
    title: str | None = None
    summary: str | None = None
    kind: Kind | None = None
    pinned: bool | None = None
    cites: list[Cite] = []
    clear_cites: bool = False
    expected_version: Count | None = None


class Move(Scoped, kw_only=True):
    path: Annotated[str, Meta(description="A memory or a folder")]
    to: Annotated[str, Meta(description="The new path; ending in / means inside that folder")] | None = None
    to_project: Annotated[str, Meta(description="A project's name or repo")] | None = None
    expected_version: Count | None = None


class File(Struct, forbid_unknown_fields=True, omit_defaults=True):
    path: str
    body: str
    source: str | None = None  # the file's name in the repository, to be cited
    unmerged: bool = False  # the default branch has another text of this file
    is_ignored: bool = False  # by git, so no checkout can tell whether it has changed
    hash: Annotated[str, Meta(pattern="^[0-9a-f]{16}$")] | None = None  # of a file that is not Unicode


class Ingest(Scoped, kw_only=True):
    files: list[File]
    path_prefix: str | None = None
    overwrite: Annotated[bool, Meta(description="Also replace edited and deleted memories")] = False


class Delete(Scoped, kw_only=True):
    path: str
    expected_version: Count | None = None


class History(Scoped, kw_only=True):
    path: str
    limit: Annotated[int, Meta(ge=1, le=500)] = 100
    cursor: str | None = None


class ProjectList(Arguments, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 200
    cursor: str | None = None


class Restore(Scoped, kw_only=True):
    path: str
    version: Count | None = None
    expected_version: Annotated[Count, Meta(description="Fail unless this is the latest")] | None = None


class Listing(Scoped, kw_only=True):
    path_prefix: str | None = None
    cursor: str | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 500
    with_bodies: bool = False


class StaleCite(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    file: str
    reason: Literal["file_gone", "quote_gone", "file_changed"]
    renamed_to: str | None = None


class Verdict(Struct, forbid_unknown_fields=True):
    path: str
    version: Count
    stale: list[StaleCite]  # empty clears a stored verdict


class Report(Scoped, kw_only=True):
    commit: Annotated[str, Meta(pattern="^[0-9a-f]{7,64}$")]
    verdicts: list[Verdict]


class AtPath(Scoped, kw_only=True):
    path: str


class Merge(Scoped, kw_only=True):
    ids: Annotated[list[Count], Meta(max_length=1000)]  # of branch versions


class Prune(Scoped, kw_only=True):
    paths: list[str]
