"""What a reply has shown so far: the text written, the counts reported, and whether it is over."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from mimir.errors import InvalidUsage
from mimir.pricing import Usage
from mimir.server.gateway import tokens
from mimir.server.gateway.fields import Json

_SLACK_TOKENS = 16


class Progress:
    """A format reports each frame of a reply here, and the charge is worked out from it."""

    def __init__(self, *, choices: int, is_thinking: bool, watch: Callable[[str, str], None] | None = None) -> None:
        self.has_ended = False  # the provider sent its last event, or an error
        self.error: Json | None = None
        self.reported: Usage | None = None
        self.is_unreadable = False
        self.searches = 0
        self.unpriced: set[str] = set()  # work that the provider reported and no rate covers
        self._unfinished = choices
        self._watch = watch
        self._counts: Json = {}
        self._counts_are_current = False
        self._counts_fell = False
        self._size = self._words = self._pieces = 0
        self._thinking_since = time.monotonic() if is_thinking else None
        self._thinking_seconds = 0.0

    def write(self, name: str, text: object) -> None:
        """Note text that the model added to the part of its reply called `name`."""
        if text and type(text) is str:
            self._size += len(text.encode(errors="replace"))
            self._words += max(0, len(text.split()) - (not text[0].isspace()))  # the first may go on from the last
            self._pieces += 1
            self._counts_are_current = False
            if self._watch:
                self._watch(name, text)

    def think(self, is_thinking: bool) -> None:
        """Note that the model begins or ends reasoning, which is billed though a stream may not show it."""
        if self._thinking_since is not None:
            self._thinking_seconds += time.monotonic() - self._thinking_since
        self._thinking_since = time.monotonic() if is_thinking else None

    def finish(self) -> None:
        """Note that the model has finished one choice."""
        self._unfinished -= 1

    def report(self, counts: Json, *, has_output: bool) -> None:
        """Take the provider's counts. They replace earlier ones, unless they take back tokens."""
        self._counts |= {name: count for name, count in counts.items() if count is not None or name not in self._counts}
        try:
            usage = Usage.parse(self._counts)
        except InvalidUsage:
            self.is_unreadable = True
            return
        earlier, output = self.reported, usage.output_tokens or 0
        self._counts_fell = False
        if earlier and earlier.prompt_tokens and not usage.prompt_tokens:
            usage, self._counts_fell = replace(earlier, output_tokens=output), True
        if earlier and output < (earlier.output_tokens or 0):
            usage, self._counts_fell = replace(usage, output_tokens=earlier.output_tokens), True
        self.reported = usage
        self._counts_are_current = has_output

    @property
    def has_finished(self) -> bool:
        return self._unfinished <= 0

    @property
    def has_written(self) -> bool:
        return self._pieces > 0

    @property
    def has_last_counts(self) -> bool:
        """Whether the provider has had its last word on usage. Counts from the middle of a stream are too low."""
        return self._counts_are_current and (self.has_finished or (self.has_ended and self.error is None))

    @property
    def exact_usage(self) -> Usage | None:
        """The provider's last counts, unless the reply itself contradicts them."""
        usage = self.reported
        if not (usage and self.has_last_counts) or self._counts_fell or self.is_unreadable:
            return None
        # Every call has a prompt, so a count of none comes from a server that does not count.
        if usage.input_tokens is None or not usage.prompt_tokens:
            return None
        least = max(self.has_written, tokens.low_estimate(self._size, self._words) // 2 - _SLACK_TOKENS)
        return usage if (usage.output_tokens or 0) >= least else None

    def has_written_more_than(self, limit: int) -> bool:
        return tokens.low_estimate(self._size, self._words) > limit + _SLACK_TOKENS

    def estimated_output(self) -> int:
        """Return a count of the output so far that errs high, with an allowance for unseen reasoning."""
        self.think(self._thinking_since is not None)  # counts the time up to now
        seen = max(self._pieces, tokens.high_estimate(self._size))
        estimate = seen + round(self._thinking_seconds * tokens.THINKING_TOKENS_A_SECOND)
        return max(estimate, (self.reported and self.reported.output_tokens) or 0)
