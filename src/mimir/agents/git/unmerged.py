"""Tells unmerged work from the team's truth by what the files say, so that a squash or a rebase changes nothing."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from mimir import redact
from mimir.agents.git.checkout import Checkout
from mimir.agents.git.citations import file_name, line_hash, lines_of, stale_cites, viewable_bytes
from mimir.agents.git.default_branch import DefaultBranch
from mimir.contract.arguments import Cite, Evidence
from mimir.contract.limits import CITES
from mimir.contract.results import BranchVersion, Grounds

_WORD = re.compile(r"[^\W\d_]{3,}|\d+")
_COMMON_WORDS = {"the", "and", "for", "not", "are", "with", "that", "this", "from"}


class Judged(NamedTuple):
    holding: list[BranchVersion]  # in the working tree
    merged: list[BranchVersion]  # true of the default branch


class Rewrite(NamedTuple):
    """A write or edit that is about to be sent."""

    text: str
    cites: Sequence[Cite]
    replaced: Sequence[Grounds]  # of the memory at its path, and of those that it supersedes
    held: BranchVersion | None  # the version at its path that holds in the working tree


def judge_versions(checkout: Checkout, default: DefaultBranch, versions: Sequence[BranchVersion]) -> Judged:
    cites = {cite for version in versions for cite in (*version.evidence.present, *version.evidence.absent)}
    stale_here = stale_cites(checkout, cites.union(*(version.current_cites for version in versions)))
    stale_there = default.stale_cites(cites)
    own_branch = default.checked_out if default.checked_out != default.name else ""

    def is_own_here(version: BranchVersion) -> bool:
        """After a further change to the code, its writer's version is still nearer the truth than the current one."""
        is_outdated = any(cite in stale_here for cite in version.current_cites)
        return bool(own_branch) and version.is_own and version.branch == own_branch and is_outdated

    return Judged(
        [version for version in versions if _is_shown(version.evidence, stale_here) or is_own_here(version)],
        [version for version in versions if default.tip and _is_shown(version.evidence, stale_there)],
    )


def evidence_for(checkout: Checkout, default: DefaultBranch, rewrite: Rewrite) -> Evidence | None:
    """What will show that the code behind a rewrite has been merged. None if it rests on no unmerged code."""
    own = list(rewrite.cites or (rewrite.held.cites if rewrite.held else ()))
    cites = {*own, *(cite for grounds in rewrite.replaced for cite in grounds.cites or ())}
    stale_here, stale_there = stale_cites(checkout, cites), default.stale_cites(cites)
    # What was written on this branch about code that the default branch lacks is not the team's truth.
    truths = [
        grounds
        for grounds in rewrite.replaced
        if grounds.is_newer
        or grounds.branch != default.checked_out
        or stale_there.keys().isdisjoint(grounds.cites or ())
    ]
    if not truths and not rewrite.held:
        return None
    new = [cite for cite in own if cite in stale_there and cite not in stale_here]
    if any(cite.quote for cite in new):
        return Evidence(present=new[:CITES])
    lost = [
        cite
        for grounds in truths
        for cite in grounds.cites or ()
        if cite in stale_here and (grounds.is_newer or cite not in stale_there)
    ]
    unquoted = [cite for cite in own or cites if not (cite.quote or cite.hash or cite in stale_here)]
    is_behind = any(grounds.is_newer for grounds in truths) and bool(lost)
    lines = _new_lines(checkout, None if is_behind else default, [*lost, *unquoted], rewrite.text)
    if (present := [*new, *lines]) or lost:
        return Evidence(present[:CITES], lost[:CITES])
    return rewrite.held.evidence if rewrite.held else None


def _is_shown(evidence: Evidence, stale: Collection[Cite]) -> bool:
    has_all = not any(cite in stale for cite in evidence.present)
    return bool(evidence.present or evidence.absent) and has_all and all(cite in stale for cite in evidence.absent)


def _new_lines(checkout: Checkout, default: DefaultBranch | None, cites: list[Cite], text: str) -> Iterator[Cite]:
    """For each cited file, the changed line that has most words in common with the text and the lost quotes.

    It tells this change from another one to the same code. Only its hash is sent, since the writer did not quote it.
    """
    by_name = defaultdict(list)
    for cite in cites:
        if name := file_name(checkout, cite.file):
            by_name[name].append(cite)
    here = viewable_bytes(checkout, set(by_name))
    there, said = default.files(here) if default else {}, _words(text)
    for name, data in here.items():
        words = said | _words(" ".join(cite.quote or "" for cite in by_name[name]))
        changed = sorted(lines_of(data) - lines_of(there.get(name) or b""))
        best = max(changed, key=lambda line: (len(words & _words(line)), -len(line)), default="")
        # A file that was cited without a quote may have changed for any reason, so one word is not enough.
        needed = 1 if any(cite.quote or cite.hash for cite in by_name[name]) else 2
        if len(words & _words(best)) >= needed and redact.text(best) == best:
            yield Cite(name, hash=line_hash(best))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower())) - _COMMON_WORDS
