"""Decides whether two memories say nearly the same, or are look-alikes about different things.

Vectors cannot tell "the port is now 9443" from "the billing port is 9443". So the opening of a memory is read
as a statement, with a *subject* and *values*. Near-duplicates may differ in values, but not in subject.
"""

import functools
import re

import msgspec

from mimir.search import analysis
from mimir.search.documents import Entry, shared_words
from mimir.search.labels import have_different_subjects

_CHANGE = (
    "now|nowadays|currently|longer|anymore|instead|actually|changed?|moved|switched|migrated|renamed|replaced"
    "|raised|lowered|increased|decreased|reduced|bumped|upgraded|updated|correction|现在|改为|現在|теперь"
)
_LINK = "is|are|was|were|be|uses?|using|set|defaults|listens|listening|runs|running|binds|lives|是|[:=]"
_REASON = "because|since|after|due|following|so"
_FILLER = "always|please|note|notes|new|old|update|latest|current|still|remember"
_UNIT = r"ms|(?:millisecond|second|sec|minute|min|hour|day|week|month|year|time|byte)s?|[kmgt]i?b"
_TOKEN = re.compile(
    rf"(?P<change>{_CHANGE})(?![a-z\d_-])|(?P<link>{_LINK})(?![a-z_/-])|(?:{_FILLER})(?![\w-])"
    rf"|(?P<reason>{_REASON})\b"
    rf"|(?P<amount>\d[\d.,]* ?(?:{_UNIT})\b)|(?P<number>v?\d+(?:[.:,-]\d+)*\b)"
    rf"|(?P<word>(?:(?!现在|改为|現在|是)\w)+(?:[.-]\w+)*)|(?P<stop>[.!?;\n,])",
    re.IGNORECASE,
)
_OPENING_CHARACTERS = 400
_LABEL_PLACES = 2

PARAPHRASE = 0.87
RELATED = 0.45
_OTHER_WORD_AS_VALUE = 0.7
_SYNONYM = 0.95
_BRIEF_WORDS = 30
CORRECTION_WORDS = 80
_SHARED_BODY = 0.8


class _Statement(msgspec.Struct, frozen=True):
    subject: frozenset[int]
    names: frozenset[int]  # identifiers, and numbers that are not values
    numbers: frozenset[int]  # values in figures
    words: frozenset[int]  # values in words
    order: tuple[int, ...]
    corrects: bool

    def lacks(self, terms: frozenset[int]) -> frozenset[int]:
        return terms - self.subject - self.numbers - self.words


def are_duplicates(one: Entry, other: Entry, cosine: float | None) -> bool:
    """Whether two memories state the same fact, perhaps with another value. `cosine` compares their vectors, if any."""
    if cosine is not None and cosine < RELATED:
        return False
    brief = max(one.length, other.length) <= _BRIEF_WORDS
    alike = brief or ((cosine is None or cosine >= PARAPHRASE) and _bodies_agree(one, other))
    if not alike and max(one.length, other.length) > CORRECTION_WORDS:
        return False
    older, newer = sorted((one, other), key=lambda entry: entry.updated_at)
    if not alike and not _statement(newer.title, newer.summary).corrects:
        return False
    old, new = _statement(older.title, older.summary), _statement(newer.title, newer.summary)
    only_old, only_new = new.lacks(old.subject), old.lacks(new.subject)
    other_words = bool(new.lacks(old.words) and old.lacks(new.words))
    other_numbers = bool(new.lacks(old.numbers) and old.lacks(new.numbers))
    if have_different_subjects(older, newer, by_any_label=(other_words or other_numbers) and not new.corrects):
        return False
    if only_old and only_new:
        renamed = only_old & old.names and only_new & new.names
        reworded = brief and not other_numbers and _reworded(old, new, cosine)
        return not renamed and (reworded or _is_copy(older, newer))
    shared = len(set(old.order) & set(new.order))
    overlap = shared / max(len(old.order), len(new.order), 1)
    if new.corrects and other_numbers:
        # Either may say more than the other, so long as what they share names the subject.
        return shared >= 2 or (shared == 1 and len(only_old) <= 1)
    if not alike:
        return False
    if new.corrects and other_words:
        return overlap >= 0.5 or (shared > 1 and not only_old and not only_new)
    if other_numbers:
        return shared > 0 and not only_old and not only_new
    if other_words:
        same_subject = overlap >= 0.5 and not only_old and not only_new
        return (same_subject and (cosine or 0) >= _OTHER_WORD_AS_VALUE) or _reworded(old, new, cosine)
    return overlap >= 0.6 or (overlap >= 0.4 and (cosine or 0) >= PARAPHRASE)


def _bodies_agree(one: Entry, other: Entry) -> bool:
    if 2 * min(one.length, other.length) < max(one.length, other.length):
        return False
    return shared_words(one, other) >= _SHARED_BODY


def _is_copy(one: Entry, other: Entry) -> bool:
    """The same text under another title, and too long for that to be chance."""
    body = one.words[2 * one.title_words :]
    return one.length - one.title_words >= 12 and body == other.words[2 * other.title_words :]


def _reworded(old: _Statement, new: _Statement, cosine: float | None) -> bool:
    """Close in meaning, and not one template filled in with two names."""
    if cosine is None or cosine < PARAPHRASE:
        return False
    kept_old = [term for term in old.order if term in new.order]
    kept_new = [term for term in new.order if term in old.order]
    if 2 * len(kept_old) < max(len(old.order), len(new.order)):
        return cosine >= _SYNONYM
    template = kept_old == kept_new and len(old.order) == len(new.order) == len(kept_old) + 1
    return not template or (cosine >= _SYNONYM and len(kept_old) < 10)


@functools.lru_cache(512)
def _statement(title: str, summary: str) -> _Statement:
    title = "" if summary.startswith(title.rstrip("…")) else title
    text = f"{title}\n{summary}"[:_OPENING_CHARACTERS]
    order: list[int] = []
    labels, numbers, words = set[int](), set[int](), set[int]()
    corrects = linked = in_value = False
    place = 0  # of the next word in its clause
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup
        if kind in ("reason", "stop") and token[0] != "," and corrects and numbers:
            break  # the rest explains the correction
        if kind in ("change", "link", "stop"):
            corrects |= kind == "change"
            linked, in_value = kind != "stop", False
            place = 0 if kind == "stop" else _LABEL_PLACES
        elif kind in ("amount", "number", "word"):
            terms = [term for term in analysis.word_terms(token[0]) if term & analysis.KIND != analysis.MINOR]
            order += terms
            if kind != "word":
                # "Worker 2" names a thing, "is 2" and "2 hours" do not.
                (labels if kind == "number" and 0 < place < _LABEL_PLACES else numbers).update(terms)
            elif linked:
                words.update(terms)
            # A value runs from a link to the first stop word after it: "is now Postgres | for orders".
            linked &= bool(terms) or not in_value
            in_value |= linked and bool(terms)
            place += bool(terms)
    if corrects and not numbers:
        numbers = labels
    subject = frozenset(order) - numbers - words
    names = labels.union(term for term in order if term & analysis.KIND == analysis.WHOLE)
    return _Statement(
        subject, frozenset(names), frozenset(numbers), frozenset(words), tuple(dict.fromkeys(order)), corrects
    )
