import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tasks.files.layouts import Spelled, laid_out

NAMES = ["", "a", "é{}", "語" * 40]


@given(st.lists(st.tuples(st.integers(0, 2**31 - 1), st.integers(0, 3), st.floats())))
def test_lines_are_those_of_format(rows):
    numbers, which, weights = ([row[column] for row in rows] for column in range(3))
    names = Spelled(NAMES, np.array(which, int))
    spelled = Spelled.of(np.array(weights), lambda distinct: list(map(repr, distinct.tolist())))
    found = laid_out("→{} {}{}\t{}\n", np.array(numbers, int), names, names, spelled)
    assert "".join(found) == "".join(f"→{n} {NAMES[name] * 2}\t{weight!r}\n" for n, name, weight in rows)


def test_a_long_text_comes_in_whole_lines():
    numbers = np.arange(20_000)
    parts = list(laid_out("{} {}\n", numbers, Spelled(NAMES, numbers % 4)))
    assert len(parts) > 1
    assert all(part.endswith("\n") for part in parts)
    assert "".join(parts) == "".join(f"{number} {NAMES[number % 4]}\n" for number in numbers)
