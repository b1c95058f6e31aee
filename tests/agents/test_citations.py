import os

import pytest

from mimir.agents.errors import CheckoutError
from mimir.agents.git import commits
from mimir.agents.git.checkout import Checkout
from mimir.agents.git.citations import stale_cites
from mimir.contract.arguments import Cite


def reason(machine, file, quote=None):
    found = stale_cites(Checkout.find(machine.cwd), [Cite(file, quote)])
    return next((stale.reason for stale in found.values()), None)


@pytest.mark.parametrize(
    ("content", "quote", "expected"),
    [
        ("PORT = 8443\n", "PORT = 8443", None),
        ("PORT=8443\r\n", "PORT  =\n 8443", None),
        ("call(\n    a,\n    b\n)", "call(a, b)", None),
        ("PORT = 8443\n1\n", "PORT=8443", None),
        ("é = 8443".encode("utf-16"), "é = 8443", None),
        ("# Le café est prêt\nPORT = 8443".encode("cp1252"), "café est prêt", None),
        ("# 接続の設定\nPORT = 8443".encode("shift_jis"), "接続の設定\nPORT = 8443", None),
        ("# Владелец".encode("koi8-r"), "Владелец", None),
        ("# 接続の設定\nPORT = 9443".encode("shift_jis"), "接続の設定\nPORT = 8443", "quote_gone"),
        ("cafe\u0301 = 1", "café = 1", None),
        ("PORT = 9443\n", "PORT = 8443", "quote_gone"),
        ("PORT = 8080\n", "PORT = 80", "quote_gone"),
        ("WAIT = 1.5", "WAIT = 1", "quote_gone"),
        ("wait 130 seconds", "30 seconds", "quote_gone"),
        ("PORT = 8080\nPORT = 80\n", "PORT = 80", None),
        ("a+b", "a.b", "quote_gone"),
    ],
)
def test_a_quote_holds_white_space_aside(machine, content, quote, expected):
    machine.checkout(files={"config.py": content})
    assert reason(machine, "config.py", quote) == expected


def test_ways_to_name_a_file(machine):
    root = machine.checkout(files={"src/a b.py": "x = 1", ":odd": "x = 1"})
    for name in ("./src/a b.py", "src\\a b.py", "src/a b.py:12", "src/a b.py#L3-L9", str(root / "src/a b.py"), ":odd"):
        assert (reason(machine, name, "x = 1"), reason(machine, name, "x = 2")) == (None, "quote_gone")
    assert reason(machine, "src") is None
    assert reason(machine, "src/b.py") == reason(machine, "Makefile:12") == "file_gone"


def test_a_name_is_found_however_its_accents_are_stored(machine):
    machine.checkout(files={"e\u0301quipe/café.py": "x = 1"})
    for name in ("équipe/café.py", "e\u0301quipe/cafe\u0301.py", "équipe/cafe\u0301.py:3"):
        assert (reason(machine, name, "x = 1"), reason(machine, name, "x = 2")) == (None, "quote_gone")
    assert reason(machine, "équipe/thé.py") == "file_gone"


def test_a_verdict_says_nothing_of_files_that_are_ignored_or_outside(machine):
    (machine.home / "secret").write_text("PIN=1234")
    root = machine.checkout(files={".gitignore": ".env*\nbuild/\n", ".env": "PIN=1234", "build/out": "PIN=1234"})
    (root / "out").symlink_to(machine.home / "secret")
    (root / "home").symlink_to(machine.home)
    (root / "env").symlink_to(".env")
    (root / "loop").symlink_to("loop")
    os.mkfifo(root / "pipe")
    names = [".env", ".env.missing", "build/out", "build/missing", "out", "home/secret", "home/missing", "env", "pipe"]
    names += ["../home/secret", "../missing", str(machine.home / "secret"), ".git/config", "https://example.com/a"]
    for name in [*names, "~/secret", "loop/a", "x" * 300]:
        assert reason(machine, name, "PIN=1234") is reason(machine, name, "PIN=0000") is None, name


def test_a_tracked_file_counts_even_if_a_rule_matches_it(machine):
    machine.checkout(files={".gitignore": "*.lock\n", "uv.lock": "click 8"})
    machine.git("add", "-f", "uv.lock")
    assert reason(machine, "uv.lock", "click 7") == "quote_gone"


def test_what_a_checkout_left_out_is_not_gone(machine):
    library = machine.checkout("library", files={"a.py": "x = 1", ".gitignore": ".env"})
    machine.commit()
    machine.checkout(files={"web/app.js": "", "api/app.py": ""})
    machine.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib")
    machine.commit()
    assert (reason(machine, "lib/a.py", "x = 2"), reason(machine, "lib/b.py")) == ("quote_gone", "file_gone")
    machine.put({"lib/.env": "PIN=1234"})
    assert reason(machine, "lib/.env", "PIN=0000") is None
    machine.git("submodule", "deinit", "-q", "-f", "lib")
    machine.git("sparse-checkout", "set", "api")
    assert not (machine.cwd / "web/app.js").exists()
    assert reason(machine, "lib/a.py") is reason(machine, "web/app.js") is None
    assert reason(machine, "web/never.js") == "file_gone"


def test_renames_are_followed_through_commits_and_the_index(machine):
    root = machine.checkout(files={"é one.py": "PORT = 8443\n" * 9, "gone.py": "other\n", "b.py": "b = 2\n" * 9})
    machine.commit()
    for old, new in (("é one.py", "two.py"), ("b.py", "c.py"), ("two.py", "three.py")):
        machine.git("mv", old, new)
        machine.commit()
    machine.git("rm", "-q", "gone.py")
    machine.git("mv", "three.py", "four.py")
    found = commits.new_names(Checkout.find(root), {"é one.py", "gone.py", "b.py"})
    assert found == {"é one.py": "four.py", "b.py": "c.py"}


def test_the_default_branch_is_the_remotes_and_ci_may_be_detached(machine):
    root = machine.checkout(remote="https://github.com/acme/shop")
    machine.commit()
    machine.git("update-ref", "refs/remotes/origin/develop", "HEAD")
    machine.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/develop")
    with pytest.raises(CheckoutError, match=r"\(develop\), and this is main"):
        commits.require_shared_state(Checkout.find(root), [])
    machine.git("checkout", "-q", "--detach")
    commits.require_shared_state(Checkout.find(root), [])
    machine.commit()
    with pytest.raises(CheckoutError, match="detached"):
        commits.require_shared_state(Checkout.find(root), [])
