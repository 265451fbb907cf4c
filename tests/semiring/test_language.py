"""Corners of the builder language, and mistakes, which are reported at the user's line and in the user's names."""

import ast

import numpy as np
import pytest

import grammars
import semiring
from semiring import BuilderError, SemiringError
from semiring.testing import check_hypergraph


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def test_a_builder_with_no_axes_and_a_plain_loop():
    @semiring.builder
    def folds(g, pair):
        n = pair.shape[0]
        span = g.items("span", n + 1, n + 1)
        i = g.index(n + 1)
        g.rule(span[i, i])
        for w in range(1, n + 1):
            i, k = g.index(n + 1 - w), g.index(w - 1)
            g.rule(span[i, i + w], span[i + 1, i + w])
            g.rule(span[i, i + w], pair[i, i + 1 + k], span[i + 1, i + 1 + k], span[i + 2 + k, i + w])
        return span[0, n]

    assert [folds(np.zeros((n, n))).count() for n in range(7)] == [1, 1, 2, 4, 9, 21, 51]  # the Motzkin numbers
    assert folds(np.zeros((5, 5))).inside(semiring.Counting)["span", 1, 4] == 4


def test_backward_steps_strides_diagonals_and_an_input_with_no_axes():
    @semiring.builder(x="batch n n", y="4", bias="")
    def corners(g, x, y, bias):
        n = x.shape[0]
        rest, side = g.items("rest", n + 1), g.index(2)
        g.rule(rest[n], bias, bias)
        for t in g.steps(1, n + 1):
            jump = g.index(1, min(t, 2) + 1)
            g.rule(rest[n - t], x[n - t, n - t], y[3 - 2 * side], rest[n - t + jump])
        return rest[0]

    check_hypergraph(corners(normal(4, 4), normal(4), 0.5))


def out_of_range(g, x, item):
    g.rule(item[0], x[g.index(x.shape[0]) + 1])


def read_too_early(g, x, item):
    g.rule(item[g.index(2)], item[1], x[0])


def too_many_indices(g, x, item):
    g.rule(item[0], x[0, 1])


def an_input_as_head(g, x, item):
    g.rule(x[0], item[0])


def a_number_as_operand(g, x, item):
    g.rule(item[0], 0.5)


def a_product_of_indices(g, x, item):
    g.rule(item[0], x[g.index(2) * g.index(2)])


def a_branch_on_an_index(g, x, item):
    g.rule(item[0 if g.index(2) > 0 else 1])


def a_triangle_in_one_rule(g, x, item):
    g.rule(item[0], x[g.index(g.index(3))])


def a_slice(g, x, item):
    g.rule(item[0], x[:])


def a_loop_over_values(g, x, item):
    g.rule(item[0], *x)


def a_sum_of_cells(g, x, item):
    g.rule(item[0], x[0] + x[1])


def a_branch_on_a_cell(g, x, item):
    g.rule(item[0], x[0], where=x[0] != x[1])


def the_truth_of_a_cell(g, x, item):
    g.rule(item[0 if x[0] else 1])


def an_assignment(g, x, item):
    item[0] = x[0]


def the_least_of_two_indices(g, x, item):
    g.rule(item[0], x[min(g.index(2), 1)])


def the_size_of_an_index(g, x, item):
    g.rule(item[0], x[abs(g.index(2) - 1)])


def a_loop_over_an_index(g, x, item):
    [g.rule(item[0], x[i]) for i in g.index(2)]


def an_array_at_an_index(g, x, item):
    g.rule(item[0], np.ones(2)[g.index(2)])


def an_array_of_weights_at_a_step(g, x, item):
    for t in g.steps(2): g.rule(item[t], np.ones(2)[t])  # fmt: skip # noqa: E701


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (out_of_range, r"index 3 is out of range for axis 0 of x, whose shape is \(3,\)"),
        (read_too_early, r"item\[1\] is read before it is complete"),
        (too_many_indices, "x takes 1 indices, not 2"),
        (an_input_as_head, "x is an input"),
        (a_number_as_operand, "expected an item or a cell of an input"),
        (a_product_of_indices, "not by another index"),
        (a_branch_on_an_index, "cannot be compared"),
        (a_triangle_in_one_rule, "not on another index"),
        (a_slice, r"an index is a whole number.*write g\.index"),
        (a_loop_over_values, "sees the shape of x, not its values"),
        (a_sum_of_cells, "sees the shape of x, not its values"),
        (a_branch_on_a_cell, "sees the shape of x, not its values"),
        (the_truth_of_a_cell, "sees the shape of x, not its values"),
        (an_assignment, r"g\.rule\(item"),
        (the_least_of_two_indices, "cannot be compared"),
        (the_size_of_an_index, "cannot be compared"),
        (a_loop_over_an_index, "with no loop"),
        (an_array_at_an_index, "make an array of weights an input"),
        (an_array_of_weights_at_a_step, "make it an input"),
    ],
)
def test_a_mistake_is_reported_at_its_line(mistake, message):
    @semiring.builder(x="n")
    def model(g, x):
        item = g.items("item", 2)
        mistake(g, x, item)
        return item[0]

    with pytest.raises(BuilderError, match=rf"test_language\.py:{mistake.__code__.co_firstlineno + 1}: .*{message}"):
        model(np.zeros(3))


@pytest.mark.parametrize(
    ("emit", "transition", "lengths", "message"),
    [
        ((4,), (3, 3), None, r"emit must have the axes \[batch, n, tags\], but its shape is \(4,\)"),
        ((4, 3), (2, 2), None, "tags is 3 in emit"),
        ((2, 4, 3), (3, 3), [4, 5], r"lengths\[1\] is 5, but must be from 0 to 4"),
        ((2, 4, 3), (3, 3), [4, -1], r"lengths\[1\] is -1"),
        ((2, 4, 3), (3, 3), [4], "for each of the batch's 2 members"),
        ((2, 4, 3), (3, 3), [4, 2.5], "whole numbers"),
        ((2, 4, 3), (3, 3), [[4, 2], [3]], "lengths is ragged"),
    ],
)
def test_wrong_shapes_are_explained(emit, transition, lengths, message):
    with pytest.raises(SemiringError, match=message):
        grammars.tag_sequences(np.zeros(emit), np.zeros(transition), lengths)


@semiring.builder(take="batch n")
def knapsack(g, take, sizes=(1, 2, 3, 2), room=4):
    filled, goal = g.items("filled", take.shape[0] + 1, room + 1), g.items("goal")
    g.rule(filled[0, 0])
    for i in g.steps(take.shape[0]):
        used, fits = g.index(room + 1), g.index(sizes[i], room + 1)
        g.rule(filled[i + 1, used], filled[i, used])
        g.rule(filled[i + 1, fits], filled[i, fits - sizes[i]], take[i])
    g.rule(goal, filled[take.shape[0], g.index(room + 1)])
    return goal


def test_a_call_follows_the_written_signature():
    assert knapsack(np.zeros(4), (1, 2, 3, 4)).count() == 7
    assert knapsack(np.zeros(4), (1, 2, 3, 4), 5).count() == 9
    assert knapsack(np.zeros((2, 4)), (1, 2, 3, 4), 5, [4, 1]).count() == [9, 2]
    assert knapsack(np.zeros(0), ()).count() == 1
    assert grammars.dependency_trees(np.zeros((2, 4, 4)), [3, 2], False).count() == [12, 3]


def test_a_function_that_takes_lengths_gets_those_of_its_member():
    @semiring.builder(x="batch n m", lengths="n m")
    def cells(g, x, lengths=None, *, skip=0):
        goal = g.items("goal")
        g.rule(goal, x[g.index(skip, lengths[0]), g.index(lengths[1])])
        return goal

    assert cells(np.zeros((2, 3, 3)), [[3, 2], [2, 3]], skip=1).count() == [4, 3]
    check_hypergraph(cells(normal(2, 2)))


def test_packed_inputs_have_lengths_of_their_own():
    sizes, pack = [(2, 3), (3, 1), (0, 2), (2, 0)], semiring.Packed.of
    members = [(normal(n, m), normal(n), normal(m), normal(n + 1, m + 1, 3)) for n, m in sizes]
    substitute, delete, insert, edit = zip(*members, strict=True)
    alone = [grammars.edit_scripts(*member[:3], edit=member[3]) for member in members]
    by_hand = semiring.Packed(np.concatenate(insert), [3, 1, 2, 0])
    for inserts, lengths in (pack(insert), None), (by_hand, None), (by_hand, sizes):
        graph = grammars.edit_scripts(pack(substitute), pack(delete), inserts, lengths, pack(edit))
        assert np.allclose(graph.log_partition(), [member.log_partition() for member in alone])
        assert graph.reweighted(delete=np.zeros(7)).count() == [member.count() for member in alone]
        wanted = pack([member.marginals()["substitute"] for member in alone]).values
        assert np.allclose(graph.marginals()["substitute"], wanted)
    assert grammars.dependency_trees(pack([np.zeros((4, 4)), [[0, 0], [0, 0]]])).count() == [7, 1]
    assert grammars.ctc(pack([np.zeros((3, 3)), np.zeros((2, 3))]), pack([[1, 1], [2]])).count() == [1, 3]
    assert grammars.ctc(np.zeros((2, 3, 3)), pack([[1, 1], [2]])).count() == [1, 6]


@pytest.mark.parametrize(
    ("builder", "shapes", "message"),
    [
        (grammars.span_trees, [[(1, 2, 2), (2, 3, 3)]], "labels must be 2 in every member"),
        (grammars.dependency_trees, [[(2, 3), (3, 2)]], r"n is \[2 1\] in arc and \[1 2\] in arc"),
        (grammars.edit_scripts, [[(2, 1)], [(3,)], [(1,)]], r"n is \[3\] in delete and \[2\] in substitute"),
    ],
)
def test_packed_members_that_do_not_fit_are_refused(builder, shapes, message):
    with pytest.raises(SemiringError, match=message):
        builder(*(semiring.Packed.of(map(np.zeros, own)) for own in shapes))


AS_A_NUMBER = """
    2**n, n**2, 1 << n, n << 1, n >> 1, 99 >> n, n & 5, 5 & n, n | 2, 2 | n, n ^ 1, 1 ^ n, ~n + 9, +n, 9 // n, 9 % n,
    divmod(n, 2)[0], divmod(9, n)[1], int(n / 2), int(9 / n), round(n), round(0.3 * n), int(n * 1.5), int(n + 1.5),
    int(7.5 - n), int(n - 0.5), n < 2.5, n <= 2.5, n > 2.5, 2.5 <= n, n == 3.0, n != "n", min(n, np.inf),
    n.bit_length(), n.bit_count(),
    int(np.log2(n)), np.int64(2) * n, (np.arange(3) + n)[2], len([0] * n), len(n * "ab"), int(f"{n:03d}")
"""


@pytest.mark.parametrize("expression", [ast.unparse(e) for e in ast.parse(f"({AS_A_NUMBER})").body[0].value.elts])
def test_a_length_does_all_that_an_int_does(expression):
    @semiring.builder(x="n", place="64")
    def model(g, x, place):
        g.rule(goal := g.items("goal"), place[eval(expression, {"np": np, "n": x.shape[0]})])
        return goal

    for n in (3, 2, 5):
        assert model(np.zeros(n), np.arange(64.0)).best_score() == eval(expression, {"np": np, "n": n})


@pytest.mark.parametrize("stride", [1, 2, 3, -1, -2])
def test_an_index_has_the_values_of_a_range(stride):
    @semiring.builder(x="n")
    def model(g, x):
        item = g.items("item", x.shape[0])
        for t in g.steps(x.shape[0]):
            g.rule(item[t], x[g.index(*(1, t)[:: np.sign(stride)], stride)])
        return item[0]

    wanted = [sum(2**i for i in range(*(1, t)[:: np.sign(stride)], stride)) for t in range(8)]
    assert np.allclose(model(np.log(2) * np.arange(8)).inside(semiring.Real)["item"], wanted)
