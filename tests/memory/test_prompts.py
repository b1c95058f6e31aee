import pytest

from mimir.memory.prompts import queries_of


@pytest.mark.parametrize("prompt", ["", "y", "Run the tests again, then commit.", "how do I fix it?", "Don't push yet"])
def test_a_prompt_that_only_steers_is_not_searched(prompt):
    assert queries_of(prompt) == []


@pytest.mark.parametrize("prompt", ["How do I run the tests?", "fix test_login", "Why 502?", "デプロイの方法は？"])
def test_a_prompt_with_a_subject_is_searched_whole(prompt):
    assert queries_of(f"Thanks!\n{prompt}\nKeep it short.") == [prompt]


def test_a_long_prompt_is_also_searched_by_its_first_and_last_sentences():
    lines = [f"This is pasted log entry number {number}." for number in range(20)]
    assert queries_of("\n".join(lines)) == [" ".join(lines), lines[0], lines[1], lines[-1]]
