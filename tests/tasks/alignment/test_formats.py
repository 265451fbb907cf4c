import contextlib
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semiring import SemiringError
from tasks import alignment
from tasks.alignment.notation import given_shapes

PAIRS = [(["W", "AY", "N"], ["W", "A", "I", "N"]), (["N", "OW"], ["N", "O", "O"])]
SYMBOLS = st.lists(st.text('ab1"#:*e_é', min_size=1, max_size=3) | st.just("*e*"), min_size=1, max_size=3)


def read(tmp_path, text, name="pairs", **options):
    (tmp_path / name).write_bytes(text.encode())
    return [record[:2] for record in alignment.read_pairs(tmp_path / name, **options)]


@pytest.mark.parametrize(
    "text",
    [
        "W AY N\nW A I N\n1 2 2 3\nN OW\nN O O\n1 2 2\n",
        "W AY N\nW A I N\n\nN OW\nN O O",
        "W AY N\nW A I N\nnot aligned\nN OW\nN O O\n9 9\n",
        "\ufeff\r\n W  AY N\t\r\nW A I N \r\n   \r\n\r\n\r\nN OW\r\nN O O\r\n\r\n\r\n",
        '"W" "AY" "N"\n"W" "A" "I" "N"\n    \n"N" "OW"\n"N" "O" "O"\n   \n',
        "W AY N\tW A I N\nN OW\tN O O",
        "\nW AY N \t W A I N\t1 2 2 3\r\n\t\r\nN OW\tN O O\t\t\r\n",
        '"W AY N"\t"W A I N"\n"N OW"\t"N O O"\n',
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == PAIRS


def test_lexicons(tmp_path):
    expected = [(["o", "x"], ["AA1", "K", "S"]), (["a"], ["EY1"]), (["#", "a"], ["EY1"])]
    assert read(tmp_path, ";;; notes\nox  AA1 K S\na(1)  EY1\n#a  EY1\n") == expected
    assert read(tmp_path, "ox AA1 K S # animal\na(2) EY1\n\n#a EY1", name="words.dict") == expected
    assert read(tmp_path, "ox\tAA1 K S\na\tEY1\n#a\tEY1\n", input_format="lexicon") == expected
    assert read(tmp_path, "ox\t0.99\t0.1\tAA1 K S\na\t1.0\tEY1\n#a\tEY1\n", name="words.dict") == expected
    assert read(tmp_path, "e\u0301 EY", name="words.dict") == [(["é"], ["EY"])]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A B\nX Y\n\nC D\n", "line 4: this source has no target"),
        ("A B\n\nX Y\n\n", "line 1: this source has no target"),
        ("A B\nX Y\nB A\nY X\n", "line 3: a record's third line"),
        ("A B\nX Y\n1 2\nX Y\n1 2\nA B\nX Y\n1 2\n", "line 4: a line is missing"),
        ("A B\tX Y\nA B X Y\n", "line 2: there is no tab"),
        ("A B,X Y\nC;Z\n", "line 1: a tab goes between the sides"),
        ("A B\t\tX Y\n", "line 1: a third column"),
        (";;;\nnew\u00a0york\tN UW\n", "line 2: a word cannot hold a space"),
        (";;;\nword\n", "line 2: this word has no pronunciation"),
    ],
)
def test_a_broken_file_gives_its_line_and_cause(tmp_path, text, cause):
    with pytest.raises(SemiringError, match=f"pairs, {cause}"):
        read(tmp_path, text)


@given(st.text('ab1 "#;()\t\n\n:', max_size=30), st.sampled_from([None, "records", "tabs", "lexicon"]))
def test_any_text_gives_pairs_or_our_own_error(tmp_path, text, input_format):
    with contextlib.suppress(SemiringError):
        pairs = read(tmp_path, text, input_format=input_format)
        assert all(symbol.split() == [symbol] for pair in pairs for side in pair for symbol in side)


@given(SYMBOLS, SYMBOLS, st.sampled_from(["records", "tabs"]))
def test_writing_then_reading_is_the_identity(tmp_path, source, target, layout):
    model = alignment.from_table({" ".join(source): {" ".join(target): 0.5}, "": {"x": 1.0}})
    with open(tmp_path / "pairs", "w", encoding="utf-8") as file:
        alignment.write_alignments(model, [(source, ["x", *target])], file, layout, nbest=1)
    (again,) = alignment.read_pairs(tmp_path / "pairs")
    assert again[:2] == (source, ["x", *target])
    assert (again.layout, given_shapes(again, 1)) == (layout, [(0, 1), (len(source), len(target))])


@given(SYMBOLS, SYMBOLS)
def test_a_table_reads_back(tmp_path, source, target):
    model = alignment.from_table({" ".join(source): {" ".join(target): 0.5, "": 0.25}, "": {"x": 1.0}})
    (tmp_path / "table").write_text(alignment.format_table(model), "utf-8")
    assert alignment.read_table(tmp_path / "table").table() == model.table()


@pytest.mark.parametrize("line", ["A : B", "A B # 0.5", "A : B # 1.5", "A : B # 0,5", "A : A # 0.25", "*e* : *e* # 1"])
def test_a_broken_table_gives_its_line(tmp_path, line):
    (tmp_path / "table").write_text(f"A : A # 0.5 \n{line}\n")
    with pytest.raises(SemiringError, match="table, line 2: "):
        alignment.read_table(tmp_path / "table")


def written(model, pairs, output_format=None, **options):
    alignment.write_alignments(model, pairs, file := io.StringIO(), output_format, **options)
    return file.getvalue()


def test_the_formats_of_m2m_aligner_and_phonetisaurus():
    model = alignment.from_table({"p h": {"F": 1}, "a": {"AE": 1, "a:": 1}, "x": {"K S": 1}, "e": {"": 1}})
    pairs = [("phaxe", ["F", "AE", "K", "S"]), ("q", ["Q:"]), ("a", ["AE"])]
    assert written(model, pairs, "m2m") == "p:h|a|x|e|\tF|AE|K:S|_|\n\na|\tAE|\n"
    assert written(model, pairs, "phonetisaurus") == "p|h}F a}AE x}K|S e}_\n\na}AE\n"
    assert written(model, pairs) == "p h a x e\tF AE K S\t2:1 1:1 1:2 1:0\nq\tQ:\t\na\tAE\t1:1\n"
    with pytest.raises(SemiringError, match="words, line 7: m2m's format cannot hold the symbol 'a:'"):
        written(model, [*pairs, alignment.Record(["a"], ["a:"], "", "tabs", "words", 7)], "m2m")


def test_ranks_start_again_for_each_pair():
    model = alignment.from_table({"a": {"A": 0.5, "A A": 0.25}})
    lines = written(model, [("aa", "AAA"), ("b", "B"), ("aa", "AAA")], "m2m", nbest=5).splitlines()
    assert [line.split("\t")[2:3] for line in lines] == [["1"], ["2"], [], ["1"], ["2"]]


def test_a_file_gives_what_its_records_give_however_it_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr("tasks.alignment.streams._BLOCK_SEGMENTS", 100)
    (tmp_path / "pairs").write_text("a é\tA E\né\u00a0a\tE\u3000A A\n\na\tA A A A\n" * 20, "utf-8")
    pairs = alignment.read_pairs(tmp_path / "pairs")
    records = list(pairs)
    assert [record[:2] for record in records[:2]] == [(["a", "é"], ["A", "E"]), (["é", "a"], ["E", "A", "A"])]
    assert [record.line for record in records[:4]] == [1, 2, 4, 5]
    model = alignment.train(pairs)
    assert model.table(0) == alignment.train(records).table(0)
    assert model.align(pairs) == model.align(records) == [[1, 2], [1, 2, 2], None] * 20


def test_a_lexicons_probabilities_may_be_whole_or_have_exponents(tmp_path):
    assert read(tmp_path, "a\t1\t0.5\t1e-05\tEY\nb\t1\n", name="words.dict") == [(["a"], ["EY"]), (["b"], ["1"])]


def test_given_alignments_may_be_arrays_but_not_fractions():
    for given_ in ([1, 2, 2], [[1, 1], [1, 2]]):
        assert given_shapes(("ab", "ABC", np.array(given_)), 1) == [(1, 1), (1, 2)]
    with pytest.raises(SemiringError, match="pair 1: the alignment"):
        given_shapes(("ab", "ABC", [1, 1.5, 2]), 1)


@pytest.mark.parametrize("pair", ["ab", 3, ["a"], {"s": "a", "t": "b"}, {"a", "b"}, ("a", None), ("a b", "AB")])
def test_what_is_no_pair_is_named_by_its_number(pair):
    with pytest.raises(SemiringError, match="pair 2"):
        alignment.train([(["a", " "], "AB"), pair])
