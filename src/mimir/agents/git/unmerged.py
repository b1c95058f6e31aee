"""Tells unmerged work from the team's truth by what the files say, so that a squash or a rebase changes nothing."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from mimir.agents.git.checkout import Checkout
from mimir.agents.git.citations import stale_cites
from mimir.agents.git.default_branch import DefaultBranch
from mimir.contract.arguments import Cite
from mimir.contract.results import BranchVersion


class Judged(NamedTuple):
    """Ids of branch versions."""

    holding: list[int]  # in the working tree
    merged: list[int]  # true of the default branch


def judge_versions(checkout: Checkout, default: DefaultBranch, versions: Sequence[BranchVersion]) -> Judged:
    cites = {cite for version in versions for cite in (*version.cites, *version.current_cites)}
    stale_here, stale_there = stale_cites(checkout, cites), default.stale_cites(cites)
    judged = Judged([], [])
    for version in versions:
        # With no quote to go by, or after a further change, a writer still has their own version on their branch.
        is_own_here = version.is_own and version.branch == default.checked_out
        if _is_proven(version, stale_here) or (is_own_here and _any_stale(version.current_cites, stale_here)):
            judged.holding.append(version.id)
        is_vouched_for = version.is_own and not (version.is_older or _evidence(version))
        is_merged = _is_proven(version, stale_there) or (
            is_vouched_for
            and _any_stale(version.current_cites, stale_there)
            and not _any_stale(version.cites, stale_there)
        )
        if default.tip and is_merged:
            judged.merged.append(version.id)
    return judged


def is_unmerged(
    checkout: Checkout, default: DefaultBranch, sent: Sequence[Cite], current: Sequence[Cite] | None, is_held: bool
) -> bool:
    """Whether a write with the citations `sent` must be kept beside a memory that has the citations `current`."""
    if not default.tip or not (cites := [*sent, *(current or ())]):
        return bool(default.tip) and is_held
    stale_there = default.stale_cites(cites)
    if _any_stale(current or (), stale_there):
        return False  # the current version is not the default branch's truth
    if quoted := [cite for cite in sent if cite.quote]:
        new = [cite for cite in quoted if cite in stale_there]
        return len(stale_cites(checkout, new)) < len(new)  # a quote that is nowhere is a mistake, not new code
    return is_held or bool(stale_cites(checkout, current or ()))


def _is_proven(version: BranchVersion, stale: Collection[Cite]) -> bool:
    """Whether the files have what only this version cites."""
    is_overtaken = version.is_older and not _any_stale(version.current_cites, stale)
    return bool(_evidence(version)) and not _any_stale(version.cites, stale) and not is_overtaken


def _evidence(version: BranchVersion) -> list[Cite]:
    return [cite for cite in version.cites if (cite.quote or cite.hash) and cite not in version.current_cites]


def _any_stale(cites: Collection[Cite], stale: Collection[Cite]) -> bool:
    return any(cite in stale for cite in cites)
