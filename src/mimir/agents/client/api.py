"""A typed client for project memory."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

import msgspec

from mimir.agents.client.connection import Connection, Endpoint
from mimir.agents.client.remote import RemoteEndpoint
from mimir.agents.client.servers import choose_server
from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout
from mimir.contract import results
from mimir.contract.arguments import Cite, File, Kind, Verdict
from mimir.contract.errors import InvalidParams, RateLimited
from mimir.contract.repos import repo_key

if TYPE_CHECKING:
    from mimir.server.mcp.local import LocalEndpoint

R = TypeVar("R", bound=results.Result)
PROBE_SECONDS = 5  # for calls that only ask whether the server is there
_MOST_WAITS = 20
_LONGEST_WAIT = 300


class Client:
    """Finds its server, key and repo as the `mimir` command does. Threads may share one; close it when done.

    A failed call raises a `mimir.contract.errors.ServiceError`. With `on_wait`, a rate limit is waited out instead,
    and the function is told for how many seconds. `unscoped` ignores the checkout. `for_agent` says that the arguments
    come from an agent's configuration: its address is not trusted with MIMIR_TOKEN, and its project is the checkout's.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        repo: str | None = None,
        project: str | None = None,
        local: bool = False,
        folder: Path | None = None,
        timeout: float = 120,
        on_wait: Callable[[int], object] | None = None,
        unscoped: bool = False,
        for_agent: bool = False,
        embed_in_background: bool = False,
    ) -> None:
        self.on_wait = on_wait
        self._cleanup = ExitStack()
        try:
            self.checkout = None if unscoped else Checkout.find(folder)
        except CheckoutError:
            if not (repo or project):
                raise
            self.checkout = None
        own_repo = self.checkout.repo if self.checkout and not (repo or project) else None
        self.repo = repo_key(repo) if repo else own_repo
        self.project = project
        self.server = choose_server(url, local, self.checkout, trusted=not for_agent)
        self.local: LocalEndpoint | None = None
        endpoint: Endpoint
        if self.server:
            endpoint = RemoteEndpoint(self.server.url, (lambda: key) if key else self.server.key, timeout)
            self._cleanup.callback(endpoint.close)
        elif key:
            raise CheckoutError("A key was given, but no server. Give its address too.")
        else:
            endpoint = self.local = self._cleanup.enter_context(_local_endpoint(embed_in_background))
        self._unsure_of_checkout = bool(self.checkout and not own_repo and not for_agent)
        checkout = None if self._unsure_of_checkout else self.checkout
        self.connection = Connection(endpoint, self.repo, project, checkout, folder)

    def search(
        self,
        query: str = "",
        *,
        path_prefix: str | None = None,
        limit: int | None = None,
        kind: Kind | None = None,
        file: str | None = None,
        since: str | date | None = None,
        order: Literal["best", "newest"] | None = None,
    ) -> results.Search:
        """Searches by meaning and keyword. With a filter and no query, it lists the newest memories."""
        self._adopt_checkout()
        filters = {"path_prefix": path_prefix, "kind": kind, "file": file, "since": since}
        return self._call("memory_search", results.Search, query=query, limit=limit, order=order, **filters)

    def digest(
        self, *, budget_tokens: int | None = None, query: str | None = None, path_prefix: str | None = None
    ) -> results.Digest:
        self._adopt_checkout()
        arguments = {"budget_tokens": budget_tokens, "query": query, "path_prefix": path_prefix}
        return self._call("memory_digest", results.Digest, **arguments)

    def read(
        self,
        path: str,
        *,
        level: Literal["L0", "L1", "L2"] = "L2",
        version: int | None = None,
        branch: str | None = None,
    ) -> results.Memory:
        """Reads a memory with its whole body, however many pages that takes."""
        self._adopt_checkout()
        memory = page = self._call(
            "memory_read", results.Memory, path=path, level=level, version=version, branch=branch
        )
        while page.next_offset:
            same = {"branch": memory.branch or "HEAD"} if memory.unmerged else {"version": memory.version}
            where = {"path": memory.path, "offset": page.next_offset, "project": memory.project}
            page = self._call("memory_read", results.Memory, **where, **same)
            memory.body = f"{memory.body}{page.body}"
            memory.next_offset, memory.hint = None, page.hint
        return memory

    def write(
        self,
        path: str,
        body: str,
        *,
        title: str | None = None,
        summary: str | None = None,
        kind: Kind | None = None,
        pinned: bool | None = None,
        expected_version: int | None = None,
        supersedes: Sequence[str] = (),
        cites: Sequence[Cite] = (),
        clear_cites: bool = False,
    ) -> results.Written:
        self._adopt_checkout()
        fields = {"path": path, "body": body, "title": title, "summary": summary, "kind": kind, "pinned": pinned}
        links = {"supersedes": supersedes or None, "cites": cites or None, "clear_cites": clear_cites or None}
        return self._call("memory_write", results.Written, expected_version=expected_version, **fields, **links)

    def edit(
        self,
        path: str,
        *,
        find: str | None = None,
        replace: str | None = None,
        append: str | None = None,
        title: str | None = None,
        summary: str | None = None,
        kind: Kind | None = None,
        pinned: bool | None = None,
        cites: Sequence[Cite] = (),
        clear_cites: bool = False,
        expected_version: int | None = None,
    ) -> results.Written:
        """Changes part of a memory, atomically. `find` must be in its body exactly once."""
        self._adopt_checkout()
        text = {"find": find, "replace": replace, "append": append, "title": title, "summary": summary}
        rest = {"kind": kind, "pinned": pinned, "cites": cites or None, "clear_cites": clear_cites or None}
        return self._call("memory_edit", results.Written, path=path, expected_version=expected_version, **text, **rest)

    def move(self, path: str, to: str | None = None, *, to_project: str | None = None) -> results.Moved:
        """Moves a memory or a folder, all or nothing."""
        return self._call("memory_move", results.Moved, path=path, to=to, to_project=to_project)

    def tree(self, path_prefix: str | None = None, *, depth: int | None = None) -> results.Tree:
        """Every page of it."""
        arguments = {"path_prefix": path_prefix, "depth": depth, "limit": 1000}
        tree = self._call("memory_tree", results.Tree, **arguments)
        while tree.next_cursor:
            page = self._call("memory_tree", results.Tree, cursor=tree.next_cursor, **arguments)
            tree.entries += page.entries
            tree.folders += page.folders
            tree.next_cursor, tree.hint = page.next_cursor, page.hint
        return tree

    def memories(
        self, path_prefix: str | None = None, *, with_bodies: bool = False, as_checked_out: bool = False
    ) -> Iterator[results.Memory]:
        """The current memories of this project alone, fetched a page at a time.

        With `as_checked_out`, an unmerged version that holds in this checkout stands in for the current one.
        """
        if as_checked_out:
            self._adopt_checkout()
        cursor = None
        holding: list[int] | None = [] if as_checked_out and self.connection.checkout else None
        while True:
            arguments = {"path_prefix": path_prefix, "with_bodies": with_bodies, "cursor": cursor, "limit": 1000}
            page = self._call("memory_list", results.Listing, holding=holding, **arguments)
            yield from page.memories
            if not (cursor := page.next_cursor):
                return

    def ingest(
        self, files: Sequence[File], *, path_prefix: str | None = None, overwrite: bool = False
    ) -> results.Ingested:
        self._adopt_checkout()
        return self._call("memory_ingest", results.Ingested, files=files, path_prefix=path_prefix, overwrite=overwrite)

    def delete(self, path: str) -> results.Deleted:
        return self._call("memory_delete", results.Deleted, path=path)

    def history(self, path: str) -> results.History:
        """Every page of it."""
        history = self._call("memory_history", results.History, path=path, limit=500)
        while history.next_cursor:
            page = self._call("memory_history", results.History, path=path, limit=500, cursor=history.next_cursor)
            history.versions += page.versions
            history.next_cursor, history.hint = page.next_cursor, page.hint
        return history

    def restore(self, path: str, *, version: int | None = None) -> results.Written:
        return self._call("memory_restore", results.Written, path=path, version=version)

    def projects(self) -> list[results.Project]:
        pages = [self._call("project_list", results.Projects)]
        while cursor := pages[-1].next_cursor:
            pages.append(self._call("project_list", results.Projects, cursor=cursor))
        return [project for page in pages for project in page.projects]

    def info(self) -> results.ProjectInfo:
        """Who is calling, and which project the calls go to."""
        return self._call("project_info", results.ProjectInfo)

    def prune(self, paths: Sequence[str]) -> int:
        """Deletes those of the paths that are unedited imports, and counts them."""
        return self._call("memory_prune", results.Counted, paths=paths).count

    def report(self, commit: str, verdicts: Sequence[Verdict]) -> int:
        return self._call("memory_report", results.Counted, commit=commit, verdicts=verdicts).count

    def in_foreign_checkout(self) -> bool:
        """Whether the project that was named plainly belongs to a repo other than this checkout's."""
        self._adopt_checkout()
        if not self.checkout or self.connection.checkout:
            return False
        project = self.info().project if self.project else None
        return not self.checkout.could_be(project.repo if project else self.repo)

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _adopt_checkout(self) -> None:
        """Starts to check citations against this checkout, if the project that was named is its own."""
        if self._unsure_of_checkout and self.checkout:
            own = self.checkout.known_repo
            if own and (self.connection.project_name(repo=own) == self.project if self.project else own == self.repo):
                self.connection.checkout = self.checkout
            self._unsure_of_checkout = False

    def _call(self, tool: str, result: type[R], **arguments: Any) -> R:
        try:
            given = msgspec.to_builtins({name: value for name, value in arguments.items() if value is not None})
        except TypeError as error:
            raise InvalidParams(f"{error}.") from None
        for _ in range(_MOST_WAITS):
            try:
                return self.connection.call(tool, result, given)
            except RateLimited as limit:
                if not self.on_wait or limit.retry_after > _LONGEST_WAIT:
                    raise
                self.on_wait(seconds := max(limit.retry_after, 1))
                time.sleep(seconds)
        return self.connection.call(tool, result, given)


def _local_endpoint(embed_in_background: bool) -> "LocalEndpoint":
    try:
        from mimir.server.mcp.local import LocalEndpoint

        return LocalEndpoint(embed_in_background)
    except ModuleNotFoundError as error:
        raise CheckoutError(
            f"Memory on this machine needs the server extra ({error.name} is missing). To use a server instead, run "
            "`mimir login URL`. Otherwise, in a clone of Mimir, run: pip install '.[server]'"
        ) from error
