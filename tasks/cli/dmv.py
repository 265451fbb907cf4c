"""`semiring dmv`."""

import logging
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from semiring import SemiringError
from semiring.progress import Progress
from tasks import dmv
from tasks.cli.options import (
    Encoding,
    Input,
    Json,
    Model,
    Output,
    Restart,
    Scheduler,
    Seed,
    TagsAt,
    Tolerance,
    application,
    example,
    print_json,
)
from tasks.cli.training import training_run
from tasks.dmv import conll
from tasks.dmv.prior import Prior, built_in_path, read_prior
from tasks.dmv.text import in_batches
from tasks.files.clusters import cluster_lines, read_clusters
from tasks.files.conll import Sentence, TagColumn, read_conll
from tasks.files.sentences import SentenceFile
from tasks.files.text import check_output, place, read_text

app = application(
    "Induce a dependency grammar from tagged text, and parse with it.",
    "semiring dmv train train.conllu -o dmv.model",
    "semiring dmv parse dmv.model test.conllu > parsed.conllu",
    "semiring dmv eval test.conllu parsed.conllu",
)
logger = logging.getLogger(__name__)

Train = Annotated[Path, typer.Argument(metavar="TRAIN", help="A CoNLL-X or CoNLL-U file, or - for standard input.")]
Tags = Annotated[
    TagColumn | None,
    typer.Option(
        "--tags",
        case_sensitive=False,
        help="CoNLL column 4 (upos) or 5 (xpos). Default: the model's, or the first filled.",
    ),
]
Plain = Annotated[
    bool, typer.Option("--text", help="Read untagged text: a sentence a line, with spaces between tokens.")
]
PriorName = Annotated[str, typer.Option(metavar="NAME", help="auto, none, universal, penn, generic, or a file.")]
MaxLength = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="Train on sentences of at most N words, not counting punctuation."),
]
Picture = Annotated[Path, typer.Option("--output", "-o", metavar="PICTURE", help="An .svg, .png or .pdf file.")]


@app.command(
    epilog=example(
        "semiring dmv train train.conllu -o dmv.model",
        "semiring dmv train train.conllu -o textbook.model --prior none --init harmonic --max-length 10",
    )
)
def train(
    source: Annotated[Path, typer.Argument(metavar="TRAIN", help="CoNLL or other tagged text; - for standard input.")],
    output: Output,
    tags: Tags = None,
    tag_column: TagsAt = None,
    text: Plain = False,
    prior: PriorName = "auto",
    init: Annotated[
        str | None, typer.Option(metavar="NAME", help="The start: uniform, harmonic, ad-hoc, model1 or random.")
    ] = None,
    max_length: MaxLength = None,
    iterations: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="The most iterations: 20 with a prior, 100 without.")
    ] = None,
    tolerance: Tolerance = dmv.Options.tolerance,
    restarts: Annotated[
        int, typer.Option(metavar="N", min=1, help="Keep the likeliest of N runs, all but one from random starts.")
    ] = 1,
    seed: Seed = 0,
    smoothing: Annotated[float | None, typer.Option(metavar="X", min=0, help="Add X to every count.")] = None,
    viterbi: Annotated[bool, typer.Option("--viterbi", help="Count only each sentence's best tree.")] = False,
    temperature: Annotated[float, typer.Option(metavar="T", min=1, help="Anneal from this temperature to 1.")] = 1.0,
    locality: Annotated[float, typer.Option(metavar="X", min=0, help="Anneal a cost on arc length from X to 0.")] = 0.0,
    annealing_steps: Annotated[
        int, typer.Option(metavar="N", min=1, help="The steps of annealing.")
    ] = dmv.Options.annealing_steps,
    baby_steps: Annotated[bool, typer.Option("--baby-steps", help="Let in longer sentences step by step.")] = False,
    stage_iterations: Annotated[
        int, typer.Option(metavar="N", min=1, help="The most iterations a step.")
    ] = dmv.Options.stage_iterations,
    features: Annotated[bool, typer.Option("--features", help="Use the log-linear M-step.")] = False,
    l2: Annotated[float, typer.Option(metavar="X", min=0, help="The penalty on feature weights.")] = dmv.Options.l2,
    clusters: Annotated[
        str | None, typer.Option(metavar="N|FILE", help="Use Brown clusters for tags: induce N, or read a paths file.")
    ] = None,
    extended_valence: Annotated[
        bool | None, typer.Option(help="Draw first and later dependents apart. Default: if there is a prior.")
    ] = None,
    splits: Annotated[int, typer.Option(metavar="N", min=0, help="Rounds of splitting and merging subclasses.")] = 0,
    encoding: Encoding = "utf-8",
    scheduler: Scheduler = None,
    restart: Restart = False,
) -> None:
    """Induce a grammar. Columns 7 to 10 are never read."""
    tables = [name for name in (prior, clusters) if name and Path(name).is_file()]
    with training_run(output, source, *tables, scheduler=scheduler, restart=restart) as run:
        given = _read(source, encoding, text, tag_column, tags)
        column, sentences = conll.choose_column(given, tags, untagged=clusters is not None)
        model = dmv.train(
            conll.tokens(sentences, column),
            prior=_prior(prior, encoding),
            init=init and init.lower(),
            max_length=max_length,
            iterations=iterations,
            tolerance=tolerance,
            restarts=restarts,
            seed=seed,
            smoothing=smoothing,
            viterbi=viterbi,
            temperature=temperature,
            locality=locality,
            annealing_steps=annealing_steps,
            baby_steps=baby_steps,
            stage_iterations=stage_iterations,
            features=features,
            l2=l2,
            clusters=None if clusters is None else _clusters(clusters, encoding),
            extended_valence=extended_valence,
            splits=splits,
            client=run.client,
            checkpoint=run.checkpoint,
        )
        replace(model, column=column).save(output)
    logger.info("%s", model.history)


@app.command(epilog=example("semiring dmv estimate train.conllu -o supervised.model"))
def estimate(
    source: Train,
    output: Output,
    tags: Tags = None,
    prior: PriorName = "auto",
    max_length: MaxLength = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Estimate a grammar from gold trees, as an upper bound on induction."""
    with training_run(output, source, prior if Path(prior).is_file() else None):
        column, sentences = conll.choose_column(read_conll(source, encoding), tags)
        heads: list[list[int]] = []

        def noting_heads() -> Iterator[Sentence]:
            for sentence in sentences:
                heads.append(sentence.heads())
                yield sentence

        model = dmv.estimate(
            conll.tokens(noting_heads(), column), heads, prior=_prior(prior, encoding), max_length=max_length
        )
        replace(model, column=column).save(output)


@app.command(
    epilog=example(
        "semiring dmv parse dmv.model test.conllu > parsed.conllu",
        "semiring dmv parse dmv.model test.conllu -k 5 --confidence",
        "semiring tag run tag.model text.txt | semiring dmv parse dmv.model -",
    )
)
def parse(
    model: Model,
    source: Input,
    decoder: Annotated[
        Literal["viterbi", "minimum-risk"],
        typer.Option(case_sensitive=False, help="The likeliest tree, or the most expected correct heads."),
    ] = "viterbi",
    k: Annotated[int | None, typer.Option("-k", metavar="K", min=1, help="Write each sentence's K best trees.")] = None,
    confidence: Annotated[bool, typer.Option("--confidence", help="Add each head's probability to column 10.")] = False,
    tags: Tags = None,
    tag_column: TagsAt = None,
    text: Plain = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Copy the input, with the model's heads in column 7. Other tagged text, such as word/TAG, comes out as CoNLL-U."""
    if k and decoder != "viterbi":
        raise SemiringError("-k ranks trees by probability, so it cannot go with --decoder minimum-risk")
    loaded = dmv.load(model)
    untagged = loaded.classes.clusters is not None
    if text and not untagged:
        raise SemiringError(f"{model} needs tags, and --text has none; tag the text, or train with --clusters")
    tags = tags or loaded.column
    column, sentences = conll.choose_column(_read(source, encoding, text, tag_column, tags), tags, untagged=untagged)
    loaded = replace(loaded, column=column)
    with Progress("Parsing") as bar:
        for batch in in_batches(sentences, k or 1):
            sys.stdout.write("".join(conll.parsed(loaded, batch, decoder, k, confidence)))
            sys.stdout.flush()
            bar.advance(len(batch))


@app.command("eval", epilog=example("semiring dmv eval test.conllu parsed.conllu"))
def evaluate(
    gold: Annotated[Path, typer.Argument(metavar="GOLD", help="The gold trees.")],
    system: Annotated[
        Path, typer.Argument(metavar="SYSTEM", help="The same sentences, parsed; or - for standard input.")
    ],
    as_json: Json = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Score heads, beside the baselines that attach each word to a neighbour."""
    result = conll.evaluate_files(gold, system, encoding)
    if as_json:
        print_json(result)
    else:
        print(result)


@app.command(epilog=example("semiring dmv report train.conllu test.conllu -o report"))
def report(
    source: Train,
    test: Annotated[Path, typer.Argument(metavar="TEST", help="Held-out sentences with gold trees.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write the report.")],
    runs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="TOML, with a table of training options for each run.")
    ] = None,
    max_length: Annotated[int, typer.Option(metavar="N", min=1, help="Train on sentences of at most N words.")] = 15,
    tags: Tags = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Train a set of configurations, by default one for each method, and compare them."""
    from tasks.dmv.comparison import METHODS, read_configurations
    from tasks.dmv.report import PAGE, write_report

    configurations = METHODS if runs is None else read_configurations(runs, encoding)
    column, sentences = conll.choose_column(read_conll(source, encoding), tags)
    held_out = list(read_conll(test, encoding))
    write_report(
        list(sentences), held_out, output, configurations, column=column, max_length=max_length, encoding=encoding
    )
    print(output / PAGE)


@app.command(epilog=example("semiring dmv show dmv.model", "semiring dmv show dmv.model -o grammar.svg"))
def show(
    model: Model,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="PICTURE", help="Draw it: .svg, .png or .pdf.")
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many dependents to list for each head.")] = 4,
) -> None:
    """Print or draw the learned grammar."""
    if output is None:
        print(dmv.describe(dmv.load(model), top))
    else:
        check_output(output, model)
        dmv.draw_grammar(dmv.load(model), output)


@app.command(epilog=example("semiring dmv draw parsed.conllu --sentence 3 -o tree.svg"))
def draw(
    source: Input,
    output: Picture,
    sentence: Annotated[int, typer.Option(metavar="N", min=1, help="Which sentence, counting from 1.")] = 1,
    tags: Tags = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Draw one tree of a CoNLL file, with its confidences if it has them."""
    check_output(output, source)
    column, sentences = conll.choose_column(read_conll(source, encoding), tags)
    chosen = next(islice(sentences, sentence - 1, None), None)
    if chosen is None:
        raise SemiringError(f"{place(source)} has no sentence {sentence}")
    dmv.draw_parse(conll.tokens_of(chosen, column), chosen.heads(), output, conll.confidences_of(chosen))


@app.command(epilog=example("semiring dmv cluster train.conllu -k 100 > paths"))
def cluster(
    source: Input,
    size: Annotated[int, typer.Option("-k", metavar="K", min=2, help="The number of clusters.")] = 100,
    tag_column: TagsAt = None,
    text: Plain = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Write Brown clusters of the lower-cased words, as a paths file."""
    counts: Counter[str] = Counter()

    def counted() -> Iterator[list[str]]:
        for sentence in _read(source, encoding, text, tag_column):
            counts.update(words := [word.lower() for word in sentence.words])
            yield words

    sys.stdout.writelines(cluster_lines(dmv.brown_clusters(counted(), size), counts))


@app.command("prior", epilog=example("semiring dmv prior universal > mine.txt"))
def print_prior(name: Annotated[Literal["universal", "penn", "generic"], typer.Argument(case_sensitive=False)]) -> None:
    """Print a built-in prior, to edit and give to `train --prior`."""
    sys.stdout.write(read_text(built_in_path(name)))


def demo() -> None:
    sentences = list(read_conll(Path(__file__).parents[1] / "samples" / "dependencies.conllu"))
    tokens, gold = list(conll.tokens(sentences, "upos")), [sentence.heads() for sentence in sentences]
    model = dmv.train(tokens)
    heads = model.parse(tokens)
    print(f"Induced from {len(tokens)} tagged sentences, without their trees ({model.history}).")
    words = ["(root)", *sentences[0].words]
    for (word, tag), head in zip(tokens[0], heads[0], strict=True):
        print(f"  {word:10}{tag:7}<- {words[head]}")
    score = dmv.evaluate(tokens, gold, heads).no_punctuation
    print(f"Heads that match the sample's: {score.system:.0f}%; by taking the next word, {score.right_neighbour:.0f}%.")


def _prior(name: str, encoding: str) -> Prior | str:
    return name if name.lower() == "auto" else read_prior(name, encoding)


def _clusters(size_or_file: str, encoding: str) -> int | dict[str, str]:
    return int(size_or_file) if size_or_file.isdecimal() else read_clusters(size_or_file, encoding)


def _read(
    source: Path, encoding: str, text: bool, tag_column: int | None, tags: TagColumn | None = None
) -> Iterable[Sentence]:
    if text:
        return conll.read_untagged(source, encoding)
    return SentenceFile(source, tag_column=tag_column, encoding=encoding).as_conll(tags)
