"""A comparison of configurations, written as one folder."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from semiring import SemiringError, drawing
from tasks.dmv.comparison import METHODS, Comparison, Corpus, Outcome, measure
from tasks.dmv.conll import tokens
from tasks.dmv.options import Options
from tasks.dmv.report_page import PLOT, TEST_PARSES, TRAIN_PARSES, page_of
from tasks.files.conll import HEAD, Sentence, TagColumn
from tasks.files.text import FilePath, check_output, write_text

PAGE = "report.md"

_PANELS_A_ROW = 4

logger = logging.getLogger(__name__)


def write_report(
    train: Sequence[Sentence],
    test: Sequence[Sentence],
    folder: FilePath,
    configurations: Mapping[str, Mapping[str, Any]] = METHODS,
    *,
    column: TagColumn = "upos",
    max_length: int = 15,
    encoding: str = "utf-8",
) -> list[Outcome]:
    """Train each configuration (keywords of `train`) on CoNLL sentences. Only `test` needs gold heads."""
    if not (train and test and configurations):
        raise SemiringError("a report needs sentences to train on, sentences to test on, and a configuration")
    options = {name: Options(**keywords) for name, keywords in configurations.items()}
    train_corpus = _corpus(train, column, gold=any(row[HEAD:] and row[HEAD] != "_" for row in train[0].rows))
    test_corpus = _corpus(test, column, gold=True)
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    inputs = [source for source in (train[0].source, test[0].source) if source]
    for name in (PAGE, PLOT, TRAIN_PARSES, TEST_PARSES):
        check_output(folder / name, *inputs)

    outcomes = []
    for name, settings in options.items():
        outcomes.append(measure(name, settings, train_corpus, test_corpus, max_length))
        logger.info("%s: %s", name, outcomes[-1].model.history)

    comparison = Comparison(outcomes)
    _write_parses(comparison.likeliest, train, train_corpus, folder / TRAIN_PARSES, encoding)
    _write_parses(comparison.test_oracle, test, test_corpus, folder / TEST_PARSES, encoding)
    _plot(comparison, folder / PLOT)
    with write_text(folder / PAGE) as file:
        file.write(page_of(comparison, max_length))
    return outcomes


def _corpus(sentences: Sequence[Sentence], column: TagColumn, gold: bool) -> Corpus:
    return Corpus(list(tokens(sentences, column)), [sentence.heads() for sentence in sentences] if gold else None)


def _write_parses(outcome: Outcome, sentences: Sequence[Sentence], corpus: Corpus, path: Path, encoding: str) -> None:
    with write_text(path, encoding) as file:
        for sentence, heads in zip(sentences, outcome.model.parse(corpus.sentences), strict=True):
            file.write(sentence.format({HEAD: heads}))


def _plot(comparison: Comparison, path: Path) -> None:
    """A panel for each run, with its likelihood by iteration."""
    outcomes, peers, best = comparison.outcomes, comparison.peers, comparison.likeliest
    columns = min(_PANELS_A_ROW, len(outcomes))
    rows = -(-len(outcomes) // columns)
    picture = drawing.picture(max(3 * columns, 8), 2.1 * rows + 0.7)
    shared = None
    for place, outcome in enumerate(outcomes, 1):
        axes = picture.figure.add_subplot(rows, columns, place, sharey=shared if outcome in peers else None)
        if outcome in peers:
            shared = axes
            axes.axhline(best.train_log_likelihood, color="grey", linestyle=":", linewidth=1)
        for curve in outcome.curves:
            axes.plot(curve, "C0" if outcome in peers else "C1", marker="o", markersize=3, markevery=[0])
        axes.locator_params("x", integer=True, min_n_ticks=1)
        axes.tick_params(labelsize=8)
        title = f"{outcome.name}\nstart: {outcome.start}; {outcome.model.history.reason}"
        axes.set_title(title, size=8, parse_math=False)
    rules = "; or ".join(dict.fromkeys(outcome.model.history.rule for outcome in outcomes))
    key = "Dotted: the best likelihood. Orange: other classes, on their own scale."
    picture.figure.suptitle(f"Convergence rule: {rules}.\n{key}", size=10)
    picture.figure.supxlabel("iteration", size=10)
    picture.figure.supylabel("training log-likelihood", size=10)
    picture.save(path)
