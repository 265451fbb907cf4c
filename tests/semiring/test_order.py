"""The check that items are complete when they are read looks at few steps, but must miss none."""

import numpy as np

import semiring


def random_rules(random, n):
    """Each is (first step, stop, head, tail), whose indices are (at step 0, by step). Steep ones go down a grid."""
    slopes = [[-1, 0, 1, 1, 1, 2], [20, 21, 22]][random.integers(2)]

    def index(first, stop):
        slope = int(random.choice(slopes))
        reached = [slope * first, slope * (stop - 1)]
        return int(random.integers(-min(reached), -min(reached) + n)), slope

    spans = [sorted(random.choice(n + 1, 2, replace=False).tolist()) for _ in range(random.integers(1, 4))]
    return [(*span, index(*span), index(*span)) for span in spans]


def reads_too_early(rules, n):
    read = set()
    for step in range(n):
        for first, stop, head, tail in rules:
            if first <= step < stop:
                read.add(tail[0] + tail[1] * step)
                if head[0] + head[1] * step in read:
                    return True
    return False


def is_refused(rules, n):
    @semiring.builder(word="n")
    def made(g, word):
        item = g.items("item", 24 * n)
        for t in g.steps(n):
            for first, stop, head, tail in rules:
                g.rule(item[head[0] + head[1] * t], item[tail[0] + tail[1] * t], where=(t >= first) & (t < stop))
        return item[0]

    try:
        made(np.zeros(n))
    except semiring.BuilderError as error:
        assert "is read before it is complete" in str(error)
        return True
    return False


def test_a_builder_is_refused_just_when_some_step_adds_to_what_has_been_read():
    random = np.random.default_rng(0)
    cases = [random_rules(random, 24) for _ in range(300)]
    cases.append([(0, 20, (5, 24), (0, 25))])  # a column and a diagonal, which cross at step 5
    wanted = [reads_too_early(rules, 24) for rules in cases]
    assert 30 < sum(wanted) < 270
    assert [is_refused(rules, 24) for rules in cases] == wanted
