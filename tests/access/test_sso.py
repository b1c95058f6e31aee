"""Single sign-on against a provider whose answers are spoiled one at a time."""

import base64
import json
import time
from datetime import timedelta
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey
from sqlalchemy import update

from mimir.access.caller import CONSOLE
from mimir.access.sso import rechecks
from mimir.access.sso.provider import Attempt, Person, Provider
from mimir.access.sso.rechecks import Rechecks
from mimir.contract.errors import InvalidParams
from mimir.server.services import Services
from mimir.server.settings import Settings
from mimir.storage import backup
from mimir.storage.tables.access import identities
from tests.conftest import DATABASES, new_url
from tests.support.harness import Server, fails, unique
from tests.support.identity_providers import StandInProvider
from tests.support.oauth import query_of
from tests.web.visitor import PASSWORD, Visitor, signed_in


class Company:
    def __init__(self, folder, provider, **settings):
        self.provider = provider
        allowed = {"oidc_domains": "Example.com, example.org", "oidc_groups": "contractors"}
        self.server = Server(folder, embedding_model="none", **provider.settings, **allowed, **settings)
        self.server.configure(public_url=self.server.url)

    def hire(self, **claims):
        """The subject of a new person at the provider. It is also the user name that they will get."""
        name = unique("person")
        self.provider.people[name] = {"email": f"{name}@example.com", "email_verified": True} | claims
        return name

    def depart(self, visitor, **query):
        moved = urlsplit(visitor.get("/sign-in/sso", **query).headers["location"])
        return visitor.get(f"{moved.path}?{moved.query}").headers["location"]

    def sign_in(self, subject, visitor=None, **changes):
        visitor = visitor or Visitor(self.server.port, subject)
        visitor.reply = visitor.get(
            "/sign-in/callback", **self.provider.approve(self.depart(visitor), subject, **changes)
        )
        return visitor

    def link(self, visitor, subject):
        departure = visitor.post("/settings/access/link").headers["location"]
        return visitor.get("/sign-in/callback", **self.provider.approve(departure, subject))

    def recheck(self, period=timedelta(0), grace=timedelta(days=1)):
        Rechecks(self.server.services.sso, period, grace).run_once()

    def users(self):
        return {user.name: user for user in self.server.services.users.all(CONSOLE)}


@pytest.fixture(scope="module")
def companies(request, tmp_path_factory):
    started = {}

    def get(database):
        if database not in started:
            company = Company(tmp_path_factory.mktemp("sso"), provider, database_url=new_url(request, database))
            company.server.start()
            started[database] = company
        provider.is_down, provider.refusal = False, "invalid_grant"
        return started[database]

    with StandInProvider() as provider:
        yield get
    for company in started.values():
        company.server.stop()


@pytest.fixture
def company(companies):
    return companies("sqlite")


@pytest.fixture(params=DATABASES)
def any_company(request, companies):
    return companies(request.param)


def is_in(visitor):
    return visitor.get("/").status == 200


def unsigned(claims):
    parts = (json.dumps(part).encode() for part in ({"alg": "none", "kid": "first"}, claims))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts) + "."


def test_the_request_has_pkce_and_the_answer_leads_to_the_page_asked_for(company):
    visitor = Visitor(company.server.port)
    first, second = (company.depart(visitor, next=page) for page in ("/agents?a=1&b=2", "//other.example.com"))
    assert query_of(first)["code_challenge_method"] == "S256"
    for departure, page in ((first, "/agents?a=1&b=2"), (second, "/")):
        reply = visitor.get("/sign-in/callback", **company.provider.approve(departure, company.hire()))
        assert reply.headers["location"] == page


@pytest.mark.parametrize(
    "spoiled",
    [
        {"aud": "another-client"},
        {"aud": ["mimir", "another-client"], "azp": "another-client"},
        {"iss": "https://other.example.com"},
        {"nonce": "another-nonce"},
        {"nonce": None},
        {"exp": int(time.time()) - 3600},
        {"sign": unsigned},
        {"sign": lambda claims: jwt.encode({"alg": "ES256", "kid": "first"}, claims, ECKey.generate_key())},
        {"sign": lambda claims: jwt.encode({"alg": "HS256", "kid": "first"}, claims, OctKey.generate_key())},
        {"sign": lambda claims: "not a token"},
    ],
    ids=["audience", "party", "issuer", "nonce", "no nonce", "expired", "unsigned", "key", "algorithm", "garbage"],
)
def test_a_spoiled_id_token_is_refused(company, spoiled):
    visitor = company.sign_in(subject := company.hire(), **spoiled)
    assert (visitor.reply.status, is_in(visitor), subject in company.users()) == (401, False, False)


@pytest.mark.parametrize(
    "spoiled", [{"state": "another"}, {"state": ""}, {"iss": "https://other.example.com"}, {"code": "x"}], ids=str
)
def test_a_spoiled_answer_is_refused(company, spoiled):
    visitor = Visitor(company.server.port)
    answer = company.provider.approve(company.depart(visitor), company.hire())
    assert (visitor.get("/sign-in/callback", **answer | spoiled).status, is_in(visitor)) == (401, False)


def test_an_answer_is_good_once_and_in_its_own_browser(company):
    visitor, other = Visitor(company.server.port), Visitor(company.server.port)
    answer = company.provider.approve(company.depart(visitor), company.hire())
    company.depart(other)
    assert other.get("/sign-in/callback", **answer).status == 401
    other.cookies = dict(visitor.cookies)
    assert visitor.get("/sign-in/callback", **answer).status == 303
    assert (other.get("/sign-in/callback", **answer).status, is_in(other)) == (401, False)


@pytest.mark.parametrize(
    ("claims", "gets_in"),
    [
        ({"email": "a@EXAMPLE.org"}, True),
        ({"email_verified": "true"}, True),
        ({"email_verified": None, "xms_edov": True}, True),
        ({"email_verified": None, "xms_edov": "1"}, True),
        ({"email_verified": None, "xms_edov": "0"}, False),
        ({"email": "a@elsewhere.net", "groups": ["contractors"]}, True),
        ({"email": None, "groups": "contractors", "name": "李 Ünal/…"}, True),
        ({"email_verified": False}, False),
        ({"email_verified": "false"}, False),
        ({"email_verified": None}, False),
        ({"email": "a@notexample.com"}, False),
        ({"email": "a@example.com.elsewhere.net"}, False),
        ({"email": "a@example.com@elsewhere.net"}, False),
        ({"email": "example.com"}, False),
        ({"email": "a@elsewhere.net", "groups": ["contractors-former"]}, False),
    ],
    ids=str,
)
def test_only_the_named_domains_and_groups_get_in(company, claims, gets_in):
    visitor = company.sign_in(company.hire(**claims))
    assert (visitor.reply.status, is_in(visitor)) == ((303, True) if gets_in else (403, False))


@pytest.mark.parametrize(
    ("host", "claims", "asked", "domain"),
    [
        ("accounts.google.com", {"hd": "example.com"}, {"prompt": "consent", "access_type": "offline"}, "example.com"),
        ("accounts.google.com", {}, {"prompt": "consent", "access_type": "offline"}, None),
        ("login.microsoftonline.com", {}, {}, "example.com"),
    ],
)
def test_what_google_and_entra_need(company, host, claims, asked, domain):
    """Only the name that decides on the special cases is changed. Every request still goes to the stand-in."""
    provider = Provider(company.provider.url, "mimir", "made-up-secret", scopes=None, groups_claim="groups")
    provider.host, attempt = host, Attempt.of("secret")
    departure = provider.authorization_url(company.server.url, attempt)
    assert {name: value for name, value in query_of(departure).items() if name in ("prompt", "access_type")} == asked
    code = company.provider.approve(departure, company.hire(**claims))["code"]
    assert provider.redeem(company.server.url, attempt, code, "")[0].domain == domain


def test_a_person_is_known_by_subject_and_never_by_name_or_address(any_company):
    first = any_company.hire(preferred_username="admin", email="admin@example.com")
    second = any_company.hire(preferred_username="admin", email="admin@example.com")
    for subject in (first, second):
        assert any_company.sign_in(subject).get("/admin").status == 403
    any_company.provider.people[first] |= {"preferred_username": "renamed", "email": "renamed@example.com"}
    any_company.sign_in(first)
    linked = {
        name: user.identity for name, user in any_company.users().items() if name.startswith(("admin", "renamed"))
    }
    assert linked == {"admin": None, "admin-2": "renamed@example.com", "admin-3": "admin@example.com"}


def test_an_existing_user_links_their_account_and_absorbs_a_second_one(any_company):
    veteran, subject = signed_in(any_company.server), any_company.hire()
    by_mistake = any_company.sign_in(subject)
    assert any_company.link(veteran, subject).status == 303
    assert not is_in(by_mistake)
    assert veteran.user in any_company.sign_in(subject).get("/").text
    assert any_company.link(signed_in(any_company.server), subject).status == 409
    assert any_company.link(veteran, any_company.hire()).status == 409
    any_company.server.cli("user", "unlink", veteran.user)
    assert veteran.user not in any_company.sign_in(subject).get("/").text


def test_a_link_holds_only_for_the_login_that_asked(company):
    asker, other = signed_in(company.server), signed_in(company.server)
    answer = company.provider.approve(asker.post("/settings/access/link").headers["location"], company.hire())
    asker.cookies["mimir_login"] = other.cookies["mimir_login"]
    assert asker.get("/sign-in/callback", **answer).status == 401
    assert company.users()[other.user].identity is None


def test_teams_follow_groups(any_company):
    server, group = any_company.server, unique("Group ")
    subject = any_company.hire(groups=[group, "other"])
    any_company.sign_in(subject)
    (owner := server.agent()).write(path="plan", body="x")
    followed, by_hand = server.services.teams.create(CONSOLE, unique("team"), group), unique("team")
    server.services.teams.create(CONSOLE, by_hand)
    server.services.teams.add(CONSOLE, by_hand, subject)
    server.services.projects.grant_team(CONSOLE, owner.repo, followed, "read")
    member = server.agent(subject, owner.repo)
    assert member.paths() == ["plan"]
    assert "follows the group" in server.cli("team", "add", followed, owner.user, check=False).stderr
    any_company.provider.people[subject]["groups"] = ["other"]
    any_company.recheck()
    with fails("forbidden"):
        member.tree()
    assert server.services.teams.of_user(CONSOLE, subject) == [by_hand]


def test_leaving_the_allowed_group_ends_password_and_keys_until_they_rejoin(any_company):
    subject, veteran = any_company.hire(email="a@elsewhere.net", groups=["contractors"]), signed_in(any_company.server)
    any_company.link(veteran, subject)
    agent = any_company.server.agent(veteran.user)
    any_company.provider.people[subject]["groups"] = []
    any_company.recheck()
    with fails("unauthorized", "no longer vouches"):
        agent.tree()
    assert not is_in(veteran)
    veteran.get("/sign-in")
    assert veteran.post("/sign-in", user=veteran.user, password=PASSWORD).status == 401
    any_company.provider.people[subject]["groups"] = ["contractors"]
    any_company.recheck()
    assert agent.paths() == []


@pytest.mark.parametrize(
    ("refusal", "is_about_the_person"),
    [("invalid_grant", True), ("interaction_required", True), ("invalid_client", False)],
)
def test_a_refusal_of_the_person_ends_their_access_with_no_grace(company, refusal, is_about_the_person):
    visitor = company.sign_in(subject := company.hire())
    company.provider.refusal = refusal
    del company.provider.people[subject]
    company.recheck()
    assert is_in(visitor) != is_about_the_person


def test_a_backlog_after_downtime_signs_nobody_out(company, monkeypatch):
    visitors = [company.sign_in(company.hire()) for _ in range(3)]
    with company.server.services.database.write() as connection:
        connection.execute(update(identities).values(confirmed_at=0))
    answers = company.provider.refreshes  # each takes 20 seconds
    monkeypatch.setattr(rechecks, "time", SimpleNamespace(monotonic=lambda: 20 * len(answers)))
    company.recheck()
    assert all(map(is_in, visitors))


def test_a_slash_after_the_issuer_changes_nobody(company):
    company.sign_in(subject := company.hire())
    settings = company.server.settings | {"oidc_issuer": f"{company.provider.url}/"}
    with Services(Settings(**settings)) as services:
        person = Person(subject, "other", None, "example.com", frozenset())
        assert services.logins.caller(services.sso.sign_in(person, None, None), None).user == subject


def test_no_page_lets_an_admin_become_a_linked_user(company):
    company.sign_in(subject := company.hire())
    reply = signed_in(company.server, is_admin=True).post("/admin/users/link", user=subject)
    assert (reply.status, "/password/" in reply.html) == (409, False)


def test_a_user_who_linked_after_a_backup_still_follows_the_provider_once_it_is_restored(any_company, tmp_path):
    server, subject = any_company.server, any_company.hire()
    agent = server.agent((veteran := signed_in(server)).user)
    backup.back_up(server.services.database, tmp_path / "backup.gz")
    any_company.link(veteran, subject)
    backup.restore(server.services.database, tmp_path / "backup.gz", replace=True)
    assert agent.paths() == []
    del any_company.provider.people[subject]
    any_company.recheck()
    with fails("unauthorized", "no longer vouches"):
        agent.tree()


def test_the_provider_cannot_undo_an_admins_disabling(company):
    company.sign_in(subject := company.hire())
    company.server.services.users.disable(CONSOLE, subject)
    company.recheck()
    assert company.sign_in(subject).reply.status == 403
    assert company.users()[subject].disabled


@pytest.mark.parametrize("cause", ["outage", "no refresh token"])
def test_without_word_from_the_provider_access_lasts_for_the_grace(company, cause):
    company.sign_in(subject := company.hire(), offline=cause == "outage")
    agent, unlinked = company.server.agent(subject), company.server.agent()
    company.provider.is_down = cause == "outage"
    company.recheck()
    assert agent.paths() == []
    company.recheck(grace=timedelta(0))
    with fails("unauthorized", "Sign in"):
        agent.tree()
    company.provider.is_down = False
    company.sign_in(subject)
    assert agent.paths() == unlinked.paths() == []


def test_each_person_is_rechecked_once_a_period(company):
    company.sign_in(subject := company.hire())
    company.recheck(period=timedelta(hours=1))
    assert subject not in company.provider.refreshes
    company.recheck()
    assert company.provider.refreshes.count(subject) == 1


def test_with_passwords_off_and_the_provider_down_the_command_line_is_the_way_in(tmp_path):
    with StandInProvider() as provider, (company := Company(tmp_path, provider, passwords="off")).server as server:
        provider.is_down = True
        visitor = Visitor(server.port)
        assert 'type="password"' not in visitor.get("/sign-in").html
        assert visitor.get("/sign-in/sso", moved=1).status == 503
        visitor.get(link := urlsplit(server.cli("user", "link", "admin").stdout.strip()).path)
        assert "switched off" in visitor.post("/sign-in", user="admin", password=PASSWORD).text
        visitor.submit(link)
        assert visitor.get("/admin/users").status == 200
        assert visitor.post("/admin/users/link", user="admin").status == 403
        assert Visitor(server.port).get(link).status == 404
        assert not company.users()["admin"].has_password


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"OIDC_DOMAINS": " , "}, "MIMIR_OIDC_DOMAINS or MIMIR_OIDC_GROUPS"),
        ({"OIDC_CLIENT_SECRET": ""}, "MIMIR_OIDC_CLIENT_SECRET"),
        ({"PUBLIC_URL": ""}, "MIMIR_PUBLIC_URL"),
        ({"OIDC_ISSUER": "http://id.example.com"}, "MIMIR_OIDC_ISSUER"),
        ({"OIDC_ISSUER": "", "PASSWORDS": "off"}, "MIMIR_OIDC_ISSUER"),
        ({"OIDC_GRACE_HOURS": "0.1"}, "MIMIR_OIDC_GRACE_HOURS"),
    ],
)
def test_half_a_set_up_is_refused(monkeypatch, change, named):
    whole = {"OIDC_ISSUER": "https://id.example.com", "OIDC_CLIENT_ID": "a", "OIDC_CLIENT_SECRET": "b"}
    whole |= {"OIDC_DOMAINS": "example.com", "PUBLIC_URL": "https://mimir.example.com"}
    for name, value in (whole | change).items():
        monkeypatch.setenv(f"MIMIR_{name}", value)
    with pytest.raises(InvalidParams, match=named):
        Settings.from_environment()
