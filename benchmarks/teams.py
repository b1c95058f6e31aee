"""What teams cost a search: one user with their own grant, against one of 1,000 users in 100 teams.

    python -m benchmarks.teams

Two servers hold the same notes and take turns, so that both meet the same load. They search by keyword alone, which
makes the access check the largest share that it can be. Each user is in 5 teams, and each team has 3 prefixes and 10
of 1,000 projects. Give --database-urls two empty PostgreSQL databases to use those in place of SQLite.
"""

import random
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles

from sqlalchemy import insert

from benchmarks import report
from benchmarks.timing import milliseconds
from mimir.storage.tables import access
from tests.support.harness import Agent, Server

USERS, TEAMS, PROJECTS = 1000, 100, 1000
TEAMS_OF_A_USER, PREFIXES_OF_A_TEAM, PROJECTS_OF_A_TEAM = 5, 3, 10
NOTES, SEARCHES, WARM_UP = 1000, 1000, 50
REPO = "example.com/org0/notes"
WORDS = [f"word{number}" for number in range(2000)]


def with_notes(server: Server) -> Agent:
    chance, owner = random.Random(0), server.agent("admin", REPO)
    for start in range(0, NOTES, 100):
        paths = (f"notes/{number}" for number in range(start, start + 100))
        owner.ingest(files=[{"path": path, "body": " ".join(chance.choices(WORDS, k=60))} for path in paths])
    return owner


def team_member(server: Server) -> Agent:
    """Builds the company, and gives someone who reaches the notes only through a team's prefix."""
    chance, first = random.Random(0), 100  # ids start above those that are in use
    teams, projects, users = (range(first, first + count) for count in (TEAMS, PROJECTS, USERS))
    repos = {id_: f"example.com/org{id_ % TEAMS}/repo{id_}" for id_ in projects}
    empty = {"epoch": "", "revision": 0, "memory_count": 0, "created_at": 0}
    rows = {
        access.projects: [{"id": id_, "name": f"repo{id_}", "repo": repo} | empty for id_, repo in repos.items()],
        access.project_repos: [{"project_id": id_, "repo": repo} for id_, repo in repos.items()],
        access.users: [{"id": id_, "name": f"user{id_ - first}", "is_admin": False, "created_at": 0} for id_ in users],
        access.teams: [{"id": id_, "name": f"team{id_}"} for id_ in teams],
        access.team_members: [
            {"user_id": user, "team_id": teams[(user + 7 * step) % TEAMS]}
            for user in users
            for step in range(TEAMS_OF_A_USER)
        ],
        access.prefix_grants: [
            {"team_id": team, "prefix": f"example.com/org{(team + step) % TEAMS}/", "role": "write"}
            for team in teams
            for step in range(PREFIXES_OF_A_TEAM)
        ],
        access.team_grants: [
            {"team_id": team, "project_id": project, "role": "read"}
            for team in teams
            for project in chance.sample(projects, PROJECTS_OF_A_TEAM)
        ],
    }
    with server.services.database.write() as connection:
        for table, values in rows.items():
            connection.execute(insert(table), values)
            server.services.database.after_load(connection, table)
    return server.agent("user0", REPO)


def main() -> None:
    parser = report.command_line(__doc__)
    parser.add_argument("--database-urls", nargs=2, default=[None, None], metavar="URL")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        alone, company = (
            stack.enter_context(Server(folder / str(number), database_url=url, embedding_model="none"))
            for number, url in enumerate(options.database_urls)
        )
        with_notes(company)
        agents = {"1 user": with_notes(alone), f"{USERS:,} users in {TEAMS} teams": team_member(company)}
        chance, times = random.Random(1), {label: [] for label in agents}
        for _ in range(WARM_UP + SEARCHES):
            query = " ".join(chance.choices(WORDS, k=3))
            for label, agent in agents.items():
                times[label].append(milliseconds(agent.found, query))
    figures = {label: (median(each[WARM_UP:]), quantiles(each[WARM_UP:], n=20)[-1]) for label, each in times.items()}
    rows = [[label, *map(report.figure, pair)] for label, pair in figures.items()]
    report.print_table(["`memory_search`", "Median ms", "p95 ms"], rows)
    report.write_json(options.json, milliseconds=figures)


if __name__ == "__main__":
    report.run(main)
