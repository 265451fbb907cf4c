"""`semiring tag`."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from semiring.progress import Progress, track
from tasks import tagging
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
    application,
    example,
    print_json,
)
from tasks.cli.training import training_run
from tasks.files.sentences import Entry, Format
from tasks.files.text import check_output
from tasks.tagging.options import MethodName, ModelName, Options, UnknownName
from tasks.tagging.report import summary
from tasks.tagging.tagger import BEAM, Decoder, chunks

logger = logging.getLogger(__name__)

app = application(
    "Train, run and score part-of-speech taggers. Files may be CoNLL-U, CoNLL-X, word-and-tag columns, word/TAG lines "
    "or Penn trees; `run` also takes tokenised text.",
    "semiring tag train train.conllu -o tagger.model",
    "semiring tag run tagger.model sentences.txt",
    "semiring tag eval tagger.model test.conllu",
)

FileFormat = Annotated[
    Format | None, typer.Option("--format", case_sensitive=False, help="By default, told from the first lines.")
]
Column = Annotated[
    Literal["upos", "xpos"] | None,
    typer.Option("--tags", case_sensitive=False, help="CoNLL column 4 or 5; by default upos, or the model's own."),
]
DecoderName = Annotated[Decoder, typer.Option("--decoder", case_sensitive=False, help="How to choose the tags.")]
Beam = Annotated[int, typer.Option("--beam", metavar="N", min=1, help="The width of the beam decoder.")]


@app.command(
    epilog=example(
        "semiring tag train train.conllu -o tagger.model --tags xpos",
        "semiring tag train train.txt -o hmm.model --model hmm --dev dev.txt",
    )
)
def train(
    source: Annotated[Path, typer.Argument(metavar="TRAIN", help="Tagged sentences, or - for standard input.")],
    output: Output,
    model: Annotated[ModelName, typer.Option(case_sensitive=False, help="The kind of tagger.")] = Options.model,
    tags: Column = None,
    dev: Annotated[Path | None, typer.Option(metavar="FILE", help="Tune the smoothing or penalty on this.")] = None,
    order: Annotated[int, typer.Option(min=2, max=3, help="hmm, memm: bigrams or trigrams.")] = Options.order,
    unknown: Annotated[UnknownName, typer.Option(help="hmm: the model of unknown words.")] = Options.unknown,
    lexicalised: Annotated[
        int, typer.Option(metavar="N", help="hmm: this many common words get states of their own.")
    ] = Options.lexicalised,
    smoothing: Annotated[
        float, typer.Option(metavar="X", help="hmm: the weight of shorter contexts.")
    ] = Options.smoothing,
    seen_trigrams: Annotated[
        bool, typer.Option("--seen-trigrams", help="baseline: keep to the tag trigrams of training.")
    ] = False,
    method: Annotated[MethodName, typer.Option(help="memm, crf: the optimiser.")] = Options.method,
    l1: Annotated[float, typer.Option(metavar="X", help="memm, crf, perceptron: the L1 penalty.")] = Options.l1,
    l2: Annotated[float, typer.Option(metavar="X", help="memm, crf, perceptron: the L2 penalty.")] = Options.l2,
    iterations: Annotated[int | None, typer.Option(metavar="N", help="memm, crf, perceptron: the passes.")] = None,
    seed: Seed = 0,
    format: FileFormat = None,
    tag_column: TagsAt = None,
    encoding: Encoding = "utf-8",
    scheduler: Scheduler = None,
    restart: Restart = False,
) -> None:
    """Train a tagger."""

    def opened(path: Path) -> tagging.SentenceFile:
        return tagging.SentenceFile(path, format, tags=tags or "upos", tag_column=tag_column, encoding=encoding)

    with training_run(output, source, dev, scheduler=scheduler, restart=restart) as run:
        file = opened(source)
        tagger = tagging.train(
            track(file.tagged(), "Reading"),
            model,
            dev=None if dev is None else opened(dev).tagged(),
            client=run.client,
            checkpoint=run.checkpoint,
            column=tags or ("upos" if file.format == "conll" else None),
            order=order,
            unknown=unknown,
            lexicalised=lexicalised,
            smoothing=smoothing,
            seen_trigrams=seen_trigrams,
            method=method,
            l1=l1,
            l2=l2,
            iterations=iterations,
            seed=seed,
        )
        tagger.save(output)
    logger.info("Saved %s: %s, %d tags, %d distinct words", output, model, len(tagger.tags), len(tagger.vocabulary))


@app.command(
    epilog=example("semiring tag run tagger.model test.conllu", "echo 'Dogs bark .' | semiring tag run tagger.model -")
)
def run(
    model: Model,
    source: Input,
    decoder: DecoderName = "viterbi",
    beam: Beam = BEAM,
    nbest: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Write JSON lines with the N best taggings.")
    ] = None,
    marginals: Annotated[bool, typer.Option("--marginals", help="Write JSON lines with tags' probabilities.")] = False,
    tags: Column = None,
    format: FileFormat = None,
    tag_column: TagsAt = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Tag a file, and write it in its own format. Tokenised text comes out as word/TAG."""
    tagger = tagging.load(model)
    file = tagging.SentenceFile(
        source, format, tags=tags or tagger.column, tag_column=tag_column, model_tags=tagger.tags, encoding=encoding
    )

    def written(entries: list[Entry]) -> tuple[int, str]:
        sentences = [entry.words for entry in entries]
        found = tagger.tag(sentences, decoder, beam=beam)
        if nbest or marginals:
            return len(entries), _json_lines(tagger, sentences, found, nbest, marginals)
        return len(entries), "".join([entry.write(new) for entry, new in zip(entries, found, strict=True)])

    with Progress("Tagging") as bar:
        for count, text in tagger.map(written, chunks(file, tagger.tokens_a_chunk)):
            sys.stdout.write(text)
            bar.advance(count)


def _json_lines(
    tagger: tagging.Tagger, sentences: list[list[str]], found: list[list[str]], nbest: int | None, marginals: bool
) -> str:
    records: list[dict[str, object]] = [{"words": w, "tags": t} for w, t in zip(sentences, found, strict=True)]
    for record, taggings in zip(records, tagger.nbest(sentences, nbest) if nbest else [], strict=False):
        record["nbest"] = list(map(vars, taggings))
    for record, table in zip(records, tagger.marginals(sentences) if marginals else [], strict=False):
        rows = table.round(6).tolist()
        record["marginals"] = [{tag: p for tag, p in zip(tagger.tags, row, strict=True) if p} for row in rows]
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records if record["words"])


@app.command(
    "eval",
    epilog=example(
        "semiring tag eval tagger.model test.conllu other-domain.ptb",
        "semiring tag eval tagger.model dev.conllu --decoder greedy --report errors.html",
    ),
)
def evaluate(
    model: Model,
    gold: Annotated[list[Path], typer.Argument(metavar="GOLD...", help="Tagged files, to stand side by side.")],
    decoder: DecoderName = "viterbi",
    beam: Beam = BEAM,
    report: Annotated[
        Path | None, typer.Option(metavar="HTML", help="Also write a page of confusions, errors and the ablation.")
    ] = None,
    as_json: Json = False,
    tags: Column = None,
    format: FileFormat = None,
    tag_column: TagsAt = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Score a tagger on all, known and unknown words, and count the decoder's sub-optimalities."""
    if report is not None:
        check_output(report, model, *gold)
    tagger = tagging.load(model)
    corpora = {}
    for path in gold:
        file = tagging.SentenceFile(path, format, tags=tags or tagger.column, tag_column=tag_column, encoding=encoding)
        corpora[str(path)] = track(file.tagged(), "Scoring")
    if report is None:
        results = {name: tagging.evaluate(tagger, corpus, decoder, beam=beam) for name, corpus in corpora.items()}
    else:
        results = tagging.write_report(report, tagger, corpora, decoder, beam=beam)
    for name, result in results.items():
        if 2 * result.ruled_out_words > result.words:
            logger.warning("%s: the model rules out most gold tags; is this its tag set? See --tags.", name)
    if as_json:
        print_json(results)
        return
    rows = summary(results)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for title, *cells in rows:
        print(title.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="   ")


def demo() -> None:
    sentences = tagging.read(Path(tagging.__file__).parent.parent / "samples" / "tagged.txt")
    training, held_out = [s for i, s in enumerate(sentences) if i % 6], sentences[::6]
    tagger = tagging.train(training, "hmm", unknown="suffixes")
    result = tagging.evaluate(tagger, held_out)
    print(f"A trigram HMM, trained on {len(training)} sentences, tags {len(held_out)} others:")
    print(f"  {result.accuracy:.1f}% of all words, and {result.unknown_accuracy:.1f}% of those that it never saw")
    examples = [
        text.split() for text in ("They watch the old boats .", "The watch stopped .", "A badger grumbled softly .")
    ]
    for words, tags in zip(examples, tagger.tag(examples), strict=True):
        print("  " + " ".join(map("/".join, zip(words, tags, strict=True))))
