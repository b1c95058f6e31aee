import base64
import json
import random
from dataclasses import make_dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mimir import redact
from mimir.redact import MASK
from tests.support.made_up_secrets import FORMS, LOOKALIKES, make

RANDOM = random.Random(7)


def token(size=32):
    return base64.urlsafe_b64encode(RANDOM.randbytes(size)).decode().rstrip("=")


def alnum(length):
    return token(length * 2).replace("-", "").replace("_", "")[:length]


KEYS = [
    "mimir_" + token(),
    "mimir_grant_" + token(),
    "sk-" + alnum(48),
    "sk-" + "proj-" + token(120),
    "sk-" + "ant-api03-" + token(70),
    "sk-" + RANDOM.randbytes(16).hex(),
    "sk_" + "live_" + alnum(24),
    "AIza" + token()[:35],
    "AKIA" + "Q3ZT7RW2LMN5PXV4",
    "ghp_" + alnum(36),
    "github_pat_" + alnum(22) + "_" + alnum(59),
    "glpat-" + alnum(20),
    "xoxb-" + "1234509876-1234509876123-" + alnum(24),
    "hf_" + alnum(34),
    "AQ." + "Ab8RN6" + token(33),
    "ABSK" + alnum(127) + "=",
    "bedrock-api-key-" + alnum(400),
    alnum(52) + "JQQJ" + "99" + alnum(26),
    "csk-" + alnum(48).lower(),
    "fw_" + "3Z" + alnum(22),
    "tgp_v1_" + token(),
    "pa-" + token(),
    "dapi" + RANDOM.randbytes(16).hex(),
    "sk-" + "lf-" + "1f0c9d2e-7b41-4c6a-9e35-a8d07c51b2f4",
    "eyJ" + alnum(33) + ".eyJ" + token(45) + "." + token(),
]
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
PEM_LINES = [alnum(64), alnum(64), alnum(10) + "=="]


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
@pytest.mark.parametrize("around", ["{}", "use {}.", 'KEY="{}"', "`{}`", r"a\n{}\n", "k%3D{}&x", "密钥{}です"])
def test_a_key_is_masked_whole(key, around):
    assert redact.scan("first\r\n" + around.format(key)) == ("first\r\n" + around.format(MASK), [2])


@pytest.mark.parametrize("form", FORMS, ids=range(len(FORMS)))
def test_a_made_up_secret_is_masked_and_nothing_around_it(form):
    draws = random.Random(form)
    samples = [make(form, draws) for _ in range(10)]
    # A short random password can read as a word or a variable, so one miss is allowed.
    assert sum(redact.scan(text)[0] == masked for text, masked in samples) >= 9
    assert all(redact.scan(masked)[0] == masked for _, masked in samples)


@pytest.mark.parametrize("form", LOOKALIKES, ids=range(len(LOOKALIKES)))
def test_an_id_or_a_hash_stays(form):
    draws = random.Random(form)
    for text, _ in (make(form, draws) for _ in range(10)):
        assert redact.scan(text)[0] == text


def test_no_minted_key_slips_through():
    for _ in range(5000):
        assert redact.scan("mimir_" + token())[0] == MASK


@pytest.mark.parametrize(
    "prose",
    [
        "the task-list and risk-assessment-of-the-whole-quarterly-plan",
        "sk-learn-is-not-a-key-however-long-it-gets",
        "mimir_request_id mimir_search_index_build_duration_seconds_bucket_by_project_total",
        "sk-internationalization-notes mimir_test_internationalization_of_the_names_of_projects",
        "api_key=getTheApiKeyFromTheEnvironmentOrFail() API_KEY=${OPENAI_API_KEY} fw_loadConfigurationFromFlash",
        "sk-" + "x" * 40,
        "sk-ant-your-api-key-goes-here",
        "ghp_" + "X" * 36,
        "AKIA" + "IOSFODNN7EXAMPLE",
        "3f786850e387550fdab836ed7e6dc881de23001b 123e4567-e89b-12d3-a456-426614174000",
        "postgres://user:password@localhost postgres://postgres:postgres@db amqp://a:${PASS}@mq",
        "https://u:<password>@host https://u:$TOKEN@host https://u:****@host",
        "http://localhost:3000/@vite/client git+ssh://git@github.com:Org/repo.git@v1",
        f"A key starts with {BEGIN} and ends with {END}.",
        f"{BEGIN}\n...\n{END}",
        f"It reads a {BEGIN} line.\n\nSee src/main/java/com/acme/auth/PemKeyLoader.java",
        f"{BEGIN}\nsrc/main/java/com/acme/auth/PemKeyLoader.java\n{END}",
        f"Fixed the {BEGIN} parser in {RANDOM.randbytes(20).hex()}.",
        f"docker://alpine:3.19@sha256:{RANDOM.randbytes(32).hex()} oci://chart:latest@sha256:ab12",
        "http://localhost:$PORT/api/users?email=alice@example.com http://host:${PORT}/a@b http://h:8080?to=a@b.io",
        "fw_updateBootloaderStage2Image() hf_loadPretrainedModelFromHubV2WithRetry",
        "git switch sk-4821-fixLoginRedirectLoop; git switch sk-77-upgrade-to-node20-and-es2022",
        "apiKey = decryptedCustomerApiKeyFromVaultV2;",
        "password = request.form['password']; token = self.oauth2Client.getAccessToken(scope2)",
        "password = hashed_password2; secret = base64EncodedHmacSha256Secret; pwd = os.getcwd()",
        "DB_PASSWORD=$DB_PASSWORD_2 TOKEN=${{ secrets.GH_TOKEN }} API_KEY=<your-api-key> SECRET=$(cat /run/s3cret)",
        "POSTGRES_PASSWORD=postgres ADMIN_PASSWORD=changeme123 API_KEY=your_api_key_here_123 PWD=/home/ann2/shop",
        "Authorization: Bearer $TOKEN, Authorization: Bearer YOUR_ACCESS_TOKEN, Basic authentication",
        "Password: at least 12 characters. The password is hashed. Password: argon2id. Password: 12-character minimum",
        "secretName: shop-tls-2024\npasswordFile: /run/secrets/db1\nsecret: prod/db-password-v2\nmax_tokens: 4096",
        f"cache_key={RANDOM.randbytes(16).hex()} nextPageToken={alnum(40)} PUBLIC_KEY={alnum(44)}",
        f"The token bug was fixed in {RANDOM.randbytes(20).hex()}; key: {RANDOM.randbytes(20).hex()}",
        "mysql -u root -p shop; docker run -p 3306:3306 mysql; curl -u $USER:$PASS https://acme.io",
        "| Setting | Password |\n|---|---|\n| db | see the vault |\n| cache | none |",
        "We pass `&MY_GLOBAL.b`, and pass INSTALLDIRS=site2; my $pwd = CPAN::anycwd(); print(f'password={pw!r}')",
        'HEX_PAT = "[0-9A-Fa-f]{1,4}"; token = "(?:{hex}:{hex}|{ipv4})"; arn:aws:secretsmanager:1:secret:aes128-1a2b3c',
        "access_token\n    " + "~" * 40 + "\npassword: " + "=" * 20,
        "All tests pass: 120/120. Second pass: python3.11. Tests that bypass: auth2step",
    ],
)
def test_ordinary_text_and_placeholders_stay(prose):
    assert redact.scan(prose) == (prose, [])


@pytest.mark.parametrize("password", ["hunter2", "p@ss:w0rd!", "aB3/x9Zq+k==", "s3cr%40t", "$ecr3t!x", "918273645"])
def test_a_password_in_a_url(password):
    assert redact.scan(f"postgres://app:{password}@db:5432/x")[0] == f"postgres://app:{MASK}@db:5432/x"


@pytest.mark.parametrize("joint", ["\n", "\r\n", "\\n", "\n> ", '\\n" +\n  "', " "])
def test_a_private_key_however_it_was_pasted(joint):
    assert redact.scan(f"a {joint.join([BEGIN, *PEM_LINES, END])} b")[0] == f"a {MASK} b"


def test_a_cut_private_key_goes_and_the_prose_after_it_stays():
    note = "\n".join(["top", BEGIN, *PEM_LINES, "", "Then restart.", KEYS[0]])
    assert redact.scan(note) == (f"top\n{MASK}\n\nThen restart.\n{MASK}", [2, 3, 4, 5, 8])


@pytest.mark.parametrize(
    "labelled",
    ["aws_secret_access_key = {}", "MISTRAL_API_KEY={}", "api-key: {}", '{{"apiKey": "{}"}}', "AccountKey={};"],
)
def test_a_secret_of_no_form_after_its_label(labelled):
    assert redact.scan(labelled.format("7" + alnum(39)))[0] == labelled.format(MASK)


def test_secret_fields_in_header_pairs_and_dataclasses():
    settings = make_dataclass("Settings", ["OPENAI_KEY", "sort_key"])("abc", "name")
    assert redact.value([(b"Ocp-Apim-Subscription-Key", b"abc"), ("accept", "*/*"), settings]) == [
        ["Ocp-Apim-Subscription-Key", MASK],
        ["accept", "*/*"],
        {"OPENAI_KEY": MASK, "sort_key": "name"},
    ]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*KEYS, *PEM_LINES, BEGIN, END, "://u:", "pw9z", "@h", " ", "\n", "-", "sk-"])))
def test_masking_twice_changes_nothing(parts):
    once, _ = redact.scan("".join(parts))
    assert redact.scan(once) == (once, [])


@pytest.mark.parametrize(
    "unit", ["sk-", "mimir_", "://a:", "://a:b@", BEGIN, "a", "Bearer ", "glpat-a.", "eyJaaaaaaaaaaa-", "api_key="]
)
def test_a_hostile_text_finishes_unchanged(unit):
    hostile = unit * (2**18 // len(unit))
    assert redact.text(hostile) == hostile


def test_payloads_are_dropped_unless_captured_and_then_masked():
    request = {
        "headers": {"X-Api-Key": "short"},
        "max_tokens": 5,
        "messages": [{"content": f"use {KEYS[2]}"}],
    }
    assert redact.payloads(request, "ok", False) == (None, None)
    assert redact.payloads(request, b"Bearer " + alnum(20).encode() + b"1", True) == (
        {"headers": {"X-Api-Key": MASK}, "max_tokens": 5, "messages": [{"content": f"use {MASK}"}]},
        f"Bearer {MASK}",
    )
    assert KEYS[2] in json.dumps(request)


def test_small_helpers():
    assert (redact.mask(KEYS[0]), redact.mask("short")) == ("***" + KEYS[0][-4:], "***")
    assert [redact.truncate("aé€", size) for size in (0, 2, 3, 5, 6)] == ["", "a", "aé", "aé", "aé€"]
    assert redact.split_provider("ollama:qwen3:8b") == ("ollama", "qwen3:8b")
    assert redact.split_provider("gpt-4o") == (None, "gpt-4o")
