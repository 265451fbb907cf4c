import math
from collections import defaultdict
from itertools import pairwise
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semiring import LimitError, SemiringError
from tasks import alignment

WINE = (["W", "AI", "N"], ["W", "A", "I", "N"])
RANGES = [((1, 1), (1, 3)), ((1, 1), (0, 2)), ((1, 2), (0, 2)), ((0, 1), (0, 1)), ((0, 2), (1, 2)), ((2, 3), (1, 2))]
CORPORA = st.lists(st.tuples(st.text("ab", max_size=4), st.text("XY", max_size=4)), max_size=4)


def chunks(string, lengths):
    return {string[i : i + size] for size in range(lengths[0], lengths[1] + 1) for i in range(len(string) - size + 1)}


def cuts(source, target, ranges):
    if not source and not target:
        yield []
    for a in chunks(source, ranges[0]):
        for b in chunks(target, ranges[1]):
            if (a or b) and source.startswith(a) and target.startswith(b):
                yield from ([(a, b), *rest] for rest in cuts(source[len(a) :], target[len(b) :], ranges))


def textbook_em(pairs, ranges, joint, penalty, iterations):
    def normalised(counts):
        totals = defaultdict(float)
        for (source, _), count in counts.items():
            totals[joint or source] += count
        return {link: count / totals[joint or link[0]] for link, count in counts.items()}

    def power(link):
        return max(1, len("".join(link)) / 2) if penalty else 1

    pairs = [pair for pair in pairs if list(cuts(*pair, ranges))]
    table = normalised(
        {(a, b): 1 for s, t in pairs for a in chunks(s, ranges[0]) for b in chunks(t, ranges[1]) if a + b}
    )
    objectives = []
    for _ in range(iterations):
        counts, objective = defaultdict(float), 0.0
        for pair in pairs:
            weighed = [(math.prod(table[link] ** power(link) for link in cut), cut) for cut in cuts(*pair, ranges)]
            total = sum(weight for weight, _ in weighed)
            objective += math.log(total)
            for weight, cut in weighed:
                for link in cut:
                    counts[link] += power(link) * weight / total
        table = normalised(counts)
        objectives.append(objective)
    return objectives, table


@pytest.mark.parametrize("method", ["forward-backward", "enumerate"])
@given(pairs=CORPORA, ranges=st.sampled_from(RANGES), joint=st.booleans(), penalty=st.booleans())
def test_both_methods_give_the_textbook_counts(method, pairs, ranges, joint, penalty):
    pairs = [*pairs, ("ab", "XY")]
    objectives, table = textbook_em(pairs, ranges, joint, penalty, 2)
    model = alignment.train(
        pairs,
        source=ranges[0],
        target=ranges[1],
        normalisation="joint" if joint else "conditional",
        length_penalty=penalty,
        iterations=2,
        tolerance=0,
        method=method,
    )
    learned = {("".join(a), "".join(b)): math.exp(log_p) for (a, b), log_p in model.entries(0)}
    assert model.history.objectives == pytest.approx(objectives, abs=1e-9)
    assert {link: learned.get(link, 0) for link in table} == pytest.approx(table, abs=1e-9)
    assert set(learned) <= set(table)
    assert model.skipped == sum(not list(cuts(*pair, ranges)) for pair in pairs)


@given(CORPORA, st.sampled_from(RANGES))
def test_the_objective_never_falls(pairs, ranges):
    model = alignment.train([*pairs, ("ab", "XY")], source=ranges[0], target=ranges[1], iterations=12, tolerance=0)
    assert all(later >= earlier - 1e-9 for earlier, later in pairwise(model.history.objectives))


def test_the_default_does_not_favour_long_chunks():
    words = ["tap", "pat", "apt", "sat", "spat", "taps", "past", "tip", "pit", "sit", "sip", "tips", "spit", "its"]
    pairs = [(word, list(word.upper())) for word in words]

    def longest(**options):
        model = alignment.train(pairs, source=(1, 2), target=(0, 2), **options)
        return max(max(shape) for best in model.best(pairs) for shape in best.shapes)

    assert (longest(), longest(length_penalty=False)) == (1, 2)


def test_a_pair_with_no_alignment_is_named_counted_and_changes_nothing(caplog):
    model = alignment.train([(["W"], ["A", "B", "C", "D"]), WINE])
    assert "pair 1: no alignment joins 1 source and 4 target symbols" in caplog.text
    assert model.skipped == 1
    assert model.history == alignment.train([WINE]).history


@pytest.mark.parametrize(
    ("pairs", "options", "cause"),
    [
        ([], {}, "no pairs"),
        ([("a", "WXYZ")], {}, "no pair can be aligned"),
        ([("W AI N", "W A I N")], {}, "give a list of symbols"),
        ([([1], [2])], {}, "must be a string"),
        ([([["a"]], ["b"])], {}, "must be a string"),
        ("pairs.tsv", {}, "pass alignment.read_pairs"),
        (["ab"], {}, "a source and a target"),
        ([WINE], {"target": (3, 1)}, "target range"),
        ([WINE], {"source": (0, 0)}, "source range"),
        ([WINE], {"method": "guess"}, "method must be"),
        ([WINE, ("a" * 1001, "b" * 1001)], {}, "pair 2: .*SEMIRING_MAX_SENTENCE"),
    ],
)
def test_bad_arguments_are_refused(pairs, options, cause):
    with pytest.raises(SemiringError, match=cause):
        alignment.train(pairs, **options)


def test_enumeration_refuses_a_pair_with_too_many_alignments():
    with pytest.raises(LimitError, match=r"pair 2: .*SEMIRING_MAX_ENUMERATION"):
        alignment.train([WINE, ("a" * 30, "b" * 60)], method="enumerate")


def test_the_limit_on_enumeration_is_for_each_pair(monkeypatch):
    monkeypatch.setenv("SEMIRING_MAX_ENUMERATION", "4")
    pairs = [WINE, ("NI", "NII"), WINE]
    listed, summed = (
        alignment.train(pairs, iterations=3, method=method) for method in ("enumerate", "forward-backward")
    )
    assert listed.history.objectives == pytest.approx(summed.history.objectives)


def test_many_shards_give_the_same_bits_on_any_threads(monkeypatch):
    monkeypatch.setattr("tasks.alignment.streams._BLOCK_SEGMENTS", 200)
    pairs = [("abcab"[: 1 + i % 5], "XYZZYX"[i % 3 : 2 + i % 5]) for i in range(60)]
    results = []
    for threads in "13":
        monkeypatch.setenv("SEMIRING_THREADS", threads)
        results.append(alignment.train(pairs, target=(0, 2), iterations=3).log_probability.tobytes())
    assert results[0] == results[1]


def test_keeping_lattices_and_numbering_links_anew_change_nothing(monkeypatch):
    random = Random(0)
    words = ["".join(random.choices("abcdefghijkl", k=5)) for _ in range(300)]

    def run():
        model = alignment.train([(word, word.upper()) for word in words], target=(0, 2), iterations=12, tolerance=0)
        assert len(model.log_probability) == 12
        return model.history.objectives

    expected = run()
    monkeypatch.setattr("tasks.alignment.corpus._KEPT_SEGMENTS", 0)
    assert run() == expected
    monkeypatch.setattr("tasks.alignment.lattices._TABLE_SIZES", [1 << 12])
    assert run() == pytest.approx(expected, rel=1e-12, abs=1e-9)


def test_a_cluster_gives_the_same_bits(client, monkeypatch):
    monkeypatch.setattr("tasks.alignment.streams._BLOCK_SEGMENTS", 200)
    pairs = [WINE, ("NI", "NII"), ("WIN", "WAIN")] * 5
    here, there = (alignment.train(pairs, iterations=3, client=where) for where in (None, client))
    assert here.log_probability.tobytes() == there.log_probability.tobytes()


def test_large_alphabets_hash_their_links_and_get_the_same(monkeypatch):
    def run():
        model = alignment.train([WINE, ("NI", "NII")], source=(1, 2), target=(0, 2))
        return model.table(0), list(model.nbest([WINE, ("NQ", "QI")], 3))

    expected = run()
    monkeypatch.setattr("tasks.alignment.links._GRID_CELLS", 0)
    assert run() == expected


def test_estimation_from_aligned_pairs():
    boat = (["B", "OW", "T"], ["B", "O", "O", "T", "O"], [1, 2, 2, 3, 3])
    test = (["T", "EH", "S", "T"], ["T", "E", "S", "U", "T", "O"], "1 2 3 3 4 4")
    assert alignment.estimate([boat, test]).table()["T"] == pytest.approx({"T": 1 / 3, "T O": 2 / 3})
    joint = alignment.estimate([("phe", ["F"], [(2, 1), (1, 0)])], normalisation="joint")
    assert joint.table() == {"e": {"": 0.5}, "p h": {"F": 0.5}}


@pytest.mark.parametrize("given", ["", "1 2", "1 3 2 3", "0 1 2 3", "1 2 3 4", "1:1 1:1", "1:1 2 3 3", "x", None])
def test_estimation_refuses_what_is_no_alignment(given):
    with pytest.raises(SemiringError, match="pair 1: the alignment should be 4 positions from 1 to 3"):
        alignment.estimate([(*WINE, given)])


@pytest.mark.parametrize("use", [alignment.estimate, lambda given: alignment.count_differences(given, given)])
@pytest.mark.parametrize(("given", "cause"), [("pairs.tsv", "read_pairs"), ([("a",)], "a source and a target")])
def test_aligned_pairs_are_checked_like_any_others(use, given, cause):
    with pytest.raises(SemiringError, match=cause):
        use(given)
