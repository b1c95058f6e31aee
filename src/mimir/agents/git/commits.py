"""What git's history says about cited files."""

import os
from collections.abc import Collection

from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout, records

_MOST_RENAMES_OF_A_FILE = 10
_RENAMES = ("-M", "--diff-filter=R", "--name-status", "-z")


def head(checkout: Checkout, name: str = "HEAD") -> str:
    """The commit that a name stands for; empty if there is none."""
    return checkout.git("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}", ok=(0, 1)).strip()


def new_names(checkout: Checkout, gone: Collection[str]) -> dict[str, str]:
    """Where git saw each of these files go, in commits or staged, if it is still there."""
    if not gone or not head(checkout):
        return {}
    staged = _pairs(checkout.git("diff", "--cached", *_RENAMES))
    found: dict[str, str] = {}
    wanted = {name: name for name in gone if name.isprintable()}
    for _ in range(_MOST_RENAMES_OF_A_FILE):
        if not wanted:
            break
        paths = "".join(f"{name}\n" for name in set(wanted.values()))
        log = ("--literal-pathspecs", "log", "--no-follow", "--no-show-signature", "--format=", "--full-diff")
        moves = _pairs(checkout.git(*log, *_RENAMES, "--stdin", stdin=f"HEAD\n--\n{paths}")) | staged
        moved = {old: moves[name] for old, name in wanted.items() if name in moves}
        found |= {old: name for old, name in moved.items() if os.path.lexists(checkout.root / name)}
        wanted = {old: name for old, name in moved.items() if old not in found}
    return found


def require_shared_state(checkout: Checkout, cited: Collection[str]) -> None:
    """A stored verdict speaks for the whole team, so it must hold for a commit of the default branch."""
    branch = checkout.git("symbolic-ref", "--quiet", "--short", "HEAD", ok=(0, 1)).strip()
    default, tips = _default_branch(checkout, branch)
    # CI checks a commit out without a branch.
    if branch != default and (branch or head(checkout) not in [head(checkout, tip) for tip in tips]):
        raise CheckoutError(
            f"Verdicts come from the default branch ({default}), and this is {branch or 'a detached commit'}. "
            "Switch to it, or add --force."
        )
    status = checkout.git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    if changed := sorted({record[3:] for record in records(status)}.intersection(cited)):
        raise CheckoutError(f"The cited file {changed[0]} has changes that are not committed. Commit, or add --force.")


def _default_branch(checkout: Checkout, current: str) -> tuple[str, list[str]]:
    """Its name, and the refs that may point at its tip."""
    remotes = dict.fromkeys([checkout.remote[0] if checkout.remote else "origin", "origin"])
    prefixes = [*(f"refs/remotes/{remote}/" for remote in remotes), "refs/heads/"]
    listed = checkout.git("for-each-ref", "--format=%(refname) %(symref)", *prefixes).splitlines()
    refs = {ref: target for ref, _, target in (line.partition(" ") for line in listed)}
    names = [refs.get(f"{prefix}HEAD", "").removeprefix(prefix) for prefix in prefixes]
    names.append(os.environ.get("CI_DEFAULT_BRANCH", ""))
    names += [name for name in ("main", "master", "trunk") if any(prefix + name in refs for prefix in prefixes)]
    if not checkout.remote and len(refs) == 1:
        names.append(current)
    default = next(filter(None, names), "main")
    return default, [prefix + default for prefix in prefixes]


def _pairs(name_status: str) -> dict[str, str]:
    fields = records(name_status)
    return dict(reversed(list(zip(fields[1::3], fields[2::3], strict=True))))  # the newest comes first, and wins
