"""A trace gives what plain Python would: `g.steps` means `range`, and a changed global is seen."""

import functools
import itertools
import logging
import types

import numpy as np
import pytest

import grammars
import semiring
from tests.semiring.test_language import normal


def enumerated(g, steps, n, a, w):
    for k, t in enumerate(steps(1, n + 1)):
        g.rule(a[t], a[t - 1], w[k])


def zipped_with_a_late_change(g, steps, n, a, w):
    for t, k in zip(steps(n), [0, 0, 0, 3, 1, 1, 2], strict=False):
        g.rule(a[t + 1], a[t], w[k])


def listed(g, steps, n, a, w):
    for t in list(steps(n)):
        g.rule(a[t + 1], a[t], w[t])


def in_a_comprehension(g, steps, n, a, w):
    g.rule(a[n], a[0], *[w[t] for t in steps(min(n, 3))], where=n > 0)


def in_a_generator(g, steps, n, a, w):
    def pairs():
        for t in steps(n):
            yield t + 1, t

    for k, (head, tail) in enumerate(pairs()):
        g.rule(a[head], a[tail], w[k])


def carried(g, steps, n, a, w):
    last = 0
    for t in steps(n):
        g.rule(a[t + 1], a[last], w[t])
        last = t + 1


def counted(g, steps, n, a, w):
    k = 0
    for t in steps(n):
        g.rule(a[t + 1], a[t], w[t if k > 5 else 0])
        k = k + 1


def counted_in_a_closure(g, steps, n, a, w):
    k = -1

    def following():
        nonlocal k
        return (k := k + 1)

    for t in steps(n):
        g.rule(a[t + 1], a[t], w[following()])


def appended(g, steps, n, a, w):
    state = {"heads": [a[0]]}
    for t in steps(n):
        g.rule(a[t + 1], state["heads"][-1], w[t])
        state["heads"].append(a[t + 1])


def in_an_attribute(g, steps, n, a, w):
    state = types.SimpleNamespace()
    for t in steps(n):
        g.rule(a[t + 1], a[getattr(state, "last", 0)], w[t])
        state.last = t + 1


def from_an_iterator(g, steps, n, a, w):
    numbers = itertools.count()
    for t in steps(n):
        g.rule(a[t + 1], a[t], w[next(numbers)])


def read_afterwards(g, steps, n, a, w):
    if n > 0:
        for t in steps(n):
            g.rule(a[t], w[t], where=t > 0)
        g.rule(a[n], a[t])


def set_only_if_it_runs(g, steps, n, a, w):
    has_run = False
    for t in steps(n - 1):
        g.rule(a[t + 1], a[t])
        has_run = True
    g.rule(a[n], w[0], where=has_run)


def carried_between_branches(g, steps, n, a, w):
    for t in steps(n):
        if t < 2:
            first = t
        g.rule(a[t + 1], a[t], w[first])


def left_early(g, steps, n, a, w):
    for t in steps(n):
        g.rule(a[n], a[0], w[t])
        if t == 2:
            break


def as_numbers(g, steps, n, a, w):
    for t in steps(n):
        g.rule(a[t + 1], a[t // 2], w[np.arange(9)[t]], where=t % 3 > 0 or t in {0, 6})


def strided(g, steps, n, a, w):
    for t in reversed(steps(0, n, 2)):
        g.rule(a[n], a[0], w[t])


def carried_in_a_scan(g, steps, n, a, w):
    for t in steps(n):
        k = 0
        for _ in steps(min(n, 2)):
            g.rule(a[t + 1], a[t], w[k])
            k = k + 1


def with_a_table_for_each(g, steps, n, a, w):
    for t in steps(n):
        own = g.items(f"own {t}")
        g.rule(own, a[t])
        g.rule(a[t + 1], own, w[t])


def backwards(g, steps, n, a, w):
    for t in reversed(steps(n)):
        g.rule(a[n - t], a[n - t - 1], w[t])


def with_temporaries(g, steps, n, a, w):
    def derive():
        g.rule(a[t + 1], *operands)

    k = g.index(n)
    for t in steps(n):
        k, operands = g.index(t + 1), []
        operands += [table[k] for table in (a, w)]
        derive()


def branched(g, steps, n, a, w):
    for t in steps(n):
        if t == 1 or 3 < t < n - 1:
            g.rule(a[t + 1], a[0], w[min(abs(t - 2), n - 1)])
            continue
        k = g.index(max(0, t - 1), t + 1)
        g.rule(a[t + 1], a[k], w[k])
        g.rule(a[t + 1], a[t], where=(t != 2) & ((t < 1) | (t > 2)))


def with_truths_compared(g, steps, n, a, w):
    for t in steps(n):
        g.rule(a[t + 1], a[t], w[0] if (t == 0) != (t == n - 1) else w[t], where=(t > 1) in (True,) or t < 3)


def as_text(g, steps, n, a, w):
    for t in steps(n):
        g.rule(a[t + 1], a[t], w[0] if f"{t}" == "3" else w[t])


TRACED_ONCE = [backwards, with_temporaries, branched, with_truths_compared]
UNROLLED = [
    enumerated, zipped_with_a_late_change, listed, in_a_comprehension, in_a_generator, carried, counted,
    counted_in_a_closure, appended, in_an_attribute, from_an_iterator, read_afterwards, set_only_if_it_runs,
    carried_between_branches, left_early, as_numbers, strided, carried_in_a_scan, with_a_table_for_each, as_text,
]  # fmt: skip


@semiring.builder(w="n")
def chain(g, w, body, plain=False):
    a = g.items("a", w.shape[0] + 1)
    g.rule(a[0])
    body(g, range if plain else g.steps, w.shape[0], a, w)
    return a[w.shape[0]]


def template_of(graph):
    return graph._batch.layout.template


@pytest.mark.parametrize("body", TRACED_ONCE + UNROLLED)
def test_steps_mean_what_range_does(body):
    for n in (7, 4, 1, 0):
        found, wanted = (chain(normal(n), body, plain).inside(semiring.Log)["a"] for plain in (False, True))
        assert np.allclose(found, wanted)


@pytest.mark.parametrize("body", TRACED_ONCE)
def test_one_trace_serves_all_lengths(body):
    assert template_of(chain(normal(10), body)) is template_of(chain(normal(11), body))


def test_the_built_in_builders_unroll_no_loop(caplog):
    rules = [(1, 0, 0), (1, 1, 1), (1, 1, -1), (1, 0, 1)]
    calls = {
        grammars.dependency_trees: [(4, 4)],
        grammars.labelled_dependency_trees: [(4, 4, 2)],
        grammars.dmv: [(3, 1), (2,), (2, 2, 2), (2, 2, 2, 2)],
        grammars.tag_sequences: [(3, 2), (2, 2)],
        grammars.trigram_trellis: [(3, 2), (3, 3, 3)],
        grammars.segmentations: [(3, 3, 2), (2, 2)],
        grammars.span_trees: [(3, 4, 2)],
        grammars.dense_pcfg: [(3, 1), (1, 2, 2), (1,)],
        grammars.edit_scripts: [(2, 3), (2,), (3,)],
        grammars.alignments: [(2,), (3, 3, 3)],
    }
    with caplog.at_level(logging.INFO, "semiring"):
        for builder, shapes in calls.items():
            axes = {name: " ".join(map(str, own.sizes)) for name, own in builder.axes.items()}
            semiring.builder(**axes, lengths=" ".join(builder.length_names))(builder.function)(*map(np.zeros, shapes))
        grammars.sparse_pcfg(np.zeros((3, 1)), np.zeros(4), np.zeros(1), grammars.SparseGrammar(1, 1, 0, rules))
        grammars.ctc(np.zeros((3, 11)), [1, 2], blank=10)
        assert not caplog.messages
        chain(normal(2), functools.partial(carried))
    assert "last is carried from one step to the next" in caplog.text


@semiring.builder(cost="batch n m", lengths="n m")
def warpings(g, cost, band):
    n, m = cost.shape
    path = g.items("path", n + 1, m + 1)
    g.rule(path[0, 0])
    for i in g.steps(n):
        start, stop = max(0, i - band), min(m, i + band + 1)
        j = g.index(start, stop)
        g.rule(path[i + 1, j + 1], path[i, j], cost[i, j])
        g.rule(path[i + 1, j + 1], path[i, j + 1], cost[i, j])
        for j in g.steps(start, stop):
            g.rule(path[i + 1, j + 1], path[i + 1, j], cost[i, j])
    return path[n, m]


@pytest.mark.parametrize("band", [0, 1, 3])
def test_a_band_is_the_whole_grid_with_the_rest_forbidden(band):
    cost, lengths = normal(20, 12, 12), [(12, 12)] * 9 + [(n, m) for n in (0, 2, 9) for m in (0, 3, 11)] + [(5, 4)] * 2
    inside = np.abs(np.subtract.outer(range(12), range(12))) <= band
    banded, masked = warpings(cost, band, lengths), warpings(np.where(inside, cost, -np.inf), 99, lengths)
    assert banded.count() == masked.count()
    assert banded.best().cells == masked.best().cells
    assert np.allclose(banded.marginals()["cost"], masked.marginals()["cost"])
    assert len({plan.template for plan in banded._batch.layout.plans}) == 1


WIDTH, WIDTHS, steps = 1, {"own": [1]}, 0


class Settings:
    width = 1

    @property
    def doubled(self):
        return self.width * 2


SETTINGS = Settings()


def helper():
    return WIDTH


def first(width):
    @semiring.builder(w="batch n")
    def model(g, w, settings=None):
        goal = g.items("goal")
        for t in g.steps(width() if settings is None else settings.width):
            g.rule(goal, w[t])
        return goal

    return model


@pytest.mark.parametrize(
    ("width", "change"),
    [
        (lambda: WIDTH, lambda patch: patch.setitem(globals(), "WIDTH", 3)),
        (lambda: helper(), lambda patch: patch.setitem(globals(), "WIDTH", 3)),
        (functools.partial(helper), lambda patch: patch.setitem(globals(), "WIDTH", 3)),
        (lambda: helper(), lambda patch: patch.setitem(globals(), "helper", lambda: 3)),
        (lambda: WIDTHS["own"][0], lambda patch: patch.setitem(WIDTHS, "own", [3])),
        (lambda: SETTINGS.width, lambda patch: patch.setattr(SETTINGS, "width", 3)),
        (lambda: SETTINGS.doubled - 1, lambda patch: patch.setattr(Settings, "width", 2)),
    ],
)
def test_a_changed_global_is_seen(width, change, monkeypatch):
    vars(SETTINGS).clear()
    model, w = first(width), np.zeros(4)
    assert (model(w).count(), model(w[None], lengths=[3]).count()) == (1, [1])
    change(monkeypatch)
    assert (model(w).count(), model(w[None], lengths=[3]).count(), model(w).count()) == (3, [3], 3)


def test_a_changed_closure_array_or_option_is_seen():
    width, array, settings, w = 1, np.zeros(1, int), Settings(), np.zeros((1, 4))
    model = first(lambda: width + array[0])
    old = model(w)
    width = 2
    assert model(w).count() == [2]
    array[0] = 1
    assert (model(w).count(), model(w, settings).count()) == ([3], [1])
    settings.width = 4
    assert model(w, settings).count() == [4]
    assert old.count() == [1]
    with pytest.raises(semiring.SemiringError, match="has changed since"):
        old[0]


def test_what_a_builder_does_not_depend_on_keeps_its_trace(monkeypatch):
    calls, run = [], types.SimpleNamespace(width=1, steps=0)

    @semiring.builder(w="n")
    def model(g, w):
        calls.append(1)
        goal = g.items("goal")
        for t in g.steps(run.width):
            g.rule(goal, w[t])
        return goal

    for n in (3, 3, 4):
        model(np.zeros(n))
        run.steps += 1
        monkeypatch.setitem(globals(), "steps", run.steps)
    assert calls == [1]
