"""A seeded sample of what `scripts/fuzz` searches at length."""

import random

import pytest

from tests.support.fuzz_targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_parser_keeps_its_promises_on_any_input(name):
    check, pieces = TARGETS[name]
    draws = random.Random(name)
    for _ in range(1500):
        text = "".join(draws.choices(pieces, k=draws.randint(1, 14)))
        try:
            check(text)
        except Exception as error:
            raise AssertionError(f"{name} fails on {text!r}") from error
