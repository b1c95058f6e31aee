"""An admin's view of teams."""

from typing import get_args

from starlette.responses import Response

from mimir.contract.arguments import Role
from mimir.server.web.page import Page, Visit
from mimir.server.web.paging import page_of
from mimir.server.web.rendering import url


def teams(visit: Visit) -> Response:
    shown, after = page_of(visit, visit.services.teams.all(visit.caller))
    return visit.render("teams.html", teams=shown, after=after)


def create(visit: Visit) -> Response:
    name = visit.services.teams.create(visit.caller, visit.form.text("name"), visit.form.text("group"))
    return visit.redirect(url(f"/admin/teams/{name}"))


def team(visit: Visit) -> Response:
    found = visit.services.teams.get(visit.caller, visit.params["team"])
    members, after = page_of(visit, found.members)
    return visit.render("team.html", team=found, members=members, after=after)


def add(visit: Visit) -> Response:
    visit.services.teams.add(visit.caller, visit.params["team"], user := visit.form.text("user"))
    is_disabled = visit.services.users.get(visit.caller, user).disabled
    return _done(visit, f"{user} is in the team{', but is disabled' if is_disabled else ''}.")


def remove(visit: Visit) -> Response:
    visit.services.teams.remove(visit.caller, visit.params["team"], visit.form.text("user"))
    return _done(visit, f"{visit.form.text('user')} is no longer in the team.")


def follow(visit: Visit) -> Response:
    visit.services.teams.follow(visit.caller, visit.params["team"], group := visit.form.text("group"))
    return _done(visit, f"The members now follow {group}." if group else "The members are now kept by hand.")


def grant(visit: Visit) -> Response:
    role = visit.form.choice("role", get_args(Role))
    prefix = visit.services.teams.grant_prefix(visit.caller, visit.params["team"], visit.form.text("prefix"), role)
    return _done(visit, f"The team has {role} access to every repository under {prefix}.")


def revoke(visit: Visit) -> Response:
    prefix = visit.services.teams.grant_prefix(visit.caller, visit.params["team"], visit.form.text("prefix"), None)
    return _done(visit, f"The team no longer has a grant for {prefix}.")


def delete(visit: Visit) -> Response:
    visit.services.teams.delete(visit.caller, visit.params["team"])
    return visit.redirect("/admin/teams", f"Deleted the team {visit.params['team']}.")


def _done(visit: Visit, notice: str) -> Response:
    return visit.redirect(url(f"/admin/teams/{visit.params['team']}"), notice)


_CHANGES = (add, remove, follow, grant, revoke, delete)
PAGES = [
    Page("GET", "/admin/teams", teams, "admin"),
    Page("POST", "/admin/teams", create, "admin", teams),
    Page("GET", "/admin/teams/{team}", team, "admin"),
    *(Page("POST", f"/admin/teams/{{team}}/{each.__name__}", each, "admin", team) for each in _CHANGES),
]
