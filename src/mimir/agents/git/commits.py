"""What git's history says about cited files."""

import os
from collections.abc import Collection

from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout, records
from mimir.agents.git.default_branch import DefaultBranch

_MOST_RENAMES_OF_A_FILE = 10
_MOST_PATHS = 100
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
        # git matches each changed file against every path that it is given, so many are replaced by none.
        paths = "".join(f"{name}\n" for name in set(wanted.values())) if len(wanted) <= _MOST_PATHS else ""
        log = ("--literal-pathspecs", "log", "--no-follow", "--no-show-signature", "--format=", "--full-diff")
        moves = _pairs(checkout.git(*log, *_RENAMES, "--stdin", stdin=f"HEAD\n--\n{paths}")) | staged
        moved = {old: moves[name] for old, name in wanted.items() if name in moves}
        found |= {old: name for old, name in moved.items() if os.path.lexists(checkout.root / name)}
        wanted = {old: name for old, name in moved.items() if old not in found}
    return found


def require_shared_state(checkout: Checkout, cited: Collection[str]) -> None:
    """A stored verdict speaks for the whole team, so it must hold for a commit of the default branch."""
    default = DefaultBranch(checkout)
    branch = default.checked_out
    # CI checks a commit out without a branch.
    if branch != default.name and (branch or head(checkout) not in default.tips.values()):
        raise CheckoutError(
            f"Verdicts come from the default branch ({default.name}), and this is {branch or 'a detached commit'}. "
            "Switch to it, or add --force."
        )
    status = checkout.git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    if changed := sorted({record[3:] for record in records(status)}.intersection(cited)):
        raise CheckoutError(f"The cited file {changed[0]} has changes that are not committed. Commit, or add --force.")


def _pairs(name_status: str) -> dict[str, str]:
    fields = records(name_status)
    return dict(reversed(list(zip(fields[1::3], fields[2::3], strict=True))))  # the newest comes first, and wins
