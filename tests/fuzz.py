"""Fuzz a reader with atheris. The only outcomes allowed are a result and a SemiringError. CI does not run this.

pip install atheris && python -m tests.fuzz READER -max_total_time=180

READER is a key of READERS, `archive`, or a kind of model from tests/tasks/jobs.py.
"""

import contextlib
import copy
import hashlib
import importlib
import logging
import sys
import tempfile
from pathlib import Path

import atheris
import numpy as np

from semiring import SemiringError
from semiring.storage import read_archive, write_archive
from tests.tasks.jobs import JOBS

READERS = {
    "conll": ("tasks.files.conll", "read_conll"),
    "trees": ("tasks.files.trees", "read_trees"),
    "clusters": ("tasks.files.clusters", "read_clusters"),
    "priors": ("tasks.dmv.prior", "read_prior"),
    "pairs": ("tasks.alignment.reading", "read_pairs"),
    "tables": ("tasks.alignment.tables", "read_table"),
    "grammars": ("tasks.parsing", "read_grammar"),
    "tagged": ("tasks.tagging", "read"),
    "automata": ("tasks.decoding.files", "read_machine"),
}
SEEDS = {
    "conll": ["# c\n1-2\tab\t_\n1\ta\t_\tX\tY\t_\t2\t_\t_\t_\n2\tb\t_\tX\tY\t_\t0\t_\t_\t_\n2.1\te\n\n"],
    "trees": ["( (S (NP-SBJ=1 (-NONE- *)) (VP (VB go)\n (-LRB- -LRB-))))\n(ROOT (X a))\n"],
    "clusters": ["01\tdog\t3\n1\tcat\t2\n"],
    "priors": ["verbs = V W\ndistance = -0.3\nverbs -> * [not usual-side] -2  # c\n"],
    "pairs": ['"W" "AY"\nW A I\n1 2 2\n', "a b\tx y\t1 2\n", ";;; c\nab(2)  A B # d\n"],
    "grammars": ["%start S\nS -> A B [0.6] | 'x' \"y\" [0.4]  # c\nA -> B [0.5] \\\n | 'a' [0.5]\nB -> 'b' [1.0]\n"],
    "tagged": ["a/X b/Y\n", "a\tX\nb\tY\n\nc\tX\n", "(S (X a))\n", "1\ta\t_\tX\tY\t_\t0\t_\t_\t_\n"],
    "tables": ["AY : A I # 0.8\nT : T # 1e-3\n"],
    "automata": [
        'F\n% c\n(S (F "a" *e* 0.5) (S b c e^-2!3))\n(F (F a -1ln))\n',
        "0 1 a b 0.5\n1 2 <eps> c\n2 Infinity\n",
    ],
}


def instrument(*packages):
    """Plain functions only, because numba cannot compile instrumented ones."""
    for name, module in list(sys.modules.items()):
        if name.startswith(packages):
            classes = [value for value in vars(module).values() if isinstance(value, type)]
            for owner in (module, *classes):
                for value in list(vars(owner).values()):
                    if getattr(value, "__module__", None) == name and type(value) is type(instrument):
                        atheris.instrument_func(value)


def text_reader(name):
    module, function = READERS[name]
    read = getattr(importlib.import_module(module), function)

    def use(path, contents):
        path.write_bytes(contents)
        result = read(path)
        for member in result if hasattr(result, "__iter__") else ():
            str(member)
            if name == "conll":
                member.format({6: member.heads()})

    return use, [seed.encode() for seed in SEEDS[name]]


def archive_reader():
    """The checksum is made right, or no change would get past it."""

    def use(path, body):
        body = body.ljust(63) + b"\n" + bytes(128)
        path.write_bytes(f"semiring 1 {len(body)} {hashlib.sha256(body).hexdigest()}\n".encode() + body)
        read_archive(path)

    return use, [b'{"kind":"k","fields":{},"arrays":[["a","<f8",[2,3]]]}']


def model_reader(name):
    """The input is a list of changes to a trained model's fields and arrays. The model is then loaded and used."""
    job = JOBS[name]
    with tempfile.TemporaryDirectory() as folder:
        job.train().save(Path(folder, "model"))
        original = read_archive(Path(folder, "model"))

    def use(path, contents):
        choices, changed = atheris.FuzzedDataProvider(contents), copy.deepcopy(original)
        for _ in range(choices.ConsumeIntInRange(1, 2)):
            change(changed.arrays if choices.ConsumeBool() else changed.fields, choices)
        write_archive(path, changed)
        job.use(job.module.load(path))

    return use, [bytes(range(16))]


def change(container, choices):
    key = choices.PickValueInList(list(container) if isinstance(container, dict) else list(range(len(container))))
    value, kind = container[key], choices.ConsumeIntInRange(0, 7)
    if kind == 0:
        del container[key]
    elif isinstance(value, np.ndarray):
        if kind == 1 and value.ndim:
            container[key] = np.resize(value, (max(len(value) + choices.ConsumeIntInRange(-2, 2), 0), *value.shape[1:]))
        elif value.size:
            odd = [-np.inf, 1e300, -1e300, np.nan] if value.dtype.kind == "f" else [2**30, 2**62, -(2**31)]
            new = np.array(choices.PickValueInList([*odd, -2, -1, 0, 1, 2, 5, 30, value.max() + 1]))
            value.flat[choices.ConsumeIntInRange(0, value.size - 1)] = new.astype(value.dtype)
    elif isinstance(value, dict | list) and value and kind > 1:
        change(value, choices)
    else:
        container[key] = choices.PickValueInList([None, True, -1, 0, 1, 3, 10**6, 10**30, 0.5, "", "x", [], [[]], {}])


def main():
    logging.disable()
    name = sys.argv[1]
    use, seeds = archive_reader() if name == "archive" else model_reader(name) if name in JOBS else text_reader(name)
    instrument("tasks.", "semiring.storage")
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus")
        corpus.mkdir()
        for number, seed in enumerate(seeds):
            (corpus / str(number)).write_bytes(seed)

        def one_input(contents):
            with contextlib.suppress(SemiringError):
                use(Path(folder, "input"), contents)

        atheris.Setup([sys.argv[0], str(corpus), "-timeout=120", "-rss_limit_mb=8192", *sys.argv[2:]], one_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
