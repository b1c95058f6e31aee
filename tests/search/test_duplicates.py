import pytest

from mimir.search.duplicates import duplicate_pairs
from tests.search.projects import NOTES, Project

RUNBOOK = " ".join(NOTES.values()) * 2

CORRECTIONS = [
    ("the port is 8443", "the port is now 9443", "port"),
    ("the port is 8443", "the port is 9443", "what is the port"),
    ("The API server listens on port 8443.", "The API server now listens on port 9443.", "api server port"),
    ("The API listens on 8443.", "The API port is now 9443.", "where does the API listen"),
    ("The port is 8443.", "The port changed to 9443 after the TLS migration.", "which port"),
    ("The API listens on port 8443 for HTTPS.", "The API port is now 9443 because of the proxy.", "api port"),
    ("Deploys need 2 approvals on weekdays.", "Deploys now need 3 approvals. Ask a lead.", "deploy approvals"),
    ("Port 8443 serves the API.", "Port 9443 now serves the API.", "api port"),
    (
        "# Dev server port\n\nThe dev server port is 8443.",
        "# Port change\n\nThe dev server port is now 9443.",
        "dev port",
    ),
    ("Session timeout is 30 minutes.", "Session timeout is 2 hours.", "session timeout"),
    ("Retry 3 times on a 503.", "Retry 5 times on a 503.", "retry"),
    ("We use MySQL for the orders database.", "We now use Postgres for the orders database.", "orders database"),
    ("PORT = 8443", "PORT = 9443", "port"),
    ("端口是8443", "端口现在是9443", "端口"),
    ("Squash commits before merging.", "Always squash commits before merging!", "squash"),
    (RUNBOOK, RUNBOOK + " Ask in the channel.", "rollback a release"),
]
REWORDINGS = [
    ("Run the tests with pytest before you commit.", "Before committing, execute the tests using pytest."),
    ("The default branch is master.", "The default branch is main."),
    ("Never store secrets in the git repository.", "Secrets must not be kept in the git repository."),
]
DIFFERENT = [
    ("The auth service port is 8443.", "The billing service port is 9443."),
    ("The auth service port is 8443.", "The billing service port is now 9443."),
    ("The auth service listens on port 8443.", "The billing service listens on port 8443."),
    ("The port of the auth service is 8443.", "The port of the billing service is 9443."),
    ("The port is 8443 for auth.", "The port is 9443 for billing."),
    ("The port is 8443.", "The metrics port is 9090."),
    ("Worker 1 listens on port 8001.", "Worker 2 listens on port 8002."),
    ("Worker 1 listens on port 8001.", "Worker 2 now listens on port 8002."),
    ("ERR_7042 means that the upload failed.", "ERR_7043 means that the upload failed."),
    ("Release 2026.4.10 fixed the login page.", "Release 2026.4.11 fixed the login page."),
    (
        "The staging database is backed up every night at two.",
        "The production database is backed up every night at two.",
    ),
    ("Auth uses Redis.", "Auth uses signed cookies."),
    (NOTES["auth/tokens"], NOTES["ops/logs"]),
    ("# Runbook\n\n" + RUNBOOK, "# Runbook\n\n" + RUNBOOK[:250] + " Lions hunt zebras on the plain at dusk." * 20),
]
NEIGHBOURING_NEWS = [
    ("Passwords are hashed with argon2id.", "Password resets now go out via Postmark.", "passwords are hashed"),
    ("API errors are returned as problem+json.", "Since April the API version goes in a header.", "API errors"),
    ("The on-call rota changes every Monday at 10:00.", "The daily standup has moved to 10:15.", "on-call rota"),
    ("Scans may be up to 50 MB.", "Profile photos may now be up to 5 MB.", "how large may scans be"),
    ("Invoices are numbered without gaps.", "Receipts are now sent as PDF.", "how are invoices numbered"),
    ("The linter is ruff.", "The editor config moved to the repository root.", "which linter"),
    ("Backups are encrypted with age.", "The status page is hosted elsewhere since May.", "backup encryption"),
    ("Sessions are stored in Redis.", "Thumbnails are now made on upload.", "where are sessions stored"),
]


@pytest.mark.parametrize(("old", "new", "query"), CORRECTIONS, ids=lambda text: text[:30])
def test_a_correction_names_what_it_corrects_and_ranks_first(either, old, new, query):
    either.write("other", "Lunch is at noon.")
    assert either.write("config/server", old) == []
    assert either.write("notes/latest", new) == ["config/server"]
    assert either.search(query)[:2] == ["notes/latest", "config/server"]


@pytest.mark.parametrize(("old", "new"), REWORDINGS)
def test_the_model_sees_through_other_words(project, old, new):
    project.fill({**NOTES, "first": old})
    assert project.write("second", new) == ["first"]


@pytest.mark.parametrize(("one", "other"), DIFFERENT, ids=lambda text: text[:30])
def test_notes_about_different_things_are_not_near_duplicates(either, one, other):
    either.write("first", one)
    assert either.write("second", other) == []
    assert either.search(one[-200:])[0] == "first"


def test_titles_paths_and_citations_tell_things_apart(either):
    either.write("a", "The port is 8443.", title="Auth", cites=("auth.py",))
    assert either.write("b", "The port is 9443.", title="Billing") == []
    assert either.write("c", "The port is now 9443.", title="Auth", cites=("proxy.py",)) == []
    either.write("services/mail/timeout", "The timeout is 5.")
    assert either.write("services/search/timeout", "The timeout is now 9.") == []


@pytest.mark.parametrize(
    ("old", "new", "query"),
    [
        ("Email is sent through SendGrid.", "Outgoing mail goes through Postmark now.", "how is email sent"),
        ("Python dependencies are managed with Poetry.", "We switched from Poetry to uv.", "managing dependencies"),
        ("The project uses Unity 2021.", "We are on Unity 6 after the winter upgrade.", "which Unity version"),
        ("Releases are cut by hand on Mondays.", "Releasing is automatic since March.", "how are releases cut"),
        ("The docs are hosted on Netlify.", "We moved the documentation site to Cloudflare.", "who hosts the docs"),
    ],
)
def test_a_correction_in_other_words_ranks_first(project, old, new, query):
    project.fill({"a": old, **NOTES, "b": new, "c": "Lunch is at noon."})
    assert project.search(query)[:2] == ["b", "a"]


def test_news_on_a_neighbouring_topic_seldom_displaces_the_answer_and_by_one_place_at_most(model):
    places = [
        Project(model).fill({"a": answer, **NOTES, "b": news}).search(query).index("a")
        for answer, news, query in NEIGHBOURING_NEWS
    ]
    assert max(places) <= 1
    assert sum(places) <= 2


@pytest.mark.parametrize(
    ("answer", "other", "query"),
    [
        ("Nothing is deployed after Black Friday.", "We dropped black; use ruff format.", "deploying on Black Friday"),
        ("Black is our formatter for Python.", "We dropped Python 3.8.", "which formatter do we use"),
        ("Docker images are pushed to ECR.", "Docker images must not run as root.", "where are docker images pushed"),
        ("Alerts go to the #ops channel.", "Alerts must link to a runbook.", "where do alerts go"),
        ("Passwords are hashed with argon2id.", "Password reset links expire after an hour.", "password hashing"),
        ("The staging database is db-stg-1", "The production database is now db-prod-4", "staging database host"),
        ("EU customers are billed in euros", "UK customers are now billed in pounds", "currency for EU customers"),
    ],
)
def test_a_newer_fact_that_replaces_nothing_leaves_the_answer_first(project, answer, other, query):
    project.fill({"a": answer, **NOTES, "b": other})
    assert project.search(query)[0] == "a"


def test_a_note_asked_for_by_its_name_does_not_give_way_to_news_on_its_sibling(project):
    project.fill({"enemies/wolf": "A wolf has 40 health.", **NOTES, "enemies/bear": "A bear now has 150 health."})
    assert project.search("wolf health")[0] == "enemies/wolf"


@pytest.mark.parametrize(
    ("first", "second", "text", "query"),
    [
        ("payments/timeout", "search/limits", "The request timeout is {} seconds.", "payments request timeout"),
        ("ios/release", "android/release", "A release is now rolled out over {} days.", "ios release"),
        ("billing/retries", "webhooks/delivery", "A failed call is retried {} times.", "billing retries"),
        ("timeouts/mail", "timeouts/chat", "The timeout is {} seconds.", "mail timeout"),
    ],
)
def test_facts_filed_under_two_subjects_stay_separate(either, first, second, text, query):
    either.write(first, text.format(30))
    assert either.write(second, text.format(5)) == []
    assert either.search(query)[0] == first


def test_runbooks_titled_for_two_subjects_stay_separate(either):
    either.write("a", f"# Restarting payments\n\n{RUNBOOK}")
    assert either.write("b", f"# Restarting search\n\n{RUNBOOK}") == []
    assert either.search("restarting payments")[0] == "a"


def test_an_import_never_wins_by_being_newer(either):
    either.write("note", "the port is 8443")
    assert either.write("import", "the port is 8443", imported=True) == ["note"]
    assert either.search("port") == ["note", "import"]


def test_the_newest_of_many_comes_first_unless_an_old_value_is_asked_for(either):
    for name, port in zip("bcde", (8443, 7443, 6443, 9443), strict=True):
        named = either.write(name, f"the port is {port}")
    assert len(named) == 3
    assert either.search("port", limit=1) == ["e"]
    assert either.search("port") == ["e", "d", "c", "b"]
    assert either.search("8443")[0] == either.search("port 8443")[0] == "b"


def test_a_rewrite_is_not_its_own_duplicate(either):
    either.write("port", "the port is 8443")
    assert either.write("port", "the port is now 9443") == []


def test_pairs_for_review(either):
    either.fill({**NOTES, "old": "the port is 8443", "new": "the port is now 9443"})
    for path in ("x", "y"):
        either.write(path, "Imported twice, word for word.", imported=True)
    assert [either.paths(pair) for pair in duplicate_pairs(either.index)] == [["new", "old"]]
    either.index.remove([either.documents["old"].id])
    assert duplicate_pairs(either.index) == []
