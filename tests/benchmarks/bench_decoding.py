"""Decoding

The job is the five best paths for each of the Katakana exercise's 24 lines, lists in to lists out, with the machines
loaded. pynini has its arcs sorted by output and composes from the input's side, one machine at a time. The rows on
files compare with OpenFst's own compiler and printer, on the lexicon of 205,584 arcs. We write every digit of a
float64 and wait for the disk; OpenFst writes those of a float32, and does not wait.
"""

import dataclasses
import math
import tempfile
from pathlib import Path

import numpy as np

from tasks import alignment, decoding
from tests.benchmarks.harness import (
    SEMIRING,
    Row,
    Unavailable,
    benchmark,
    data_folder,
    duration,
    run_process,
    side_by_side,
    speed_row,
)

CASCADES = {
    "words": (["eword.wfsa", "eword-epron.wfst", "epron-jpron.wfst"], "carmel_words_k5.txt", 2),
    "phonemes": (["epron.wfsa", "epron-jpron.wfst"], "carmel_eprons_k5.txt", None),
}


def pynini_decoder(machines):
    try:
        import pynini
    except ImportError:
        raise Unavailable("pynini is not installed") from None
    labels = {"": 0}

    def convert(machine):
        fst = pynini.Fst()
        fst.add_states(len(machine.final_log_weight))
        fst.set_start(0)
        for source, target, *symbols, log_weight in machine.arcs():
            pair = [labels.setdefault(symbol, len(labels)) for symbol in symbols]
            fst.add_arc(source, pynini.Arc(*pair, -log_weight, target))
        for state, log_weight in enumerate(machine.final_log_weight.tolist()):
            if log_weight > -math.inf:
                fst.set_final(state, -log_weight)
        return fst.arcsort("olabel")

    fsts = [convert(machine) for machine in reversed(machines)]
    names = list(labels)

    def decode(symbols, k=5):
        lattice = pynini.Fst()
        lattice.add_states(len(symbols) + 1)
        lattice.set_start(0).set_final(len(symbols))
        for state, symbol in enumerate(symbols):
            lattice.add_arc(state, pynini.Arc(labels[symbol], labels[symbol], 0, state + 1))
        for fst in fsts:
            lattice = pynini.compose(fst, lattice).arcsort("ilabel")
        paths, found = pynini.shortestpath(lattice, nshortest=k).paths(), []
        while not paths.done():
            found.append((float(paths.weight()), [names[label] for label in paths.ilabels() if label]))
            paths.next()
        return [string for _, string in sorted(found)]

    return decode


def measure(what):
    names, reference, target = CASCADES[what]
    folder = data_folder() / "katakana"
    lines = [line.split() for line in (folder / "jprons.txt").read_text().splitlines()]
    machines = [decoding.read_machine(folder / name) for name in names]
    decoder, peer = decoding.load(*machines), pynini_decoder(machines)
    found = [path for paths in decoder.decode(lines, k=5) for path in paths]
    assert [path.symbols for path in found] == [string for line in lines for string in peer(line)]

    ours, theirs = side_by_side(lambda: decoder.decode(lines, k=5), lambda: [peer(line) for line in lines])
    yield speed_row(f"Decoding to {what}", ours, theirs, "pynini", target)
    expected = [line.split() for line in (folder / "expected" / reference).read_text().splitlines()]
    same = sum(path.symbols == words[:-1] for path, words in zip(found, expected, strict=True))
    gap = max(abs(path.probability / float(words[-1]) - 1) for path, words in zip(found, expected, strict=True))
    figure = f"{same} of {len(expected)} strings; probabilities within {gap:.0e}"
    yield Row("The same: agreement with carmel", figure, "all; 1e-05", same == len(expected) and gap < 1e-5)
    command = (SEMIRING, "decode", *(folder / name for name in names), "-k", 5)
    elapsed = min(run_process(*command, stdin=folder / "jprons.txt").seconds for _ in range(3))
    yield Row("The same: the whole command, which reads the machines", duration(elapsed))


@benchmark
def words():
    yield from measure("words")


@benchmark
def phonemes():
    yield from measure("phonemes")


@benchmark
def other_sizes():
    folder = data_folder() / "katakana"
    lines = [line.split() for line in (folder / "jprons.txt").read_text().splitlines()]
    machines = [decoding.read_machine(folder / name) for name in CASCADES["words"][0]]
    decoder, peer = decoding.load(*machines), pynini_decoder(machines)
    jobs = {
        "the 100 best": ([lines], 100),
        "the best, one line a call": ([[line] for line in lines], 1),
        "the best, of one line of four symbols": ([[lines[0][:4]]], 1),
        "the best, of all the lines joined into one": ([[[symbol for line in lines for symbol in line]]], 1),
    }
    for what, (calls, k) in jobs.items():
        ours, theirs = side_by_side(
            lambda calls=calls, k=k: [decoder.decode(inputs, k) for inputs in calls],
            lambda calls=calls, k=k: [peer(line, k) for inputs in calls for line in inputs],
        )
        yield speed_row(f"Decoding to words: {what}", ours, theirs, "pynini")
    decoder, peer, line = decoding.load(machines[-1]), pynini_decoder(machines[-1:]), lines[0][:4]
    times = side_by_side(lambda: decoder.decode([line]), lambda: peer(line, 1))
    yield speed_row("The same four symbols through the last machine alone, of 273 arcs", *times, "pynini")


@benchmark
def machine_files():
    try:
        import pywrapfst
    except ImportError:
        raise Unavailable("pynini is not installed") from None
    machine = decoding.read_machine(data_folder() / "katakana" / "eword-epron.wfst")
    with tempfile.TemporaryDirectory() as folder:
        text, table, copy = (Path(folder, name) for name in ("text", "table", "copy"))
        decoding.write_machine(machine, text, "openfst", symbol_table=table)

        def compile_text():
            names = pywrapfst.SymbolTable.read_text(str(table))
            compiler = pywrapfst.Compiler(isymbols=names, osymbols=names, keep_isymbols=True, keep_osymbols=True)
            compiler.write(text.read_text())
            return compiler.compile()

        fst, readers = compile_text(), (lambda: decoding.read_machine(text), compile_text)
        yield speed_row("Reading OpenFst text", *side_by_side(*readers, rounds=3), "OpenFst")
        writers = (lambda: decoding.write_machine(machine, copy, "openfst")), (lambda: copy.write_text(fst.print()))
        yield speed_row("Writing it", *side_by_side(*writers, rounds=3), "OpenFst")
        machine = dataclasses.replace(machine, log_weight=-np.random.default_rng(0).exponential(5, len(machine.source)))
        decoding.write_machine(machine, text, "openfst")
        fst = compile_text()
        yield speed_row("The same with another weight on each arc", *side_by_side(*writers, rounds=3), "OpenFst")


@benchmark
def learned_table():
    folder = data_folder() / "katakana"
    lines = [line.split() for line in (folder / "jprons.txt").read_text().splitlines()]
    *english, given = (decoding.read_machine(folder / name) for name in CASCADES["words"][0])
    learned = alignment.train(alignment.read_pairs(folder / "epron-jpron.data"), iterations=15, tolerance=0)
    best = ([found[0].symbols for found in decoding.load(*english, table).decode(lines)] for table in (learned, given))
    same = sum(one == other for one, other in zip(*best, strict=True))
    yield Row("Best words under the table that EM learns, against the given one", f"{same} of {len(lines)} the same")
