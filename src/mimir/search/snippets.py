"""Picks the sentences of a body that answer a query, with their heading and their offset."""

import functools
import math
import re

import msgspec
import numpy as np

from mimir.contract import frontmatter
from mimir.contract.markdown import one_line, shorten
from mimir.search import analysis
from mimir.search.passages import sentences

_MAX_NEEDLES = 16
_MAX_PLACES = 30
_EXACT_WEIGHT = 3.0
# A place is scored by its own word and by the query's other words, which count for less the further off they are.
_OWN_WORD = 1.3
_REACH_AFTER = 350
_REACH_BEFORE = 120
_IN_PASSAGE = 0.25  # as a share of the whole query's weight
_IN_HEADING = 1.25
_DEFINITION = 2.0  # for a heading that is the very identifier asked for
_RESCORED = 5
_SECTION = 900  # how far past its first sentence a snippet may draw from
_HEADING_CHARACTERS = 80
_WORD = re.compile(r"\w+(?:[.-]\w+)*")
_FIELD = re.compile(r"[-*: ]{0,4}\w+(?: \w+)?\**:\**\s")
_UNDERLINES = ("\n===", "\n---", "\n~~~", "\n^^^")
# A Markdown heading, an underlined one, or a reStructuredText definition.
_HEADING = re.compile(
    r"#{1,6} +(.{1,200})|([\w`].{0,200})\n(?:={3,200}|-{3,200}|~{4,200}|\^{3,200})\r?$|\.\. \w+:\w+:: (.{1,200})",
    re.M,
)


class Snippet(msgspec.Struct, frozen=True):
    text: str
    heading: str | None  # the nearest one above the text
    offset: int  # of the text in the body, in characters


def snippet(query: str, body: str, start: int = 0, end: int = 0, length: int = 240) -> Snippet | None:
    """At most `length` characters that answer the query, or None if nothing points to one part of the body.

    `start` and `end` are the passage nearest in meaning, or 0 and 0.
    """
    first = frontmatter.length(body)
    text = body.replace("İ", "I").lower()  # the one letter whose lower case is longer, which would shift every place
    weights = {
        needle: weight / (1 + math.log(count) / 2)
        for needle, weight in _needles(query).items()
        if (count := text.count(needle, first))
    }
    place = _best_place(body, text, weights, first, (start, end))
    if place is None:
        if end <= first:
            return None
        place = max(start, first)
    line = body.rfind("\n", 0, place) + 1
    if on_heading := _HEADING.match(body, line):
        place = on_heading.end()
    earliest = place if on_heading else max(place - length // 2, first)
    spans = [span for span in sentences(body, earliest, min(place + _SECTION, len(body))) if span[1] > place]
    if not (spans := _within_section(body, spans)):
        return None
    if spans[0][0] == earliest > first and not on_heading:  # a long sentence, entered in the middle
        gap = max(body.rfind("\n", earliest, place), body.find(" ", earliest, place) if line <= earliest else -1)
        spans[0] = (max(gap + 1, earliest), spans[0][1])
    heading = _heading_above(body, first, spans[0][0])
    missing = [needle for needle in weights if needle not in (heading or "").lower()]
    shown = _joined(body, _chosen(text, spans, missing, length), length)
    return Snippet(shown, heading, spans[0][0]) if shown else None


@functools.lru_cache(16)  # each result of a search asks for the same
def _needles(query: str) -> dict[str, float]:
    """What to look for in lower-case text, each with its weight."""
    needles: dict[str, float] = {}
    for word in _WORD.findall(query):
        lower = word.lower()
        if any(term & analysis.KIND == analysis.WHOLE for term in analysis.word_terms(word)) and word.isascii():
            needles[lower] = _EXACT_WEIGHT
        elif pairs := analysis.unspaced_pairs(lower):
            needles.update(dict.fromkeys(pairs, 1))
        elif lower not in analysis.STOP_WORDS:
            root = analysis.stem(lower)
            needles[next((form for form in (root, root[:-1]) if form and form in lower), lower)] = 1
    needles = needles or {query.strip().lower() or "\0": _EXACT_WEIGHT}
    return dict(sorted(needles.items(), key=lambda item: (item[1], len(item[0])))[-_MAX_NEEDLES:])


def _places(body: str, text: str, needle: str, start: int, end: int) -> list[int]:
    """Where the needle begins a word or a part of one, so that "port" is not found in "support"."""
    places, place = [], start - 1
    for _ in range(_MAX_PLACES):
        if (place := text.find(needle, place + 1, end)) < 0:
            break
        if not (place and "a" <= text[place - 1] <= "z" and "a" <= body[place] <= "z") or len(needle) > 5:
            places.append(place)
    return places


def _best_place(body: str, text: str, weights: dict[str, float], first: int, passage: tuple[int, int]) -> int | None:
    """The match that has most of the query around it. None if the passage nearest in meaning is the better guide."""
    start, end = max(passage[0], first), passage[1]
    stretches = ((first, start), (start, end), (end, len(body))) if end > start else ((first, len(body)),)
    found = {
        needle: own
        for needle in weights
        if (own := [place for span in stretches for place in _places(body, text, needle, *span)])
    }
    if not found:
        return None
    sizes = np.array([len(own) for own in found.values()])
    weight = np.array([weights[needle] for needle in found])
    places = np.concatenate(list(found.values()))
    ahead = places - places[:, None]
    nearness = (1 - np.maximum(ahead / _REACH_AFTER, -ahead / _REACH_BEFORE)).clip(0)
    scores = np.maximum.reduceat(nearness, sizes.cumsum() - sizes, axis=1) @ weight
    scores += (_OWN_WORD - 1) * weight.repeat(sizes)
    by_meaning = _IN_PASSAGE * (weight.sum() + 2) if end else 0
    scores += by_meaning * ((start <= places) & (places < end))
    best = np.argsort(-scores, kind="stable")[:_RESCORED].tolist()
    for at in best:
        if heading := _HEADING.match(body, body.rfind("\n", 0, places[at]) + 1):
            name = heading[heading.lastindex or 0].strip("` \r").lower()
            scores[at] *= _DEFINITION if weights.get(name, 0) > 1 else _IN_HEADING
    at = max(best, key=scores.__getitem__)
    return int(places[at]) if scores[at] > by_meaning else None


def _within_section(body: str, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The spans that hold text, from the first that is no heading up to the next heading."""
    kept: list[tuple[int, int]] = []
    for start, end in spans:
        if (heading := _HEADING.match(body, start)) and not body.count("```", spans[0][0], start) % 2:
            if kept:
                break
            start = heading.end()
        if piece := body[start:end].lstrip():
            kept.append((end - len(piece), end))
    return kept


def _chosen(text: str, spans: list[tuple[int, int]], needles: list[str], length: int) -> list[tuple[int, int]]:
    """The first sentence, those that add a word of the query, and then as many others in order as there is room for.

    A field that the query names, such as "Default: 30", is taken even if another sentence has that word.
    """
    fields = [
        span for span in spans if (name := _FIELD.match(text, *span)) and any(needle in name[0] for needle in needles)
    ]
    chosen: list[tuple[int, int]] = []
    room = length
    for span in dict.fromkeys([spans[0], *fields, *spans]):
        rest = [needle for needle in needles if text.find(needle, *span) < 0]
        size = len(one_line(text[span[0] : span[1]])) + 3
        if not chosen or ((rest != needles or span in fields) and size <= room):
            chosen.append(span)
            needles, room = rest, room - size
    for span in spans:
        if span not in chosen:
            size = len(one_line(text[span[0] : span[1]])) + 3
            if size > room and (span < max(chosen) or room < length // 5):
                break
            chosen.append(span)
            room -= size
    return sorted(chosen)


def _joined(body: str, spans: list[tuple[int, int]], length: int) -> str:
    pieces, reached = [], spans[0][0]
    for start, end in spans:
        pieces += ["…"] * bool(body[reached:start].strip()) + [body[start:end]]
        reached = end
    return shorten(one_line(" ".join(pieces)), length)


def _heading_above(body: str, first: int, place: int) -> str | None:
    for _ in range(_MAX_PLACES):  # past rules, tables and comments in code
        marked = max(body.rfind(mark, first, place) for mark in ("\n#", "\n.. ")) + 1
        underline = max(body.rfind(mark, max(marked - 1, first), place) for mark in _UNDERLINES)
        line = max(body.rfind("\n", 0, underline) + 1 if underline >= 0 else marked, first)
        if (heading := _HEADING.match(body, line)) and not body.count("```", first, line) % 2:
            return shorten(one_line(heading[heading.lastindex or 0].replace("`", "")), _HEADING_CHARACTERS)
        if line == first:
            break
        place = line - 1
    return None
