import contextlib
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from semiring import SemiringError
from tasks import decoding


def read(tmp_path, text):
    (tmp_path / "machine").write_bytes(text.encode())
    return decoding.read_machine(tmp_path / "machine")


def labelled(machine):
    return [(read, written, pytest.approx(math.exp(score))) for _, _, read, written, score in machine.arcs()]


def paths(machine, state=0, left=3):
    """The paths of up to `left` labelled arcs, whatever the states are called."""
    found = [((), round(float(machine.final_log_weight[state]), 9))]
    for source, target, read, written, score in machine.arcs():
        if source == state and left >= bool(read) and score > -math.inf:
            step = ((read, written),) if read else ()
            found += [(step + rest, round(score + more, 9)) for rest, more in paths(machine, target, left - bool(read))]
    return sorted(path for path in found if path[1] > -math.inf)


@pytest.mark.parametrize(
    ("arc", "expected"),
    [
        ("", ("", "", 1)),
        ("0.5", ("", "", 0.5)),
        ("a", ("a", "a", 1)),
        ("a .5", ("a", "a", 0.5)),
        ("a b", ("a", "b", 1)),
        ("*E* b 2e-3", ("", "b", 0.002)),
        ("INF NAN", ("INF", "NAN", 1)),
        ("INFINITY", ("INFINITY", "INFINITY", 1)),
        ("1990 7 1", ("1990", "7", 1)),
        ('"0.5" "*e*"', ("0.5", "*e*", 1)),
        (r'"(a b)" "\"\\"', ("(a b)", '"\\', 1)),
        ("*Big Pause* * 0", ("*big pause*", "*", 0)),
        ("% # e^-2", ("%", "#", math.exp(-2))),
        ("a b -2ln", ("a", "b", math.exp(-2))),
        ("a b -2log", ("a", "b", 0.01)),
        ("a 10^-2", ("a", "a", 0.01)),
        ("a b 0.5!", ("a", "b", 0.5)),
        ("a 0.5!12", ("a", "a", 0.5)),
        ("a b 0.5 !3", ("a", "b", 0.5)),
        ("! !", ("!", "!", 1)),
    ],
)
def test_carmel_arcs(tmp_path, arc, expected):
    assert labelled(read(tmp_path, f"F\n(S (F {arc}))")) == [expected]


def test_a_lock_may_follow_labels_with_no_weight(tmp_path):
    assert labelled(read(tmp_path, "F\n(S (F a b !) (F c !))")) == [("a", "b", 1), ("c", "!", 1)]


def test_carmel_layouts_and_comments(tmp_path):
    plain = read(tmp_path, "F\n(S (F a b 0.5))\n(S (F c))\n(S (S d))\n")
    for text in (
        "\ufeff% (a title\r\nF % the end\r\n# more\r\n(S (F a b 0.5) (F c)\r\n\t(S d))",
        '"the end"(*the start*("the end"(a b 0.5)(c))(*the start* d))("the end")',
    ):
        assert paths(read(tmp_path, text)) == paths(plain)
    assert read(tmp_path, "F (F (F a 1e-999))").log_weight == pytest.approx([-999 * math.log(10)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("F\n(S (F a))\n(S (F a b 0.5)\n", "line 3: this '\\(' is never closed"),
        ("F\n(S (F a b 0.5)\n(S (F a))\n", "line 2: this '\\(' is never closed"),
        ("F\n(S (F a)))\n", "line 2: a state's arcs should open"),
        ("F\n(S F a)\n", "line 2: an arc should open"),
        ("F\n((F a))\n", "line 2: a state's name"),
        ("F\n\n(S (F a b c))", "line 3: 'c' is not a weight"),
        ("F\n(S (F a 0,5))", "line 2: '0,5' is not a weight"),
        ("F\n(S (F a b -0.5))", "line 2: '-0.5' is not a weight"),
        ("F\n(S (F a b c 1))", "line 2: the arc should close"),
        ('F\n(S (F "a))\n', "line 2: a quote opens here"),
        ("G\n(S (F a))", "line 1: the final state 'G' is in no arc"),
        ("(S (F a))", "line 1: the file should start with the final state"),
        ("0 1 a b 0.5\n1 x a b\n", "line 2: 'x' is not a state's number"),
        ("0 1 a b 0.5\n1 nan\n", "line 2: 'nan' is not a cost"),
        ("0 1 a b 0.5\n1 2 a\n", "line 2: an arc of a transducer has 4 fields"),
    ],
)
def test_a_broken_machine_gives_its_line_and_cause(tmp_path, text, cause):
    with pytest.raises(SemiringError, match=f"machine, {cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7 3 a <eps> 1\n3 9 INF NAN\n9\n", [("a", "", math.exp(-1)), ("INF", "NAN", 1)]),
        ("0\t1\ta\n1\t2\tb\t2\n2\n", [("a", "a", 1), ("b", "b", math.exp(-2))]),
        ("0 1 a 0.5\n1\n", [("a", "a", math.exp(-0.5))]),
        ("0 1 0 2\n1 1 3 0 Infinity\n1\n", [("", "2", 1), ("3", "", 0)]),
    ],
)
def test_openfst_arcs(tmp_path, text, expected):
    assert labelled(read(tmp_path, text)) == expected


def test_openfst_with_symbol_tables(tmp_path):
    (tmp_path / "machine").write_text("0 1 1 2\n1 2 0 1\n2 0.5\n")
    (tmp_path / "symbols").write_text("- 0\na 1\nb 2\n")
    tables = {"input_symbols": tmp_path / "symbols", "output_symbols": tmp_path / "symbols"}
    assert labelled(decoding.read_openfst(tmp_path / "machine", **tables)) == [("a", "b", 1), ("", "a", 1)]
    acceptor = decoding.read_openfst(tmp_path / "machine", acceptor=True, **tables)
    assert labelled(acceptor) == [("a", "a", math.exp(-2)), ("", "", math.exp(-1))]
    assert acceptor.final_log_weight.tolist() == [-np.inf, -np.inf, -0.5]


STATES, SCORES = st.integers(0, 2), st.sampled_from([0.0, -0.5, 3.0, -2000.0, -math.inf])
SYMBOLS = st.text('a0.e^*"\\(%!é', min_size=1, max_size=3).filter("*e*".__ne__) | st.just("0")


@given(
    st.lists(st.tuples(STATES, STATES, SYMBOLS, SYMBOLS | st.just(""), SCORES), max_size=4),
    st.dictionaries(STATES, SCORES),
    st.sampled_from(["carmel", "openfst"]),
)
@settings(max_examples=200)
def test_writing_then_reading_keeps_every_path(tmp_path, arcs, final, machine_format):
    machine = decoding.Machine.from_arcs(arcs, 0, final)
    decoding.write_machine(machine, tmp_path / "machine", machine_format)
    assert paths(decoding.read_machine(tmp_path / "machine")) == paths(machine)


@given(st.lists(st.sampled_from([*'(())01a"*%!\\\n', "0.5", "-1", "e^", "*e*", "0 (0", "0 1 a"]), max_size=12))
@settings(max_examples=300)
def test_any_text_gives_a_machine_or_our_own_error(tmp_path, words):
    with contextlib.suppress(SemiringError):
        machine = read(tmp_path, " ".join(words))
        assert max([0, *machine.source, *machine.target]) < len(machine.final_log_weight)


def test_openfst_compiles_what_we_write(tmp_path):
    fst = pytest.importorskip("pywrapfst")
    machine = read(tmp_path, "F (S (F a *e* -1ln) (S b c -2ln))")
    decoding.write_machine(machine, tmp_path / "text", "openfst", symbol_table=tmp_path / "symbols")
    symbols = fst.SymbolTable.read_text(str(tmp_path / "symbols"))
    compiler = fst.Compiler(isymbols=symbols, osymbols=symbols, keep_isymbols=True, keep_osymbols=True)
    compiler.write((tmp_path / "text").read_text())
    assert labelled(read(tmp_path, compiler.compile().print())) == [("a", "", math.exp(-1)), ("b", "c", math.exp(-2))]


def test_a_weight_that_is_no_number_is_not_written_as_a_forbidden_arc(tmp_path):
    machine = decoding.Machine.from_arcs([(0, 1, "a", "b", math.nan)], 0, {1: 0.0})
    with pytest.raises(SemiringError, match="nan"):
        decoding.write_machine(machine, tmp_path / "machine", "openfst")
