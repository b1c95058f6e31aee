"""The Routing page of budgets."""

from typing import get_args

from starlette.responses import Response

from mimir.server.web.page import Page, Visit
from mimir.server.web.pages.routing_spend import render
from mimir.server.web.paging import page_of
from mimir.spend.budgets import RENEWALS, Holder
from mimir.spend.money import dollars, from_dollars

_HOLDERS: tuple[Holder, ...] = get_args(Holder)


def budgets(visit: Visit) -> Response:
    service, caller = visit.services.spend.budgets, visit.caller
    fullest_first = sorted(service.all(caller), key=lambda each: (bool(each.unusable), -each.percent_spent))
    shown, after = page_of(visit, fullest_first)
    teams = service.of_teams(caller) if caller.is_admin else []
    return render(visit, "budgets", budgets=shown, after=after, teams=teams)


def set_budget(visit: Visit) -> Response:
    holder, name = _holder(visit)
    per = visit.form.choice("per", RENEWALS) if visit.form.text("per") else None
    amount = from_dollars(visit.form.text("usd"))
    visit.services.spend.budgets.set(visit.caller, name, amount, per, holder)
    return visit.redirect("/routing/budgets", f"The {holder}'s budget is now {dollars(amount)}.")


def remove_budget(visit: Visit) -> Response:
    holder, name = _holder(visit)
    visit.services.spend.budgets.set(visit.caller, name, None, holder=holder)
    return visit.redirect("/routing/budgets", f"Removed the {holder}'s budget.")


def release_grants(visit: Visit) -> Response:
    holder, name = _holder(visit)
    visit.services.spend.budgets.release_grants(visit.caller, name, holder)
    return visit.redirect("/routing/budgets", "The open grants have ended, and their money is back.")


def _holder(visit: Visit) -> tuple[Holder, str]:
    return visit.form.choice("holder", _HOLDERS), visit.form.text("name")


PAGES = [
    Page("GET", "/routing/budgets", budgets, "user"),
    Page("POST", "/routing/budgets", set_budget, "admin", form=budgets),
    Page("POST", "/routing/budgets/remove", remove_budget, "admin", form=budgets),
    Page("POST", "/routing/budgets/release", release_grants, "user", form=budgets),
]
