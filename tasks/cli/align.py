"""`semiring align`."""

import logging
import re
import sys
from importlib import resources
from pathlib import Path
from typing import Annotated, Literal

import typer

from tasks import alignment
from tasks.alignment.counting import with_counts
from tasks.alignment.model import SHOWN, Normalisation
from tasks.alignment.notation import symbols_text
from tasks.alignment.ranges import Range, Ranges
from tasks.alignment.reading import InputFormat
from tasks.alignment.training import ITERATIONS, TOLERANCE, Method
from tasks.alignment.writing import OutputFormat
from tasks.cli.options import Encoding, Iterations, Output, Restart, Scheduler, Tolerance, application, example
from tasks.cli.training import training_run
from tasks.files.model_file import is_model
from tasks.files.text import check_output, write_text

logger = logging.getLogger(__name__)

app = application(
    "Align pairs of sequences by EM.",
    "semiring align em 15 out.viterbi < epron-jpron.data > out.probs",
    "semiring align train cmudict.dict -o letters.model --source 1-2 --target 0-2",
)

Pairs = Annotated[Path, typer.Argument(metavar="PAIRS", help="A file of pairs, or - for standard input.")]
Table = Annotated[Path, typer.Argument(metavar="MODEL", help="A model that `train` saved, or a table.")]
Source = Annotated[str, typer.Option(metavar="MIN-MAX", help="How many source symbols a link has.")]
Target = Annotated[str, typer.Option(metavar="MIN-MAX", help="How many target symbols a link has.")]
Reading = Annotated[
    InputFormat | None,
    typer.Option("--input-format", case_sensitive=False, help="How the pairs are laid out.  [default: as they look]"),
]
Counting = Annotated[Method, typer.Option("--method", case_sensitive=False, help="How the E-step finds its counts.")]


@app.command(epilog=example("semiring align em 15 out.viterbi < epron-jpron.data > out.probs 2> out.log"))
def em(
    iterations: Annotated[int, typer.Argument(metavar="ITERATIONS", min=0, help="How many iterations to run.")],
    viterbi: Annotated[
        Path | None, typer.Argument(metavar="[VITERBI_FILE]", help="Where to write each pair's best alignment.")
    ] = None,
    source: Source = "1-1",
    target: Target = "1-3",
    method: Counting = "forward-backward",
    list_alignments: Annotated[
        bool, typer.Option("--list-alignments", help="Log every alignment of each pair, with its probability.")
    ] = False,
    input_format: Reading = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Run EM on the pairs on standard input. Print the table, and log each iteration to standard error."""
    if viterbi is not None:
        check_output(viterbi, "-")
    pairs = alignment.read_pairs("-", input_format, encoding)
    kept = None if viterbi is None else list(pairs)
    model = alignment.train(
        pairs if kept is None else kept,
        source=_range(source),
        target=_range(target),
        iterations=iterations,
        tolerance=0,
        method=method,
        trace=alignment.Trace(sys.stderr, list_alignments),
    )
    if viterbi is not None and kept is not None:
        with write_text(viterbi, encoding) as file:
            alignment.write_alignments(model, kept, file, warn=False)  # training has named those with none
    sys.stdout.write(alignment.format_table(model))


@app.command(epilog=example("semiring align train cmudict.dict -o letters.model --source 1-2 --target 0-2"))
def train(
    pairs: Pairs,
    output: Output,
    source: Source = "1-1",
    target: Target = "1-3",
    normalisation: Annotated[
        Normalisation | None,
        typer.Option(
            case_sensitive=False,
            help="p(target | source) or p(source, target).  [default: joint if the source's length varies]",
        ),
    ] = None,
    length_penalty: Annotated[
        bool | None,
        typer.Option(
            "--length-penalty/--no-length-penalty",
            help="Make a long link pay for its length.  [default: if the source's length varies]",
        ),
    ] = None,
    iterations: Iterations = ITERATIONS,
    tolerance: Tolerance = TOLERANCE,
    method: Counting = "forward-backward",
    input_format: Reading = None,
    encoding: Encoding = "utf-8",
    scheduler: Scheduler = None,
    restart: Restart = False,
) -> None:
    """Learn a table of links by EM, and save it."""
    with training_run(output, pairs, scheduler=scheduler, restart=restart) as run:
        model = alignment.train(
            alignment.read_pairs(pairs, input_format, encoding),
            source=_range(source),
            target=_range(target),
            normalisation=normalisation,
            length_penalty=length_penalty,
            iterations=iterations,
            tolerance=tolerance,
            method=method,
            client=run.client,
            checkpoint=run.checkpoint,
        )
        model.save(output)
    logger.info("%s", model.history)


@app.command(
    epilog=example(
        "semiring align run letters.model cmudict.dict --output-format phonetisaurus",
        "semiring align run epron-jpron.probs pairs.txt --nbest 3",
    )
)
def run(
    model: Table,
    pairs: Pairs,
    nbest: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Print the N best, each with its weight and posterior.")
    ] = None,
    input_format: Reading = None,
    output_format: Annotated[
        OutputFormat | None, typer.Option(case_sensitive=False, help="How to lay them out.  [default: as the input]")
    ] = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Print each pair's best alignment."""
    records = alignment.read_pairs(pairs, input_format, encoding)
    alignment.write_alignments(_open(model, encoding), records, sys.stdout, output_format, nbest=nbest)


@app.command(epilog=example("semiring align estimate epron-jpron.data > counted.probs"))
def estimate(
    pairs: Pairs,
    threshold: Annotated[float, typer.Option(metavar="P", min=0, help="Leave out entries under this.")] = SHOWN,
    encoding: Encoding = "utf-8",
) -> None:
    """Print the table of relative frequencies of pairs that are already aligned."""
    sys.stdout.write(alignment.format_table(alignment.estimate(alignment.read_pairs(pairs, None, encoding)), threshold))


@app.command(epilog=example("semiring align count epron-jpron.data --top 5"))
def count(
    pairs: Pairs,
    top: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only the N pairs with the most.")] = None,
    source: Source = "1-1",
    target: Target = "1-3",
    input_format: Reading = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Print each pair's number of alignments, and the pair."""
    ranges, records = Ranges(_range(source), _range(target)), alignment.read_pairs(pairs, input_format, encoding)
    most = top and alignment.most_alignments(records, top, source=ranges.source, target=ranges.target)
    for pair, number in most or with_counts(records, ranges):
        print(number, symbols_text(pair[0]), symbols_text(pair[1]), sep="\t")


@app.command(epilog=example("semiring align diff epron-jpron.data out.viterbi"))
def diff(
    first: Annotated[Path, typer.Argument(metavar="FIRST", help="Aligned pairs.")],
    second: Annotated[Path, typer.Argument(metavar="SECOND", help="The same pairs, in the same order.")],
    encoding: Encoding = "utf-8",
) -> None:
    """Print how many alignments differ between two files."""
    print(alignment.count_differences(*(alignment.read_pairs(file, None, encoding) for file in (first, second))))


@app.command(epilog=example("semiring align export out.probs > epron-jpron.wfst"))
def export(
    model: Table,
    output_format: Annotated[
        Literal["carmel", "openfst", "table"], typer.Option(case_sensitive=False, help="What to print.")
    ] = "carmel",
    threshold: Annotated[
        float | None,
        typer.Option(metavar="P", min=0, help="Leave out entries under this.  [default: 0.01 in a table, else 1e-6]"),
    ] = None,
    symbols: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write OpenFst's symbol table.")] = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Print a model as a transducer from sources to targets, or as a table."""
    from tasks.decoding import Machine, write_machine

    if symbols is not None:
        if output_format == "table":
            raise typer.BadParameter("--symbols goes with a transducer, not with a table")
        check_output(symbols, model)
    aligner = _open(model, encoding)
    if output_format == "table":
        sys.stdout.write(alignment.format_table(aligner, SHOWN if threshold is None else threshold))
    else:
        machine = Machine.from_aligner(aligner) if threshold is None else Machine.from_aligner(aligner, threshold)
        write_machine(machine, "-", output_format, symbol_table=symbols, encoding=encoding)


def demo() -> None:
    with resources.as_file(resources.files("tasks") / "samples" / "loanwords.tsv") as path:
        pairs = list(alignment.read_pairs(path))
    model = alignment.train(pairs)
    print(f"Trained on {len(pairs)} unaligned English and Japanese pronunciations: {model.history}")
    table = model.table()
    for phoneme in ("L", "T", "ER"):
        print(f"  {phoneme:2} ->", ", ".join(f"{run} {p:.2f}" for run, p in list(table[phoneme].items())[:4]))
    words = {"belt": ("B EH L T", "B E R U T O"), "skate": ("S K EY T", "S U K E E T O")}
    words["master"] = ("M AE S T ER", "M A S U T A A")
    print("New pairs, aligned:")
    for word, best in zip(words, model.best([(e.split(), j.split()) for e, j in words.values()]), strict=True):
        print(f"  {word:7}", "  ".join(f"{' '.join(e)}:{''.join(j)}" for e, j in (best.links if best else [])))


def _range(text: str) -> Range:
    if not (parts := re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", text.strip())):
        raise typer.BadParameter(f"a range is MIN-MAX, such as 1-3, not {text!r}")
    return int(parts[1]), int(parts[2] or parts[1])


def _open(path: Path, encoding: str) -> alignment.Aligner:
    return alignment.load(path) if is_model(path) else alignment.read_table(path, encoding)
