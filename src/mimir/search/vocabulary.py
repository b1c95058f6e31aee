"""The words that a project's memories spell out, for matching typos, beginnings of words and compounds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from rapidfuzz import process
from rapidfuzz.distance import OSA

_BYTES_A_WORD = 150
_TWO_TYPOS_FROM = 9  # letters
_MOST_MATCHES = 40


class Vocabulary:
    """Words are only added, so a caller must check that a live memory still holds a word that it finds here."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        self.words: set[str] = set()
        self._by_initial_and_length: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
        self._lines = bytearray(b"\n")  # one word a line, so that one scan finds a part of any word
        self.add(words)

    @property
    def size_bytes(self) -> int:
        return _BYTES_A_WORD * len(self.words)

    def add(self, words: Iterable[str]) -> None:
        for word in set(words) - self.words:
            self.words.add(word)
            self._by_initial_and_length[word[0], len(word)].append(word)
            self._lines += f"{word}\n".encode()

    def misspelt_as(self, word: str) -> list[str]:
        """Words with the same first letter that are one edit away, or two for a long word. A swap is one edit."""
        edits = 1 if len(word) < _TWO_TYPOS_FROM else 2
        found = []
        for length in range(len(word) - edits, len(word) + edits + 1):
            choices = self._by_initial_and_length.get((word[0], length), ())
            found += process.extract(word, choices, scorer=OSA.distance, score_cutoff=edits, limit=_MOST_MATCHES)
        return [other for other, _, _ in found]

    def beginning_with(self, word: str) -> Iterator[str]:
        return self.containing(f"\n{word}")

    def containing(self, part: str) -> Iterator[str]:
        wanted, end = part.encode(), 0
        for _ in range(_MOST_MATCHES):
            if (place := self._lines.find(wanted, end)) < 0:
                return
            start, end = self._lines.rfind(b"\n", 0, place + 1), self._lines.find(b"\n", place + 1)
            yield self._lines[start + 1 : end].decode()
