"""`semiring parse`."""

import dataclasses
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from semiring import SemiringError
from semiring.progress import track
from tasks import parsing
from tasks.cli.options import (
    Encoding,
    Input,
    Json,
    Output,
    Restart,
    Scheduler,
    Tags,
    TagsAt,
    application,
    example,
    print_json,
)
from tasks.cli.training import training_run
from tasks.files.model_file import is_model
from tasks.files.sentences import Format, SentenceFile
from tasks.files.text import InputError, place, read_lines
from tasks.files.trees import parse_trees

logger = logging.getLogger(__name__)

app = application(
    "Train, run and score constituency parsers, on Penn-style bracketed trees.",
    "semiring parse train train.ptb -o parser.model",
    "semiring parse run parser.model test.ptb > parsed.ptb",
    "semiring parse eval test.ptb parsed.ptb",
)

_FIGURES = {
    "sentences": "Sentences",
    "precision": "Labelled precision",
    "recall": "Labelled recall",
    "f1": "F1",
    "exact_match": "Exact match",
    "crossing_brackets": "Crossing brackets a sentence",
    "no_crossing": "No crossing",
    "two_or_fewer_crossing": "Two or fewer crossing",
    "tagging_accuracy": "Tagging accuracy",
}


@app.command(
    epilog=example(
        "semiring parse train train.ptb -o parser.model", "semiring parse train train.ptb -o pcfg.model --model pcfg"
    )
)
def train(
    source: Annotated[Path, typer.Argument(metavar="TREES", help="A treebank, or - for standard input.")],
    output: Output,
    model: Annotated[Literal["history", "pcfg"], typer.Option(case_sensitive=False, help="The parser.")] = "history",
    attachment: Annotated[bool | None, typer.Option(help="history: four-word features; on by default.")] = None,
    method: Annotated[
        Literal["adagrad", "lbfgs"] | None,
        typer.Option(help="history: the optimiser; adagrad by default. --scheduler needs lbfgs."),
    ] = None,
    iterations: Annotated[int | None, typer.Option(metavar="N", min=1, help="history: the most passes.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", min=0, help="history: the seed; 0 by default.")] = None,
    parents: Annotated[bool | None, typer.Option(help="pcfg: split phrases by parent; on by default.")] = None,
    refine: Annotated[
        bool | None, typer.Option(help="pcfg: split tags by parent, and phrases by content; on by default.")
    ] = None,
    siblings: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="pcfg: the earlier children that count; 1 by default.")
    ] = None,
    encoding: Encoding = "utf-8",
    scheduler: Scheduler = None,
    restart: Restart = False,
) -> None:
    """Train a parser."""
    given = {"attachment": attachment, "method": method, "iterations": iterations, "seed": seed}
    given |= {"parents": parents, "refine": refine, "siblings": siblings}
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    with training_run(output, source, scheduler=scheduler, restart=restart) as run:
        trees = _trees(source, encoding, tagged=True)
        parser = parsing.train(trees, model, client=run.client, checkpoint=run.checkpoint, **options)
        parser.save(output)
    logger.info("Saved %s: %s", output, repr(parser).strip("<>"))


@app.command(
    epilog=example(
        "echo 'The lawyer questioned the witness .' | semiring parse run parser.model -",
        "semiring parse run parser.model test.ptb --keep-tags",
        "semiring parse run grammar.pcfg sentences.txt -k 5",
    )
)
def run(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved parser, or a PCFG in NLTK's notation.")],
    source: Input,
    keep_tags: Annotated[bool, typer.Option("--keep-tags", help="Use the input's tags.")] = False,
    k: Annotated[
        int | None, typer.Option("-k", metavar="K", min=1, help="Write the K best trees, with log probabilities.")
    ] = None,
    beam: Annotated[int | None, typer.Option(metavar="N", min=1, help="history: the most states to keep.")] = None,
    margin: Annotated[
        float | None, typer.Option(metavar="X", min=0, help="history: drop states this far below the best.")
    ] = None,
    format: Annotated[
        Format | None, typer.Option(case_sensitive=False, help="By default, told from the first lines.")
    ] = None,
    tags: Tags = "xpos",
    tag_column: TagsAt = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Parse tokenised text, tagged text or the words of trees, and write one tree a line."""
    parser = parsing.load(model) if is_model(model) else parsing.read_grammar(model, encoding)
    if beam is not None or margin is not None:
        if not isinstance(parser, parsing.HistoryParser):
            raise SemiringError("--beam and --margin are for the history model; a PCFG's search is exact")
        parser = parser.with_beam(beam or parser.options.beam, margin)
    model_tags = None if keep_tags else parser.tags
    file = SentenceFile(source, format, tags=tags, tag_column=tag_column, model_tags=model_tags, encoding=encoding)
    sentences = (
        parsing.Sentence(entry.words, entry.tags if keep_tags else None, place(source, entry.line))
        for entry in file
        if entry.words or file.format == "trees"
    )
    for parses in track(parser.stream(sentences, k or 1), "Parsing"):
        lines = [f"{parse.score:z.6f}\t{parse.tree}\n" for parse in parses] if k else [str(parses[0].tree)]
        sys.stdout.write("".join(lines) + "\n")


@app.command("eval", epilog=example("semiring parse eval test.ptb parsed.ptb"))
def evaluate(
    gold: Annotated[Path, typer.Argument(metavar="GOLD", help="The right trees.")],
    system: Annotated[Path, typer.Argument(metavar="SYSTEM", help="A parser's trees, or - for standard input.")],
    as_json: Json = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Score labelled brackets, as EVALB does under COLLINS.prm."""
    lines: dict[Path, int] = {}
    try:
        scores = parsing.evaluate(*(_trees(path, encoding, tagged=False, lines=lines) for path in (gold, system)))
    except parsing.MismatchError as error:
        places = "; ".join(place(path, line) for path, line in lines.items())
        raise SemiringError(f"{error} ({places})") from None
    if as_json:
        print_json(scores)
        return
    print(f"{'':30}{'All':>10}{'Up to 40 words':>17}")
    for name, title in _FIGURES.items():
        every, short = (dataclasses.asdict(part)[name] for part in (scores, scores.up_to_40_words))
        digits = 0 if name == "sentences" else 2
        print(f"{title:30}{every:10.{digits}f}{short:17.{digits}f}")
    if scores.skipped:
        logger.info("Left out %d sentences that have only punctuation", scores.skipped)


def _trees(
    source: Path, encoding: str, *, tagged: bool, lines: dict[Path, int] | None = None
) -> Iterator[parsing.Tree]:
    """A file's trees. `lines[source]` follows the line of the latest."""
    lines = {} if lines is None else lines
    for line, tree in parse_trees(read_lines(source, encoding), source, tagged=tagged):
        lines[source] = line
        yield tree
    if source not in lines:
        raise InputError(source, None, "there are no trees")
