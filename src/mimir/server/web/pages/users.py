"""An admin's view of users."""

from starlette.responses import Response

from mimir.access.users import LINK_DAYS
from mimir.server.web.page import Page, Visit
from mimir.server.web.pages.access import access_of
from mimir.server.web.pages.keys import keys_of
from mimir.server.web.paging import page_of
from mimir.server.web.rendering import counted, url


def users(visit: Visit, link: tuple[str, str] | None = None) -> Response:
    every, wanted = visit.services.users.all(visit.caller), visit.query.text("q").lower()
    shown, after = page_of(visit, [user for user in every if wanted in user.name])
    return visit.render("users.html", users=shown, after=after, total=len(every), link=link, days=LINK_DAYS)


def add(visit: Visit) -> Response:
    name = visit.services.users.add(visit.caller, visit.form.text("name"), is_admin="admin" in visit.form)
    return (
        _with_link(visit, name)
        if visit.services.logins.has_passwords
        else visit.redirect("/admin/users", f"Added {name}.")
    )


def link(visit: Visit) -> Response:
    visit.services.logins.require_passwords()
    return _with_link(visit, visit.form.text("user"))


def disable(visit: Visit) -> Response:
    affected = visit.services.users.disable(visit.caller, name := visit.form.text("user"))
    notice = f"Disabled {name}, and {counted(len(affected.keys), 'key')} with them."
    if affected.ownerless_projects:
        notice += f" These projects need a new owner: {', '.join(affected.ownerless_projects)}."
    return visit.redirect("/admin/users", notice)


def enable(visit: Visit) -> Response:
    visit.services.users.enable(visit.caller, visit.form.text("user"))
    return visit.redirect("/admin/users", f"Enabled {visit.form.text('user')}, and their keys with them.")


def user_keys(visit: Visit) -> Response:
    shown, after = keys_of(visit, user := visit.query.text("user") or visit.caller.user)
    return visit.render("user_keys.html", keys=shown, after=after, **access_of(visit, user))


def promote(visit: Visit) -> Response:
    visit.services.users.set_admin(visit.caller, name := visit.form.text("user"), True)
    return visit.redirect(url("/admin/users/keys", user=name), f"{name} is an admin.")


def demote(visit: Visit) -> Response:
    visit.services.users.set_admin(visit.caller, name := visit.form.text("user"), False)
    return visit.redirect(url("/admin/users/keys", user=name), f"{name} is no longer an admin.")


def revoke_key(visit: Visit) -> Response:
    visit.services.credentials.revoke(visit.caller, str(visit.form.number("key")))
    return visit.redirect(url("/admin/users/keys", user=visit.form.text("user")), "The key is revoked.")


def _with_link(visit: Visit, name: str) -> Response:
    return users(visit, (name, visit.origin + visit.services.users.password_link(visit.caller, name)))


PAGES = [
    Page("GET", "/admin/users", users, "admin"),
    Page("POST", "/admin/users", add, "admin", users),
    Page("POST", "/admin/users/link", link, "admin", users),
    Page("POST", "/admin/users/disable", disable, "admin", users),
    Page("POST", "/admin/users/enable", enable, "admin", users),
    Page("POST", "/admin/users/promote", promote, "admin", users),
    Page("POST", "/admin/users/demote", demote, "admin", users),
    Page("GET", "/admin/users/keys", user_keys, "admin"),
    Page("POST", "/admin/users/keys/revoke", revoke_key, "admin"),
]
