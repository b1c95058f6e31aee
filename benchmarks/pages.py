"""How long each web page takes to serve in a large project: milliseconds over HTTP, signed in.

    python -m benchmarks.pages sections.jsonl.xz --size 100000 --no-model

The store is kept, and shared with benchmarks.scale. A run works on a copy, where it first rewrites,
deletes and marks memories so that every list is full. The search index is loaded before the clock starts.
"""

import html
import re
import subprocess
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

from benchmarks import report
from benchmarks.mimir_server import COMMAND, Mimir, MimirWithoutModel, imported_path
from benchmarks.sections import draw_queries, read_sections
from benchmarks.stores import Stores
from benchmarks.system import Document
from benchmarks.timing import milliseconds
from benchmarks.wire import BenchmarkError
from mimir.server.web.routes import PAGES

VISITS = 30
CHANGED = 120  # of each kind: over two pages of every list
COPIES = 5  # few, since the search for near-duplicates stops early once it has a page of them
AUDITED_CALLS = 10_000
GOAL_MS = 100
PASSWORD = "benchmark password"
NOT_TIMED = {
    *("/settings", "/projects", "/sign-in", "/sign-in/sso", "/sign-in/callback"),  # redirects
    # These need a one-time link, or something that this store lacks.
    *("/password/{token}", "/oauth/authorize", "/request", "/admin/teams/{team}", "/admin/users/keys"),
    "/projects/{project}/merge",
    *("/projects/{project}/export.zip", "/admin/audit.csv"),  # downloads, whose time grows with their size
}


class Browser:
    def __init__(self, connection: HTTPConnection) -> None:
        self._connection = connection
        self._cookie = ""

    def fetch(self, address: str, form: dict[str, str] | None = None) -> str:
        method, body, expected = ("POST", urlencode(form), 303) if form else ("GET", None, 200)
        self._connection.request(method, address, body, {"Cookie": self._cookie})
        reply = self._connection.getresponse()
        text = reply.read().decode()
        if reply.status != expected:
            raise BenchmarkError(f"{method} {address} answered {reply.status}")
        self._cookie = next(iter(re.findall(r"mimir_login=[\w-]+", str(reply.headers))), self._cookie)
        return text

    def set_password(self, link: str) -> None:
        token = find(r'name="form_token" value="(\w+)"', self.fetch(link))
        self.fetch(link, {"form_token": token, "password": PASSWORD, "again": PASSWORD})


def find(pattern: str, text: str) -> str:
    if not (found := re.search(pattern, text)):
        raise BenchmarkError(f"found no {pattern} in: {text[-500:]}")
    return html.unescape(found[1])


def password_link(server: Mimir) -> str:
    command = [*COMMAND, "user", "link", "admin"]
    return find(r"(/password/\S+)", subprocess.check_output(command, env=server._environment(), text=True))


def fill_lists(server: Mimir, sections: Sequence[Document]) -> None:
    """Rewrites with stale citations, copies and deletes, and reads for the audit log."""
    verdicts = []
    for section, deleted in zip(sections[::3][:CHANGED], sections[1::3], strict=False):
        path, body = imported_path(section.number), f"# {section.titled_text}\n\nChecked again."
        version = server.call("memory_write", path=path, body=body, cites=[{"file": "app.py"}])["version"]
        verdicts.append({"path": path, "version": version, "stale": [{"file": "app.py", "reason": "file_gone"}]})
        server.call("memory_delete", path=imported_path(deleted.number))
    for copied in sections[2::3][:COPIES]:
        server.call("memory_write", path=f"copies/{copied.number}", body=f"# {copied.titled_text}")
    server.call("memory_report", commit="0" * 40, verdicts=verdicts)
    for _ in range(AUDITED_CALLS):
        server.call("memory_read", path=imported_path(0), level="L0")


def visits(browser: Browser, project: str, sections: Sequence[Document]) -> dict[str, list[str]]:
    """The addresses to time for each row. A label starts with its page's path."""
    at = f"/projects/{project}"
    paths = [imported_path(section.number) for section in sections[::3][:VISITS]]
    queries = draw_queries(sections[:10_000])[:VISITS]
    keys = re.findall(r'<option value="(\d+)"', browser.fetch(f"{at}/review/undo"))
    since = f"{datetime.now(UTC) - timedelta(days=29):%Y-%m-%d}"
    plain = [page.path for page in PAGES if page.method == "GET" and page.path not in NOT_TIMED]
    rows = {path: [{}] for path in plain if not path.startswith("/routing")}
    rows |= {
        "/projects/{project}, deep in the list": [{"after": path} for path in paths],
        "/projects/{project}, one folder": [{"folder": path.partition("/")[0]} for path in paths],
        "/projects/{project}, a search": [{"q": query} for query in queries],
        "/projects/{project}/digest, with a task": [{"q": query} for query in queries],
        "/projects/{project}/review/undo, a preview": [{"key": key, "since": since} for key in keys],
        "/admin, 30 days": [{"span": "month"}],
        "/admin/audit, a filter that nothing matches": [{"user": "nobody"}],
    }
    for page in ("memory", "history", "edit", "move"):
        rows[f"/projects/{{project}}/{page}"] = [{"path": path} for path in paths]
    addresses = {}
    for label, queries_of_row in sorted(rows.items()):
        path = label.partition(",")[0].format(project=project, agent="claude-code")
        addresses[label] = ([f"{path}?{urlencode(query)}" for query in queries_of_row] * VISITS)[:VISITS]
    return addresses


def main() -> None:
    parser = report.command_line(__doc__)
    parser.add_argument("sections", type=Path, help="JSON Lines with `title` and `text`, plain or .xz")
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--no-model", action="store_true", help="run with MIMIR_EMBEDDING_MODEL=none")
    options = parser.parse_args()
    if options.size < 3 * CHANGED:
        parser.error(f"--size must be at least {3 * CHANGED}")

    sections = read_sections(options.sections, options.size)
    make = MimirWithoutModel if options.no_model else Mimir
    with Stores(options.stores).scratch(make, sections) as server, server:
        while "loading" in server.call("memory_search", query=sections[0].title).get("hint", ""):
            report.note("loading the search index")
        fill_lists(server, sections)
        server.settle()
        with closing(HTTPConnection("127.0.0.1", server.port, timeout=600)) as connection:
            browser = Browser(connection)
            browser.set_password(password_link(server))
            plan = visits(browser, server.call("project_info")["project"]["name"], sections)
            times = {label: [milliseconds(browser.fetch, each) for each in plan[label]] for label in plan}
    figures = {label: {"median": median(each), "slowest": max(each)} for label, each in times.items()}
    rows = [[f"`{label}`", *map(report.figure, each.values())] for label, each in figures.items()]
    report.print_table([f"Page, at {options.size:,} memories", "Median ms", f"Slowest of {VISITS}"], rows)
    report.write_json(options.json, system=make.name, size=options.size, pages=figures)
    if slow := [label for label, each in figures.items() if each["median"] >= GOAL_MS]:
        raise BenchmarkError(f"over {GOAL_MS} ms: {'; '.join(slow)}")


if __name__ == "__main__":
    report.run(main)
