"""What each tool gives back. A field at its default is left off the wire."""

from datetime import datetime

from msgspec import Struct

from mimir.contract.arguments import Cite, Evidence, Kind, Operation, Role, StaleCite

# Ends a stale memory's line in a digest. Every cited line has room for it within the budget.
STALE_MARK = " [STALE: the code it cites has changed]"


class Part(Struct, kw_only=True, omit_defaults=True):
    pass


class BranchVersion(Part, kw_only=True):
    """What a checkout needs to tell whether an unmerged version of a memory holds there."""

    id: int
    branch: str
    cites: list[Cite]
    current_cites: list[Cite]
    evidence: Evidence
    is_own: bool = False  # the caller wrote it


class Result(Part, kw_only=True):
    hint: str | None = None  # advice for the model; it travels as a second text block
    branch_versions: list[BranchVersion] = []  # of the memories in the result, for a caller that sent `holding`


class Entry(Part, kw_only=True):
    path: str
    title: str


class Folder(Part, kw_only=True):
    path: str
    count: int


class Tree(Result, kw_only=True):
    entries: list[Entry]
    folders: list[Folder]
    next_cursor: str | None


class Staleness(Part, kw_only=True):
    cites: list[StaleCite]
    commit: str | None = None


def with_source_hash(cites: list[Cite], source: str | None, source_hash: str | None) -> list[Cite]:
    """The citations as a checkout checks them: an import's source must still have the imported text."""
    if not source_hash:
        return cites
    return [Cite(cite.file, hash=source_hash) if cite == Cite(source or "") else cite for cite in cites]


class Memory(Result, kw_only=True):
    path: str
    title: str
    summary: str | None = None
    body: str | None = None
    kind: Kind
    version: int
    updated_at: datetime
    author: str
    pinned: bool = False
    imported: bool = False  # came from a file, and nobody has edited it since
    cites: list[Cite] = []
    stale: Staleness | None = None
    superseded_by: str | None = None
    project: str | None = None  # set when it comes from an included project
    next_offset: int | None = None
    linked_from: list[Entry] = []
    source: str | None = None  # the file of an import
    source_hash: str | None = None
    commit: str | None = None  # where it was written, if that was in a checkout
    branch: str | None = None
    unmerged: bool = False  # this version is kept beside the current one until its branch is merged
    other_version: str | None = None  # says that there is one

    @property
    def checked_cites(self) -> list[Cite]:
        return with_source_hash(self.cites, self.source, self.source_hash)


class Match(Part, kw_only=True):
    path: str
    title: str
    summary: str  # what it adds to the title; empty where there is a snippet, and for lesser results
    updated_at: datetime | None = None  # None for a weak result that shows no text
    score: float | None = None  # None in a list that has no query
    weak: bool = False  # among the closest, but unlikely to be the answer
    snippet: str | None = None
    heading: str | None = None  # the nearest one above the snippet
    offset: int = 0  # of the snippet in the body, for memory_read
    project: str | None = None
    stale: Staleness | None = None
    other_version: str | None = None
    cites: list[Cite] = []  # with `with_cites`, and only for the current project


class Search(Result, kw_only=True):
    results: list[Match]


class CitedLine(Part, kw_only=True):
    line: int  # from 0, in text.split("\n")
    path: str
    cites: list[Cite]


class Digest(Result, kw_only=True):
    text: str
    shown: int
    omitted: int
    cited: list[CitedLine] = []  # with `with_cites`, and only for the current project


class Replaced(Part, kw_only=True):
    author: str
    size: int
    version: int


class Written(Result, kw_only=True):
    path: str
    version: int
    created: bool
    similar: list[Entry]
    redacted: list[int]  # lines of the body; 0 stands for any other field
    unchanged: bool = False
    replaced: Replaced | None = None
    kept_cites: list[Cite] = []
    superseded: list[str] = []
    unmerged: bool = False  # it is kept beside the current version until its branch is merged


class Skipped(Part, kw_only=True):
    path: str
    reason: str


class Redacted(Part, kw_only=True):
    path: str
    lines: list[int]


class Ingested(Result, kw_only=True):
    written: int
    unchanged: int
    skipped: list[Skipped]
    redacted: list[Redacted] = []
    unmerged: int = 0  # of those written


class Deleted(Result, kw_only=True):
    deleted: bool
    path: str


class Moved(Result, kw_only=True):
    moved: int
    path: str  # the new one
    project: str | None = None  # set when it is another


class Retirement(Part, kw_only=True):
    """How a version stopped being current, other than by a newer one."""

    operation: Operation
    actor: str
    at: datetime


class Version(Part, kw_only=True):
    version: int
    author: str  # of the text
    updated_at: datetime
    title: str
    path: str
    operation: Operation
    actor: str  # who made this version: a user, or user/key
    written_at: datetime  # of this version; `updated_at` is of the text
    retired: Retirement | None = None
    commit: str | None = None
    branch: str | None = None


class History(Result, kw_only=True):
    versions: list[Version]  # newest first
    next_cursor: str | None = None


class Project(Part, kw_only=True):
    name: str
    repo: str | None
    role: Role
    memory_count: int


class Projects(Result, kw_only=True):
    projects: list[Project]
    next_cursor: str | None = None


class Listing(Result, kw_only=True):
    memories: list[Memory]
    next_cursor: str | None


class Grounds(Result, kw_only=True):
    """What the memory at a path rests on."""

    cites: list[Cite] | None  # None: there is no current memory there
    branch: str = ""  # on which it was written
    is_newer: bool = False  # than the default branch as the caller has fetched it


class Counted(Result, kw_only=True):
    count: int


class ProjectInfo(Result, kw_only=True):
    user: str
    read_only: bool
    project: Project | None  # None: none was named, or the repo has no project yet
    owners: list[str]
