"""A project's settings."""

from typing import get_args

from starlette.responses import Response

from mimir.access import reach
from mimir.access.projects import Openness
from mimir.contract.arguments import Role
from mimir.contract.errors import Forbidden, InvalidParams
from mimir.memory.store import retention
from mimir.server.web.page import Page, Visit
from mimir.server.web.paging import page_of
from mimir.server.web.rendering import url


def settings(visit: Visit) -> Response:
    projects = visit.services.projects
    found = projects.settings(visit.caller, visit.project.name)
    taken = {visit.project.name, *found.includes}
    others = [each.name for each in projects.all(visit.caller) if each.name not in taken and not each.is_private]
    people, after = page_of(visit, reach.in_project(visit.services.audit, visit.caller, visit.project.name))
    return visit.render(
        "project_settings.html",
        settings=found,
        people=people,
        after=after,
        others=others,
        teams=visit.services.teams.names(),
        requests=[
            each for each in visit.services.access_requests.pending(visit.caller) if each.project == visit.project.name
        ],
    )


def grant(visit: Visit) -> Response:
    user, role = visit.form.text("user"), visit.form.choice("role", get_args(Role))
    visit.services.projects.grant(visit.caller, visit.project.name, user, role)
    return _done(visit, f"Granted {role}. {_access_now(visit, user)}")


def revoke(visit: Visit) -> Response:
    visit.services.projects.grant(visit.caller, visit.project.name, visit.form.text("user"), None)
    return _done(visit, f"Removed the grant. {_access_now(visit, visit.form.text('user'))}")


def grant_team(visit: Visit) -> Response:
    team, role = visit.form.text("team"), visit.form.choice("role", get_args(Role))
    visit.services.projects.grant_team(visit.caller, visit.project.name, team, role)
    return _done(visit, f"Granted {role} to the team {team}.")


def revoke_team(visit: Visit) -> Response:
    visit.services.projects.grant_team(visit.caller, visit.project.name, visit.form.text("team"), None)
    return _done(visit, f"Removed the grant of the team {visit.form.text('team')}.")


def open_up(visit: Visit) -> Response:
    openness = visit.form.choice("openness", get_args(Openness))
    visit.services.projects.open(visit.caller, visit.project.name, openness)
    return _done(visit, "The project is private." if openness == "private" else f"Every user may now {openness}.")


def include(visit: Visit) -> Response:
    visit.services.projects.include(visit.caller, visit.project.name, visit.form.text("other"))
    return _done(visit, f"{visit.form.text('other')} is now included.")


def exclude(visit: Visit) -> Response:
    visit.services.projects.exclude(visit.caller, visit.project.name, visit.form.text("other"))
    return _done(visit, f"{visit.form.text('other')} is no longer included.")


def rename(visit: Visit) -> Response:
    name = visit.services.projects.rename(visit.caller, visit.project.name, visit.form.text("name"))
    return visit.redirect(url(f"/projects/{name}/settings"), f"The project is now called {name}.")


def move(visit: Visit) -> Response:
    visit.services.projects.move(visit.caller, visit.project.name, visit.form.text("repo"))
    return _done(visit, "The repository is changed.")


def purge(visit: Visit) -> Response:
    retention.purge(visit.services.audit, visit.caller, visit.project.name, visit.form.text("path"))
    return _done(visit, "The path is purged, with all its versions.")


def delete(visit: Visit) -> Response:
    if visit.form.text("confirm") != visit.project.name:
        raise InvalidParams(f"Nothing was deleted. To confirm, type the project's name: {visit.project.name}")
    visit.services.projects.delete(visit.caller, visit.project.name)
    return visit.redirect("/", f"Deleted the project {visit.project.name}.")


def _access_now(visit: Visit, user: str) -> reach.Access:
    """A team, or the project being open, may give more than the grant that was just set."""
    return reach.of_user_in_project(visit.services.audit, visit.caller, user, visit.project.name)


def _done(visit: Visit, notice: str) -> Response:
    try:
        visit.services.projects.settings(visit.caller, visit.project.name)
    except Forbidden:  # an owner has just stepped down
        return visit.redirect("/", notice)
    return visit.redirect(visit.at("settings"), notice)


_CHANGES = (grant, revoke, grant_team, revoke_team, include, exclude, rename, move, purge, delete)
PAGES = [
    Page("GET", "/projects/{project}/settings", settings, "manage"),
    Page("POST", "/projects/{project}/settings/open", open_up, "manage", settings),
    *(Page("POST", f"/projects/{{project}}/settings/{each.__name__}", each, "manage", settings) for each in _CHANGES),
]
