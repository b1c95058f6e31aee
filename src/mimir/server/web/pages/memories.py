"""A project's lists: its folders, search, the deleted memories and the digest."""

from starlette.responses import Response

from mimir.contract import arguments, limits
from mimir.memory.review import browsing
from mimir.memory.store.drafts import clean_prefix
from mimir.memory.store.records import RESTORABLE_DAYS
from mimir.server.web import prose
from mimir.server.web.forms import checked
from mimir.server.web.page import Page, Visit
from mimir.server.web.pages.editor import KINDS
from mimir.server.web.pages.tidying import act_on_selection
from mimir.server.web.paging import PAGE_SIZE

_RESULTS = 20
_FILTERS = ("kind", "file", "since", "order")


def browse(visit: Visit) -> Response:
    folder, query = clean_prefix(visit.query.text("folder")), visit.query.text("q")
    filters = {name: value for name in _FILTERS if (value := visit.query.text(name))}
    wanted = arguments.Tree(project=visit.project.name, path_prefix=folder, cursor=visit.query.text("folders_after"))
    with visit.call("memory_tree") as call:
        levels = browsing.tree(call, wanted)
    found = visit.tool("memory_search", query=query, path_prefix=folder, limit=_RESULTS, **filters) if query else None
    records, after = ([], None) if query else _listed(visit, folder, filters)
    return visit.render(
        "memories.html",
        folder=folder,
        filters=filters,
        kinds=KINDS,
        levels=levels,
        query=query,
        found=found,
        marked=prose.marked,
        records=records,
        after=after,
    )


def deleted(visit: Visit) -> Response:
    with visit.call("memory_list") as call:
        records, after = browsing.retired(call, visit.scope, visit.query.position("after"), PAGE_SIZE)
    return visit.render("deleted.html", records=records, after=after, days=RESTORABLE_DAYS)


def digest(visit: Visit) -> Response:
    budget, task = visit.query.number("budget", arguments.Digest().budget_tokens), visit.query.text("q") or None
    found = visit.tool("memory_digest", budget_tokens=budget, query=task, path_prefix=visit.query.text("folder"))
    tokens = -(-len(found.text.encode()) // limits.BYTES_PER_TOKEN)
    return visit.render("digest.html", digest=found, budget=budget, tokens=tokens)


def _listed(visit: Visit, folder: str, filters: dict[str, str]) -> browsing.Listing:
    given = {"project": visit.project.name, "path_prefix": folder, "limit": PAGE_SIZE, **filters}
    wanted = checked(arguments.Search, given)
    after = visit.query.position("after") if wanted.order == "newest" else visit.query.text("after")
    with visit.call("memory_list") as call:
        return browsing.listed(call, wanted, after)


PAGES = [
    Page("GET", "/projects/{project}", browse, "read"),
    Page("POST", "/projects/{project}", act_on_selection, "write", browse),
    Page("GET", "/projects/{project}/deleted", deleted, "read"),
    Page("GET", "/projects/{project}/digest", digest, "read"),
]
