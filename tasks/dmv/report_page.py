"""The page of a report, in Markdown."""

import re

from tasks.dmv.comparison import Comparison, Outcome
from tasks.dmv.evaluation import Evaluation, percent

PLOT, TRAIN_PARSES, TEST_PARSES = "likelihood.svg", "train-best-likelihood.conll", "test-oracle.conll"

_COLUMNS = "Run", "Start", "Iterations", "Stopped", "Seconds", "Train log-likelihood", "Test log-likelihood"


def page_of(comparison: Comparison, max_length: int) -> str:
    return f"""# Grammar induction report

Accuracy is the unlabelled attachment score without punctuation, on sentences of up to 10 words / on all.
Log-likelihoods are of the grammar alone, without annealing, smoothing terms or prior factors, on the sentences of up to
{max_length} words. They are given only for runs that generate the same word classes.

## Runs

{_runs(comparison)}

![Log-likelihood by iteration]({PLOT})

## Choosing a model

{_choices(comparison)}

`{TRAIN_PARSES}` has the best-likelihood model's parses of the training sentences, and `{TEST_PARSES}` has the test
oracle's parses of the test sentences.

## What the gold trees were used for

To compute the accuracies and the baselines, and to choose the oracles. No run read them, and the best-likelihood model
was chosen without them. An oracle's accuracy is a bound on choosing among these runs, not an unsupervised result.
The built-in priors are written rules, not estimates from trees, but their rows and round scores were chosen by accuracy
on the development trees of UD English EWT and the training trees of UD Vietnamese VTB and Telugu MTG.
"""


def _runs(comparison: Comparison) -> str:
    rows = [[*_COLUMNS, "Train", "Test"]]
    for outcome in comparison.outcomes:
        history = outcome.model.history
        run = _escaped(outcome.name), outcome.start, str(len(history.objectives)), history.reason
        likelihoods = (
            f"{value:,.1f}" if outcome in comparison.peers else "other classes"
            for value in (outcome.train_log_likelihood, outcome.test_log_likelihood)
        )
        rows.append([*run, f"{outcome.seconds:.2f}", *likelihoods, *_accuracies(outcome)])
    for side in ("right", "left"):
        baseline = _accuracies(comparison.outcomes[0], f"{side}_neighbour")
        rows.append([f"*{side} neighbour*", *[""] * (len(_COLUMNS) - 1), *baseline])
    return _table(rows)


def _choices(comparison: Comparison) -> str:
    chosen = {"Best likelihood on train (no gold trees)": comparison.likeliest}
    if comparison.outcomes[0].train:
        chosen["**Oracle:** best accuracy on train"] = comparison.train_oracle
    chosen["**Oracle:** best accuracy on test"] = comparison.test_oracle
    rows = [[how, _escaped(outcome.name), *_accuracies(outcome)] for how, outcome in chosen.items()]
    return _table([["Chosen by", "Run", "Train", "Test"], *rows])


def _accuracies(outcome: Outcome, parser: str = "system") -> list[str]:
    """On train and on test, of the run or of a baseline."""

    def cell(scores: Evaluation) -> str:
        return " / ".join(percent(getattr(row, parser)) for row in (scores.short_no_punctuation, scores.no_punctuation))

    return [cell(scores) if scores else "-" for scores in (outcome.train, outcome.test)]


def _table(rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]))


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))
