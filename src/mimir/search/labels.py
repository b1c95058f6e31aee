"""Tells from their paths, titles and citations that two memories are about different things, whatever their text."""

import functools
import re

from mimir.search import analysis
from mimir.search.documents import Entry

# Words that say how a note is filed, and not what it is about.
_FILING = frozenset(
    analysis.content_terms(
        """adr archive change config configuration convention copy correction current decision doc draft fact final
        first fix gotcha guide howto import inbox info latest learning lesson memory misc new newer note old older
        preference previous project reference revised rule runbook second setting setup shared team tip
        todo update"""
    )
)
_PATH_WORD = re.compile(r"[^\W\d_]{2,}")
_Label = tuple[frozenset[int], ...]


def have_different_subjects(one: Entry, other: Entry, *, by_any_label: bool) -> bool:
    """Whether they cite different files, or their labels differ in one place, as ios/release and android/release do.

    With `by_any_label`, it is enough that each path names something which the other memory never mentions.
    """
    if one.cited_files and other.cited_files and set(one.cited_files).isdisjoint(other.cited_files):
        return True
    paths = _path(one.path), _path(other.path)
    own = _unmentioned(paths[0], other), _unmentioned(paths[1], one)
    if by_any_label and all(own):
        return True
    # A difference in the last part alone may be only a new name for a new version, as in db/mysql and db/postgres.
    if all(own) and _differ_in_one_place(*paths) and paths[0][-1] == paths[1][-1]:
        return True
    titles = _title(one.title, one.summary), _title(other.title, other.summary)
    return _differ_in_one_place(*titles) and bool(_unmentioned(titles[0], other) and _unmentioned(titles[1], one))


def _differ_in_one_place(one: _Label, other: _Label) -> bool:
    return len(one) == len(other) > 1 and sum(first != second for first, second in zip(one, other, strict=True)) == 1


def _unmentioned(label: _Label, other: Entry) -> set[int]:
    """The words of a label that are neither about filing, nor in the other memory's path or opening."""
    return set().union(*label).difference(_FILING, *_path(other.path), _opening(other.title, other.summary))


@functools.lru_cache(512)
def _path(path: str) -> _Label:
    return tuple(frozenset(analysis.content_terms(" ".join(_PATH_WORD.findall(part)))) for part in path.split("/"))


@functools.lru_cache(512)
def _title(title: str, summary: str) -> _Label:
    """The words of a title, unless it is only the first sentence of the text."""
    words = [] if summary.startswith(title.rstrip("…")) else _PATH_WORD.findall(title)
    return tuple(frozenset(terms) for word in words if (terms := analysis.content_terms(word)))


@functools.lru_cache(512)
def _opening(title: str, summary: str) -> frozenset[int]:
    return frozenset(analysis.content_terms(f"{title}\n{summary}"))
