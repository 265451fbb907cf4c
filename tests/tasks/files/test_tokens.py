import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tasks.files.tokens import tokenise


@given(st.text("ab0179/:é \t\n", max_size=60))
def test_tokens_are_the_words_of_each_line(text):
    tokens = tokenise("text", text, carmel=False)
    words = [(number, word) for number, line in enumerate(text.split("\n"), 1) for word in line.split()]
    assert list(zip(tokens.lines, tokens.spelled(tokens.numbers), strict=True)) == words
    assert len(tokens.spans) == len(set(text.split()))
    assert tokens.integers(tokens.numbers).tolist() == [
        int(word) if word.isdecimal() and len(word) <= 18 else -1 for word in text.split()
    ]


def test_words_with_one_hash_stay_apart_while_the_table_grows():
    """A Thue-Morse word and its complement collide under any polynomial hash of 64 bits."""
    one, other = ("".join(letters[place.bit_count() % 2] for place in range(2048)) for letters in ("ab", "ba"))
    words = [one, other, *map(str, range(2000))]
    assert np.array_equal(tokenise("text", " ".join(words * 2), carmel=False).numbers, [*range(2002)] * 2)


def test_the_largest_integer():
    tokens = tokenise("text", f"{'9' * 18} {'1' * 19}", carmel=False)
    assert tokens.integers(tokens.numbers).tolist() == [10**18 - 1, -1]
