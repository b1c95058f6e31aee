"""Makes the fixture of the current format, with rows in every table: a SQLite file, a PostgreSQL dump and a backup."""

import gzip
import re
import subprocess
import tempfile
from pathlib import Path

from msgspec.structs import replace
from sqlalchemy import insert, update

from mimir.access.caller import CONSOLE
from mimir.access.logins import Logins
from mimir.access.oauth.devices import DeviceCodes
from mimir.access.tokens import token_hash
from mimir.contract.arguments import Scoped
from mimir.memory.review import duplicates
from mimir.memory.review.seen import Seen
from mimir.storage import backup, clock, schema
from mimir.storage.tables.access import credentials, identities, identity_groups
from mimir.storage.tables.spend import budget_warnings
from tests.gateway.routed import ENTRIES, User, routing_file
from tests.gateway.upstream import KEY as LANE_KEY
from tests.gateway.upstream import Upstream
from tests.storage.dumps import database_of, dump
from tests.support.harness import Server
from tests.support.oauth import authorized_agent
from tests.support.postgres import Postgres
from tests.web.visitor import signed_in

FORMATS = Path(__file__).with_name("formats")
# The recorded fixtures hold these, so they cannot change.
KEY, PASSWORD, REPO = "mimir_fixture", "a password for the fixture", "git.example.com/acme/shop"
BODIES = ["Credentials expire after thirty days.", "Credentials expire after ninety days. Café, 日本語, 😀.\r\n"]


def fill(server):
    services = server.services
    for name in ("dev", "guest"):
        services.users.add(CONSOLE, name)
    Logins(services.audit).use_link(services.users.password_link(CONSOLE, "dev").rpartition("/")[2], PASSWORD, None)
    services.users.password_link(CONSOLE, "guest")
    agent = server.agent("dev", REPO, name="fixture")
    for body in BODIES:
        agent.write(path="auth/expiry", body=body, kind="decision", pinned=True, cites=[{"file": "auth.py"}])
    agent.ingest(files=[{"path": f"docs/{name}.md", "body": f"About {name}."} for name in ("builds", "old", "gone")])
    agent.write(path="docs/new", body="What replaced the old way.", supersedes=["docs/old"])
    agent.delete(path="docs/gone")
    agent.at("git.example.com/acme/handbook").write(path="style", body="Indent with four spaces.")
    agent.at("git.example.com/acme/handbook").write(path="long", body="Long enough to have its terms kept. " * 900)
    services.projects.include(CONSOLE, "shop", "handbook")
    services.projects.grant(CONSOLE, "shop", "guest", "read")
    server.agent("guest", read_only=True, project_names=["shop"])
    router = User(server)
    router.call("chat")
    router.settled_call()
    router.call("chat", router.grant("down"))
    router.call("chat", router.key, model=ENTRIES["chat"])
    router.call("chat", router.key, model="unknown")
    fill_history(server, agent.at("git.example.com/acme/wiki"))
    fill_access(server)
    services.spend.upkeep.run_once()
    server.wait_for_vectors()
    with services.database.write() as connection:
        connection.execute(
            update(credentials).where(credentials.c.name == "fixture").values(secret_hash=token_hash(KEY))
        )


def fill_history(server, agent):
    for path in ("one", "two", "three"):
        agent.write(path=path, body=f"The {path} that links to [[one]].")
    agent.move(path="one", to="moved/one")
    agent.edit(path="two", append="Only on a branch.", origin={"branch": "feature", "unmerged": {}})
    agent.write(project="@me", path="taste", body="Terse messages.")
    agent.read(path="two")
    agent.digest()  # stores the count of that read
    caller = server.services.keys.authenticate(f"Bearer {agent.key}")
    with server.services.memory.call(caller, "memory_keep_both") as call:
        duplicates.keep_both(call, Scoped(project="wiki"), Seen("two", 1), Seen("three", 1))


def fill_access(server):
    services, visitor = server.services, signed_in(server)
    services.teams.create(CONSOLE, "platform")
    services.teams.add(CONSOLE, "platform", visitor.user)
    services.teams.grant_prefix(CONSOLE, "platform", "git.example.com/platform/", "write")
    services.projects.grant_team(CONSOLE, "wiki", "platform", "read")
    caller = services.credentials.authenticate(f"Bearer {authorized_agent(visitor).key}")
    services.access_requests.ask(replace(caller, credential_id=None), "shop", "read", "To learn the code.")
    DeviceCodes(services.audit).create("a device code", "BCDFGHJK", "laptop", None)
    # Only a provider or a webhook would make these.
    now, user = clock.now(), {"user_id": caller.user_id}
    identity = {"issuer": "https://id.example.com", "subject": "1", "confirmed_at": now, "checked_at": now}
    with services.database.write() as connection:
        connection.execute(insert(identities), user | identity)
        connection.execute(insert(identity_groups), user | {"name": "engineering"})
        connection.execute(insert(budget_warnings), {"id": "a budget", "claimed_at": now, "sent_at": now})


def record(scratch, folder):
    upstream = Upstream()
    upstream.reset()
    config = routing_file(scratch, upstream.url, capture=True)
    with Server(scratch, config=config, env={"LANE_KEY": LANE_KEY}) as server:
        fill(server)
    upstream.close()
    empty = [name for name, rows in dump(server).items() if not rows]
    assert not empty, f"Give these tables a row in fill(): {empty}"
    with database_of(server) as database:
        backup.back_up(database, folder / "backup.gz")
    (folder / "sqlite.db.gz").write_bytes(gzip.compress((scratch / "data" / "mimir.db").read_bytes(), mtime=0))
    with Postgres() as postgres:
        other = Server(scratch, database_url=(url := postgres.new_database()))
        with database_of(other) as database:
            backup.restore(database, folder / "backup.gz")
        text = subprocess.check_output([postgres._bin / "pg_dump", "--inserts", "--no-owner", url])
    # Without psql's own commands and the session settings, which differ between versions of PostgreSQL.
    statements = re.sub(rb"(?m)^(\\(un)?restrict |SET |--).*\n", b"", text)
    (folder / "postgresql.sql.gz").write_bytes(gzip.compress(statements, mtime=0))


if __name__ == "__main__":
    (target := FORMATS / schema.FORMATS[-1]).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        record(Path(temporary), target)
    print(f"Wrote {target}")
