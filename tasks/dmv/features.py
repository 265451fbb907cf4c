"""The log-linear M-step (Berg-Kirkpatrick et al. 2010): each distribution is a softmax over shared features."""

import numpy as np

from semiring import loglinear
from semiring.runs import starts_of
from tasks.dmv.classes import Classes
from tasks.dmv.grammar import LEAST_PROBABILITY, Grammar, Tables
from tasks.dmv.tagsets import family

_STEPS = 25  # each M-step starts from the last one's weights, so it need not converge


class Features:
    """A feature joins views of an event's parts. A state is seen as itself, as its tag, or as its family of tags."""

    def __init__(self, classes: Classes, grammar: Grammar, l2: float) -> None:
        owner = grammar.owner
        tag = classes.tag_numbers[owner]
        kin = np.unique([family(classes.members[number].tag) for number in owner], return_inverse=True)[1]
        states = len(owner)
        head, slot, dependent = np.indices(grammar.probabilities.attach.shape).reshape(3, -1)
        side = slot % 2
        attach = [
            (head, slot, dependent),
            (tag[head], side, tag[dependent]),
            (tag[head], tag[dependent]),
            (kin[head], side, tag[dependent]),
            (tag[head], side, kin[dependent]),
            (kin[head], side, kin[dependent]),
            (side, tag[dependent]),
            (dependent,),
        ]
        head, side, valence, choice = np.indices((states, 2, 2, 2)).reshape(4, -1)
        decide = [
            (head, side, valence, choice),
            (tag[head], side, valence, choice),
            (kin[head], side, valence, choice),
            (tag[head], side, choice),
            (tag[head], valence, choice),
            (valence, choice),
        ]
        root = [(np.arange(states),), (tag,), (kin,)]

        size, tables = 0, []
        for templates in (root, attach, decide):
            columns = []
            for parts in templates:
                shape = [int(part.max()) + 1 for part in parts]
                columns.append(size + np.ravel_multi_index(parts, shape))
                size += int(np.prod(shape))
            tables.append(loglinear.Rows.fixed(np.stack(columns, 1)))
        self._rows = tables
        self._layout = loglinear.Layout(size)
        self._options = loglinear.Options(l2=l2, iterations=_STEPS)

    def fit(self, grammar: Grammar, counts: Tables, smoothing: float) -> Grammar:
        batches = [
            loglinear.Choices(
                rows, starts_of(np.full(table.size // table.shape[-1], table.shape[-1])), table.ravel() + smoothing
            )
            for rows, table in zip(self._rows, counts, strict=True)
        ]
        weights = loglinear.train(batches, self._layout, self._options, start=grammar.feature_weights).weights
        scores = (
            self._layout.scores(weights, rows).reshape(x.shape) for rows, x in zip(self._rows, counts, strict=True)
        )
        tables = Tables(*scores).map(lambda table: np.maximum(np.exp(loglinear.log_softmax(table)), LEAST_PROBABILITY))
        return Grammar(tables, grammar.owner, counts.uses, weights)

    def penalty(self, grammar: Grammar) -> float:
        return (
            0.0 if grammar.feature_weights is None else self._options.l2 / 2 * np.square(grammar.feature_weights).sum()
        )
