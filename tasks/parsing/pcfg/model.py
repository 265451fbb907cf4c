"""A PCFG as a parser. Every query is the engine's, on the hypergraph of `grammars.sparse_pcfg`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

import semiring
from grammars.sparse_pcfg import SparseGrammar, sparse_pcfg
from semiring import limits
from semiring.loglinear import Array, Rows
from semiring.training import History
from tasks.files.model_file import SavedModel, save_model
from tasks.files.text import FilePath
from tasks.files.trees import Tree
from tasks.parsing.parser import NO_TAG, TASK, Parse, Parser, Sentence, Words, best_parses, sentences_of
from tasks.parsing.pcfg.lexicon import ListedLexicon, SmoothedLexicon

Span = tuple[str, int, int]

LONGEST_CHAIN = 300  # of unary rules; each is a layer of the chart
_DERIVATIONS_A_TREE = 128  # how far to look for distinct trees


@dataclass(frozen=True, eq=False, repr=False)
class PcfgParser(Parser):
    """A tree's score is the log probability of its best derivation, words included.

    Trees start from the grammar's first phrase. `labels[symbol]` is empty if they hide that symbol.
    """

    grammar: SparseGrammar
    log_weights: Array
    labels: list[str]
    lexicon: ListedLexicon | SmoothedLexicon
    history: History | None = None

    def __repr__(self) -> str:
        return f"<PcfgParser: {len(self.labels):,} symbols, {len(self.log_weights):,} rules>"

    @property
    def tags(self) -> list[str]:
        return sorted(self._tag_masks.keys() - {""})

    def log_probability(self, word_lists: Words, tags: Words | None = None) -> list[float]:
        """For each sentence, the log of the total probability of its trees."""

        def totals(batch: list[Sentence]) -> list[float]:
            binary_rules = np.array([len(sentence.words) - 1 for sentence in batch])
            boost = _boost(binary_rules.max() + 1)
            return (self._graph(batch, boost=boost).log_partition() - boost * binary_rules).tolist()

        return [total for batch in self._batches(sentences_of(word_lists, tags)) for total in totals(batch)]

    def span_marginals(self, word_lists: Words, tags: Words | None = None) -> list[dict[Span, float]]:
        """For each sentence, the expected number of phrases (label, start, end), where that is not 0."""
        labels, label_of = np.unique(self.labels[self.grammar.tags :][: self.grammar.phrases], return_inverse=True)

        def spans(sentence: Sentence) -> dict[Span, float]:
            n = len(sentence.words)
            graph = self._graph([sentence], np.broadcast_to(0.0, (1, n, n + 1, self.grammar.phrases)), _boost(n))
            marginals = graph.marginals("span")["span"][0] @ np.eye(len(labels))[label_of]
            starts, ends, found = np.nonzero(marginals)
            keys = zip(labels[found].tolist(), starts.tolist(), ends.tolist(), strict=True)
            return dict(zip(keys, marginals[starts, ends, found].tolist(), strict=True))

        return list(semiring.parallel_map(spans, chain.from_iterable(self._batches(sentences_of(word_lists, tags)))))

    def hypergraph(self, word_lists: Words, tags: Words | None = None) -> semiring.Hypergraph:
        """The sentences' charts as one batch, for any other query. `tree_of` reads a derivation's rules."""
        return self._graph(list(sentences_of(word_lists, tags)))

    def tree_of(self, rules: Sequence[int], words: Sequence[str], tags: Sequence[str] | None = None) -> Tree:
        """The tree of a derivation's `cells["weight"]`."""
        # Backwards, the rules come from the top down and from right to left, and so do the words.
        remaining, position = reversed(rules), len(words)
        children: list[list[Tree | str]] = [[]]
        pending: list[int | str] = [self.grammar.tags]
        while pending:
            symbol = pending.pop()
            if isinstance(symbol, str):
                below = children.pop()
                children[-1].append(Tree(symbol, tuple(below[::-1])))
            elif symbol < self.grammar.tags:
                position -= 1
                tag = self.labels[symbol] and (tags[position] if tags else self.labels[symbol])
                children[-1].append(Tree(tag, (words[position],)) if tag else words[position])
            else:
                if self.labels[symbol]:
                    pending.append(self.labels[symbol])
                    children.append([])
                pending += self._children[next(remaining)]
        (tree,) = children[0]
        assert isinstance(tree, Tree)
        return tree

    @cached_property
    def _children(self) -> list[list[int]]:
        return [[child for child in rule[1:] if child >= 0] for rule in self.grammar.rules.tolist()]

    @cached_property
    def _tag_masks(self) -> dict[str, Array]:
        """For each label, the tags that a word with that label may have. A hidden tag shows no label to contradict."""
        labels = np.array(self.labels[: self.grammar.tags], str)
        return {label: (labels == label) | (labels == "") for label in set(labels.tolist())}

    def _emit(self, batch: Sequence[Sentence]) -> Array:
        probabilities = self.lexicon.probabilities([word for sentence in batch for word in sentence.words])
        for row, tag in enumerate(tag for sentence in batch for tag in sentence.tags or ()):
            if tag in self._tag_masks:
                probabilities[row] *= self._tag_masks[tag]
        with np.errstate(divide="ignore"):
            return np.log(probabilities)

    def _graph(self, batch: Sequence[Sentence], span: Array | None = None, boost: float = 0) -> semiring.Hypergraph:
        """Each binary rule gains `boost`."""
        grammar, lengths = self.grammar, np.array([len(sentence.words) for sentence in batch], np.int64)
        if batch:
            longest = batch[int(lengths.argmax())]
            cells = grammar.chart_cells(len(longest.words))
            limits.CHART_BYTES.check(8 * cells, f"{longest.place}: the chart of its {len(longest.words):,} words")
        root = np.where(np.arange(grammar.phrases) == 0, 0.0, -np.inf)
        weight = self.log_weights + boost * (grammar.rules[:, 2] >= 0) if boost else self.log_weights
        return sparse_pcfg(semiring.Packed(self._emit(batch), lengths), weight, root, grammar=grammar, span=span)

    def _parses(self, batch: Sequence[Sentence], k: int) -> list[list[Parse]]:
        found = self._derived(batch, 1 if k == 1 else 2 * k)
        return found if k == 1 else [self._distinct(*pair, k) for pair in zip(batch, found, strict=True)]

    def _derived(self, batch: Sequence[Sentence], k: int) -> list[list[Parse]]:
        def tree(sentence: Sentence, rules: list[int]) -> Tree:
            return self.tree_of(rules, sentence.words, sentence.tags)

        return best_parses(self._graph(batch), batch, k, tree)

    def _distinct(self, sentence: Sentence, parses: list[Parse], k: int) -> list[Parse]:
        """The k best trees, from the 2k best derivations or more: some differ only in what trees do not show."""
        asked = 2 * k
        while True:
            firsts: dict[Tree, Parse] = {}
            for parse in parses:
                firsts.setdefault(parse.tree, parse)
            if len(firsts) >= k or len(parses) < asked or asked >= _DERIVATIONS_A_TREE * k:
                return list(firsts.values())[:k]
            asked *= 4
            (parses,) = self._derived([sentence], asked)

    def _flat_tree(self, sentence: Sentence) -> Tree:
        tags = sentence.tags
        if tags is None and self.grammar.tags:
            likeliest = self.lexicon.likeliest(sentence.words)
            tags = [(self.labels[tag] if tag >= 0 else "") or NO_TAG for tag in likeliest.tolist()]
        return Tree(self.labels[self.grammar.tags], super()._flat_tree(Sentence(sentence.words, tags)).children)

    def save(self, path: FilePath) -> None:
        grammar, lexicon = self.grammar, self.lexicon
        contents = {
            "model": "pcfg",
            "sizes": (grammar.tags, grammar.phrases, grammar.parts, grammar.max_unary),
            "rules": grammar.rules,
            "log_weights": self.log_weights,
            "labels": self.labels,
            "history": self.history,
            "words": lexicon.words,
            "word_starts": lexicon.table.starts,
            "word_tags": lexicon.table.columns,
            "word_values": lexicon.table.values,
        }
        if isinstance(lexicon, SmoothedLexicon):
            contents |= {"classes": lexicon.classes, "plain": lexicon.plain, "totals": lexicon.totals}
        save_model(path, TASK, contents)

    @staticmethod
    def restore(saved: SavedModel) -> PcfgParser:
        tags, phrases, parts, max_unary = saved.field("sizes", tuple[int, int, int, int])
        labels, rules = saved.field("labels", list[str]), saved.array("rules", np.int32, (None, 3))
        saved.require(len(labels) == tags + phrases + parts and max_unary <= LONGEST_CHAIN, "its sizes do not fit")
        with saved.blamed():
            grammar = SparseGrammar(tags, phrases, parts, rules, max_unary)
        saved.require(all(labels[tags : tags + phrases]), "a phrase has no label")
        words = saved.field("words", list[str])
        classes = saved.field("classes", list[str]) if "classes" in saved else []
        values = saved.array("word_values", np.float64)
        saved.require(all(words) and (values >= 0).all(), "a word is empty, or has a count below 0")
        starts = saved.offsets("word_starts", np.int64, rows=len(words) + len(classes), total=len(values))
        table = Rows(starts, saved.indices("word_tags", np.int32, values.shape, stop=tags), values)
        lexicon: ListedLexicon | SmoothedLexicon = ListedLexicon(words, table, tags)
        if classes:
            totals = saved.array("totals", np.float64, (tags,))
            saved.require(tags and (totals > 0).all(), "a tag has no words")
            lexicon = SmoothedLexicon(
                words, classes, table, saved.indices("plain", np.int32, (tags,), stop=tags), totals
            )
        log_weights = saved.array("log_weights", np.float64, (len(rules),))
        return PcfgParser(grammar, log_weights, labels, lexicon, saved.field("history", History | None))


def _boost(words: int) -> float:
    """Every tree has one binary rule for each word but one, so a constant added to those rules changes no share.

    Unlikely items lose some twenty nats a word. This keeps them within a float, where the engine's sums are fastest.
    """
    return min(12.0, 700 / max(words, 1))
