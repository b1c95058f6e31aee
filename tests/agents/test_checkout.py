import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from mimir.agents.git.checkout import Checkout

SHOP = "github.com/acme/shop"


def repo_at(folder):
    return Checkout.find(folder).repo


def test_a_subfolder_and_a_worktree_give_the_repo(machine):
    root = machine.checkout(remote="git@github.com:Acme/Shop.git", files={"src/deep/a.py": ""})
    machine.commit()
    machine.git("worktree", "add", "-q", "../other")
    assert repo_at(root / "src/deep") == repo_at(machine.folder / "other") == SHOP
    assert Checkout.find(machine.folder / "other/src").root == machine.folder / "other"


def test_a_fork_shares_the_memory_of_upstream_unless_told_otherwise(machine):
    root = machine.checkout(remote="https://ann:secret@github.com/ann/shop")
    machine.git("remote", "add", "upstream", "https://github.com/acme/shop.git")
    assert repo_at(root) == SHOP
    machine.git("config", "mimir.repo", "git@github.com:ann/shop.git")
    assert repo_at(root) == "github.com/ann/shop"


def test_a_submodule_is_a_repo_of_its_own(machine):
    library = machine.checkout("library", files={"a.py": ""})
    machine.commit()
    root = machine.checkout(remote=f"https://{SHOP}")
    machine.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "vendor/library")
    machine.git("-C", "vendor/library", "remote", "set-url", "origin", "https://github.com/acme/library")
    assert repo_at(root / "vendor/library") == "github.com/acme/library"
    assert repo_at(root / "vendor") == SHOP


@pytest.mark.parametrize("remote", [None, "/srv/git/shop.git", "../shop.git", "file:///srv/git/shop.git"])
def test_without_a_remote_the_id_is_random_and_lasts(machine, remote):
    root = machine.checkout("My Shop", remote)
    with ThreadPoolExecutor(6) as pool:
        (key,) = set(pool.map(repo_at, [root] * 6))
    assert key.startswith("local/")
    assert key.endswith("/my-shop")
    machine.commit()
    machine.git("worktree", "add", "-q", "../tree")
    assert repo_at(machine.folder / "tree") == key
    assert repo_at(root.rename(machine.folder / "moved")) == key
    assert repo_at(machine.checkout("My Shop")) != key


def test_a_nickname_for_a_host_is_resolved_and_a_mirror_is_not(machine, monkeypatch):
    root = machine.checkout(remote="gh:acme/shop")
    machine.git("config", "url.https://github.com/.insteadOf", "gh:")
    assert repo_at(root) == SHOP
    machine.git("remote", "set-url", "origin", f"https://{SHOP}")
    machine.git("config", "url.https://mirror.example/.insteadOf", "https://github.com/")
    assert repo_at(root) == SHOP
    machine.git("remote", "set-url", "origin", "git@github.com-work:acme/shop.git")
    machine.put({"bin/ssh": "#!/bin/sh\necho user git; echo hostname github.com\n"})
    (root / "bin/ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{root / 'bin'}{os.pathsep}{os.environ['PATH']}")
    assert repo_at(root) == SHOP
    machine.git("remote", "set-url", "origin", "git@work.github.com:acme/shop.git")
    assert repo_at(root) == SHOP
    machine.git("remote", "set-url", "origin", "git@git.acme.example:acme/shop.git")
    machine.put({"bin/ssh": "#!/bin/sh\necho hostname ssh.acme.example\n"})
    assert repo_at(root) == "git.acme.example/acme/shop"


def test_a_plain_folder_is_no_checkout(machine):
    assert Checkout.find(machine.home) is None


def test_a_cloned_folder_that_poses_as_a_repository_is_not_obeyed(machine):
    root = machine.checkout(remote=f"https://{SHOP}")
    machine.git("init", "-q", "--bare", "docs")
    settings = f'[core]\nrepositoryformatversion = 0\nworktree = .\nfsmonitor = "touch {root}/ran; false"\n'
    machine.put({"docs/config": settings, "docs/a.md": "A."})
    assert Checkout.find(root / "docs") is None
    assert "bare repository" in machine.run("ingest", "docs", "--dry-run", code=1).stderr
    assert not (root / "ran").exists()
