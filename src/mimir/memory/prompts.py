"""Turns a prompt into search queries, leaving out the sentences that only steer the agent."""

import re

from mimir.search.analysis import STOP_WORDS, stem

_MOST_QUERIES = 4
_SENTENCE_WORDS = 4  # a shorter one, taken out of its prompt, matches too much
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_WORD = re.compile(r"[^\W\d]\w+(?:[./-]\w+)*|\d{3,}")
_ASKS_THE_WAY = re.compile(r"\b(?:how|where) (?:(?:do|does|can|should) (?:i|we|you)|to|are|is)\b")
# Words that are said to a coding agent about any task at all. "Run the tests again" has no others, and so no subject.
_STEERING = """
    yes yeah yep ok okay sure fine good great nice perfect right correct wrong thanks thank please sorry hello hi hey
    go ahead continue proceed keep start begin stop wait finish done ready next now again still yet already first last
    second one two three same another else rest remaining everything anything something nothing thing way step item
    part option plan task idea example before afterwards later once until then back up down out over above below only
    try retry run rerun test check verify review look see show tell say explain describe summarize summarise summary
    list print read open write add remove delete change edit update fix make use move put rename revert undo redo
    apply implement clean commit push pull save skip ignore leave let know think want need like help ask answer give get
    work broken fail pass error problem issue bug mistake typo missing file code function line comment name diff output
    result message small simple short long quick fast better clear careful minimal possible necessary don didn doesn
    isn won haven sound seem take shorter longer faster simpler clearer smaller less bit little minute moment latest
"""
_NO_SUBJECT = frozenset(map(stem, _STEERING.split()))


def queries_of(prompt: str) -> list[str]:
    """The sentences that have a subject, together and then singly: in a long prompt, one would be diluted."""
    sentences = [sentence for sentence in _SENTENCE_END.split(prompt) if _has_subject(sentence)]
    alone = [sentence for sentence in sentences if len(sentence.split()) >= _SENTENCE_WORDS]
    # The request stands before or after what was pasted.
    queries = [" ".join(sentences), *alone[: _MOST_QUERIES - 2], *alone[-1:]]
    return list(dict.fromkeys(filter(None, queries)))


def _has_subject(sentence: str) -> bool:
    """In a question such as "How do we run the tests?", the steering words are the subject."""
    sentence = sentence.lower()
    words = [word for word in _WORD.findall(sentence) if word not in STOP_WORDS]
    return any(stem(word) not in _NO_SUBJECT for word in words) or (
        len(words) > 1 and bool(_ASKS_THE_WAY.search(sentence))
    )
