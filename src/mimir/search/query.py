"""Reads a query as plain text. There is no query syntax."""

import re
import string
from itertools import chain

import msgspec
import numpy as np
from numpy.typing import NDArray

from mimir.search import analysis
from mimir.search.analysis import Terms

_MARK = f"[{re.escape(string.punctuation.replace('`', ''))}]"
# An operator that stands alone among words, or the marks of C++ and C#.
_OPERATOR = re.compile(rf"(?<![^\s`])(?!--|\.\.){_MARK}{{2,3}}(?![^\s`])|(?<=[a-zA-Z])(?:\+\+|#)(?!\w)")
_MARKS = re.compile(f"{_MARK}+")
_WORD = re.compile(r"\w+(?:[.-]\w+)*")
_ASCII_WORD = re.compile(_WORD.pattern, re.ASCII)
_NON_LATIN = re.compile("[^\0-\u036f\u1e00-\u1eff]+")
_CODE = re.compile(r"[\d_]|\w\.\w|[a-z][A-Z]")


class Query(msgspec.Struct, frozen=True):
    in_order: Terms  # everything that the text holds
    terms: Terms  # what is searched for, each once
    identifiers: NDArray[np.bool_]  # which of `terms` are numbers, or identifiers kept whole
    non_latin: NDArray[np.bool_]  # which of `terms` are in another script
    is_code: bool  # identifiers and operators alone, to which the model gives no useful meaning
    literal: bool  # one word, or identifiers and operators alone: a memory that has it exactly comes first
    stop_words: float  # their share of its words


def parse(text: str) -> Query:
    in_order = analysis.terms(text)
    own = analysis.word_terms(text)
    operators = [term for run in _OPERATOR.findall(text) for term in analysis.mark_terms(run)]
    # Stop words count only when there is nothing else, and ordinary punctuation only after them.
    terms = (
        _major(own) + operators
        or own
        or [term for run in _MARKS.findall(text) or text.split() for term in analysis.mark_terms(run)]
    )
    words = _WORD.findall(text)
    code = [analysis.word_terms(word) for word in _ASCII_WORD.findall(text) if _CODE.search(word)]
    wholes = {term for found in code for term in found if len(found) == 1 or term & analysis.KIND == analysis.WHOLE}
    is_code = set(terms).issubset(chain(operators, *code))
    terms = list(dict.fromkeys(terms))
    identifiers = np.array([term in wholes for term in terms], np.bool_)
    others = set() if text.isascii() else set(analysis.word_terms(" ".join(_NON_LATIN.findall(text))))
    non_latin = np.array([term in others for term in terms], np.bool_)
    stop_words = sum(word.lower() in analysis.STOP_WORDS for word in words) / max(len(words), 1)
    literal = is_code or len(words) <= 1
    return Query(in_order, np.array(terms, np.int64), identifiers, non_latin, is_code, literal, stop_words)


def _major(terms: list[int]) -> list[int]:
    return [term for term in terms if term & analysis.KIND != analysis.MINOR]
