import math
import pickle

import numpy as np
import pytest

from semiring import SemiringError
from semiring.storage import Archive, read_archive, write_archive
from tasks import alignment

BOAT = (["B", "OW", "T"], ["B", "O", "O", "T", "O"])
TABLE = {"B": {"B": 1}, "OW": {"O O": 0.8, "O": 0.2}, "T": {"T": 0.3, "T O": 0.5, "O": 0.1, "O T O": 0.1}}
PAIRS = [("phone", ["F", "OW", "N"]), ("fox", ["F", "AA", "K", "S"]), ("no", ["N", "OW"])]


def test_boat_under_a_given_table():
    model = alignment.from_table(TABLE)
    assert model.align([BOAT]) == [[1, 2, 2, 3, 3]]
    assert next(model.best([BOAT])).links == ((("B",), ("B",)), (("OW",), ("O", "O")), (("T",), ("T", "O")))
    for n in (None, 5):
        (found,) = model.nbest([BOAT], n)
        assert [one.positions for one in found] == [[1, 2, 2, 3, 3], [1, 2, 3, 3, 3]]
        assert [math.exp(one.score) for one in found] == pytest.approx([0.4, 0.02])
        assert [one.posterior for one in found] == pytest.approx([20 / 21, 1 / 21])


def test_a_pair_with_no_alignment_keeps_its_place(caplog):
    model = alignment.from_table(TABLE)
    pairs = [(["B"], ["X"]), BOAT, (["B"], list("BBBB")), ([], [])]
    assert model.align(pairs) == [None, [1, 2, 2, 3, 3], None, []]
    assert [len(found) for found in model.nbest(pairs, 3)] == [0, 2, 0, 1]
    assert "pair 1: no alignment under this table" in caplog.text
    assert model.align([]) == []


def test_a_trained_model_aligns_unseen_symbols_with_the_fewest_new_links(caplog):
    model = alignment.train([("a", "AA"), ("b", "B")])
    assert model.align([("aqb", "AAQQQB"), ("b", "BBBB")]) == [[1, 1, 2, 2, 2, 3], None]
    expected = ((("a",), ("A", "A")), (("q",), ("Q",)))
    assert next(model.best([("aq", "AAQ")])).links == next(model.nbest([("aq", "AAQ")]))[0].links == expected
    assert "pair 1: its alignment has a link that training never saw" in caplog.text


def test_guesses_keep_their_places_among_the_other_pairs():
    model = alignment.train([("a", "A"), ("b", "B")], target=(1, 2))
    pairs = [("q", "Q"), ("ab", "AB"), ("a", "AAA"), ("qq", "QQQ"), ("b", "B")]
    listed = [[one.positions for one in found] for found in model.nbest(pairs, 3)]
    assert listed == [[[1]], [[1, 2]], [], [[1, 2, 2], [1, 1, 2]], [[1]]]
    assert [best and best.score for best in model.best(pairs)] == [-100, 0, None, -250, 0]


def test_a_doubled_letter_is_aligned_the_same_way_in_every_word():
    endings = {f"e{number}": {"E": number / 101} for number in range(1, 101)}
    model = alignment.from_table({"l": {"L": 0.7, "": 0.3}} | endings)
    pairs = [(["l", "l", ending], ["L", "E"]) for ending in endings]
    assert model.align(pairs) == [found[0].positions for found in model.nbest(pairs, 2)] == [[2, 3]] * 100
    assert next(model.best(pairs)).score == pytest.approx(math.log(0.21 / 101), abs=1e-14)


def test_output_starts_before_the_input_ends():
    def endless():
        while True:
            yield BOAT

    assert next(alignment.from_table(TABLE).best(endless())).positions == [1, 2, 2, 3, 3]


def test_saving_and_pickling_keep_everything(tmp_path):
    model = alignment.train(PAIRS, source=(0, 2), target=(0, 2))
    model.save(tmp_path / "model")
    for copy in alignment.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert list(copy.nbest(PAIRS, 3)) == list(model.nbest(PAIRS, 3))
        assert (copy.table(0), copy.history) == (model.table(0), model.history)


@pytest.mark.parametrize("name", ["links", "source_chunks", "target_chunks", "log_probability"])
@pytest.mark.parametrize(
    "change", [lambda a: a[:0], lambda a: a[:2], lambda a: np.append(a[:-1], a.dtype.type(1 << 50)).astype(np.int64)]
)
def test_a_model_with_impossible_arrays_is_refused(tmp_path, name, change):
    alignment.train(PAIRS, target=(0, 2)).save(tmp_path / "model")
    saved = read_archive(tmp_path / "model")
    write_archive(
        tmp_path / "model", Archive(saved.kind, saved.fields, {**saved.arrays, name: change(saved.arrays[name])})
    )
    with pytest.raises(SemiringError, match="not a valid alignment model"):
        alignment.load(tmp_path / "model")


def test_a_table_with_more_chunks_than_its_first_room():
    table = {f"a{number} b": {f"x y{number}": 1.0} for number in range(500)}
    assert alignment.from_table(table).table() == table
