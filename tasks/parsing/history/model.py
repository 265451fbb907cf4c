"""The trained history-based parser."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

import semiring
from semiring import SemiringError, loglinear
from semiring.loglinear import Array, KeyIndex, Layout, NameIndex, Rows, normalise
from semiring.training import History
from tasks.files.model_file import SavedModel, check_types, save_model
from tasks.files.text import FilePath
from tasks.files.trees import ROOT, Tree, unescape
from tasks.parsing.history.features import Plan, action_scores, plan_of, word_rows
from tasks.parsing.history.forest import ITEM, SENTENCE, first_states, follow, legal_actions
from tasks.parsing.history.inventory import Inventory
from tasks.parsing.history.search import ACTION, EDGE_STAGE, HEAD, TAIL, Adjuster, Explored, explore
from tasks.parsing.history.transitions import STAGES, Action, State, from_actions, to_actions
from tasks.parsing.history.user_features import FeatureFunction, describe
from tasks.parsing.parser import TASK, Parse, Parser, Sentence, best_parses
from tasks.tagging.lexicon import Lexicon
from tasks.tagging.spelling import spell


@dataclass(frozen=True, kw_only=True)
class HistoryOptions:
    attachment: bool = True  # the four-word features for prepositional phrases
    method: Literal["adagrad", "lbfgs"] = "adagrad"
    iterations: int | None = None  # for adagrad, 6 passes, or up to 30 over a small treebank
    seed: int = 0
    beam: int = 8
    margin: float = 4.0  # a state whose score is this far below the best is dropped

    def __post_init__(self) -> None:
        check_types(self)
        if self.beam < 1 or not self.margin >= 0:
            raise SemiringError("the beam must be 1 or more, and the margin 0 or more")
        self.trainer(1)

    def trainer(self, words: int) -> loglinear.Options:
        if self.method == "adagrad":
            passes = min(max(6, 60_000 // words), 30) if self.iterations is None else self.iterations
            return loglinear.Options(method="adagrad", iterations=passes, rate=0.1, dropout=0.3, seed=self.seed)
        return loglinear.Options(method=self.method, iterations=self.iterations, l2=0.5, tolerance=1e-4)


@dataclass(frozen=True, eq=False, repr=False)
class HistoryParser(Parser):
    """Ratnaparkhi's parser. A tree's score is the sum of its actions' log probabilities, less those of given tags."""

    inventory: Inventory
    templates: tuple[tuple[str, ...], ...]
    lexicon: Lexicon
    index: KeyIndex
    layout: Layout  # the templates' features, then the user's
    weights: Array
    options: HistoryOptions
    history: History
    names: NameIndex
    features: FeatureFunction | None

    def __repr__(self) -> str:
        return f"<HistoryParser: {len(self.inventory.tags)} tags, {len(self.weights):,} weights>"

    @property
    def tags(self) -> list[str]:
        return list(self.inventory.tags)

    def with_beam(self, beam: int, margin: float | None = None) -> HistoryParser:
        """The same model, searched more or less widely."""
        options = dataclasses.replace(self.options, beam=beam, margin=self.options.margin if margin is None else margin)
        return dataclasses.replace(self, options=options)

    def next_actions(self, state: State) -> dict[Action, float]:
        """The probability of each legal action, likeliest first. A finished state has none."""
        if not state.words or state.is_final:
            return {}
        log_probabilities = self._along(state.words, state.actions, state)[0]
        actions = self.inventory.actions[STAGES.index(state.stage)]
        order = np.argsort(-log_probabilities[-1], kind="stable")[: np.isfinite(log_probabilities[-1]).sum()]
        return {actions[action]: float(np.exp(log_probabilities[-1, action])) for action in order}

    def score(self, tree: Tree, *, keep_tags: bool = False) -> float:
        """The score that the parser gives this tree, whether or not its search would find it."""
        words, actions = tree.words(), to_actions(tree)
        try:
            log_probabilities, numbers = self._along(words, actions)
        except UnknownActionError:
            return -np.inf
        taken = log_probabilities[np.arange(len(actions)), numbers][len(words) * keep_tags :]
        return float(taken.sum(dtype=np.float64))

    def _along(self, words: Sequence[str], actions: Sequence[Action], last: State | None = None) -> tuple[Array, Array]:
        """The log probabilities of the choices before each action, and at `last`; and the actions' numbers."""
        states, numbers = [State(words)], []
        for action in actions:
            numbers.append(self.inventory.numbers[STAGES.index(states[-1].stage)].get(action, -1))
            if numbers[-1] < 0:
                raise UnknownActionError(f"this model has no action {action} in its {states[-1].stage} pass")
            states.append(states[-1].apply(action))
        steps = np.array(numbers if last is None else [*numbers, 0], np.int32)
        tables = self.inventory.tables
        rows, firsts = self._first_states([Sentence(words)])
        rows, path = follow(rows, firsts, steps, np.array([len(steps)], np.int32), tables)
        log_probabilities, _ = action_scores(
            rows, path, legal_actions(rows, path, tables), self._plan, self._model, False
        )
        return self._with_user_features(log_probabilities, states), steps

    @cached_property
    def _model(self) -> tuple[Any, ...]:
        return loglinear.keyed_model(self.index, self.layout, self.weights)

    @cached_property
    def _plan(self) -> Plan:
        return plan_of(self.templates)

    def _first_states(self, batch: Sequence[Sentence]) -> tuple[Array, Array]:
        words = self.lexicon.describe(spell([unescape(word) for sentence in batch for word in sentence.words]))
        lengths = np.array([len(sentence.words) for sentence in batch], np.int32)
        labels, unknown = self.inventory.tag_labels, self.inventory.unknown_tag_label
        tags = [labels.get(tag, unknown) for sentence in batch for tag in sentence.tags or ()]
        return first_states(word_rows(words), lengths, np.array(tags) if tags else None, self.inventory.tables)

    def _with_user_features(self, log_probabilities: Array, states: Sequence[State]) -> Array:
        if self.features is None:
            return log_probabilities
        legal = log_probabilities > -np.inf
        extra = describe(self.features, self.names, states, legal, self.inventory, first_column=len(self.index))
        log_probabilities.reshape(-1)[extra.cells] += self.layout.scores(self.weights, extra.rows)[:, 0]
        return normalise(log_probabilities)

    def _adjuster(self, batch: Sequence[Sentence]) -> Adjuster:
        firsts = [State(sentence.words).apply(*_tag_actions(sentence)) for sentence in batch]
        reached: dict[int, State] = {}

        def adjust(states: Array, log_probabilities: Array, edges: Array) -> Array:
            public = []
            for sentence, item in states[:, [SENTENCE, ITEM]].tolist():
                if item >= 0:
                    _, tail, stage, action = edges[item - len(batch)].tolist()
                    reached[item] = reached.get(tail, firsts[sentence]).apply(self.inventory.actions[stage][action])
                public.append(reached.get(item, firsts[sentence]))
            return self._with_user_features(log_probabilities, public)

        return adjust

    def _explore(self, batch: Sequence[Sentence], k: int) -> Explored:
        return explore(
            *self._first_states(batch),
            self.inventory.tables,
            self._plan,
            self._model,
            None if self.features is None else self._adjuster(batch),
            width=max(k, self.options.beam),
            margin=float(self.options.margin) if k == 1 else np.inf,
        )

    def _parses(self, batch: Sequence[Sentence], k: int) -> list[list[Parse]]:
        worded = [sentence for sentence in batch if len(sentence.words)]
        found = iter(self._read_trees(worded, k) if worded else ())
        return [next(found) if len(sentence.words) else [Parse(Tree(ROOT), 0.0)] for sentence in batch]

    def _read_trees(self, batch: Sequence[Sentence], k: int) -> list[list[Parse]]:
        explored = self._explore(batch, k)
        edges = explored.edges
        graph = semiring.Hypergraph.from_arrays(
            edges[:, HEAD], edges[:, TAIL], explored.log_weights, np.arange(len(batch))
        )

        def tree(sentence: Sentence, path: list[int]) -> Tree:
            steps = zip(edges[path, EDGE_STAGE].tolist(), edges[path, ACTION].tolist(), strict=True)
            actions = [*_tag_actions(sentence), *(self.inventory.actions[stage][action] for stage, action in steps)]
            return from_actions(sentence.words, actions)

        return best_parses(graph, batch, k, tree)

    def save(self, path: FilePath) -> None:
        assert self.layout.pairs is not None
        contents = {
            "model": "history",
            "inventory": self.inventory,
            "templates": self.templates,
            **self.lexicon.contents(),
            "keys": self.index.keys,
            "pair_starts": self.layout.pairs.starts,
            "pair_actions": self.layout.pairs.columns,
            "weights": self.weights,
            "options": self.options,
            "history": self.history,
            "names": self.names.names,
            "features": self.features,
        }
        save_model(path, TASK, contents)

    @staticmethod
    def restore(saved: SavedModel, features: FeatureFunction | None) -> HistoryParser:
        features = saved.function("features", features)
        inventory = saved.field("inventory", Inventory)
        templates = saved.field("templates", tuple[tuple[str, ...], ...])
        with saved.blamed():
            plan_of(templates)
        lexicon = Lexicon.load(saved)
        index, names = KeyIndex(saved.array("keys", np.uint64)), NameIndex(saved.field("names", list[str]))
        weights = saved.array("weights", np.float32)
        saved.require(not len(weights) or np.abs(weights).max() < 1e30, "a weight is too large")
        attributes = len(index) + len(names)
        pairs = Rows(
            saved.offsets("pair_starts", np.int64, rows=attributes, total=len(weights)),
            saved.indices("pair_actions", np.int32, weights.shape, stop=inventory.width),
        )
        layout = Layout(attributes, inventory.width, pairs)
        options, history = saved.field("options", HistoryOptions), saved.field("history", History)
        return HistoryParser(inventory, templates, lexicon, index, layout, weights, options, history, names, features)


class UnknownActionError(SemiringError):
    """An action that training never showed."""


def _tag_actions(sentence: Sentence) -> list[Action]:
    return [Action("Tag", tag) for tag in sentence.tags or ()]
