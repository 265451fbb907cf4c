"""The task on CoNLL sentences: tokens out of them, and parses into them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest
from operator import itemgetter

import numpy as np

from semiring import limits
from tasks.dmv.evaluation import Evaluation, correct_counts
from tasks.dmv.model import Model
from tasks.dmv.tagsets import NO_TAG
from tasks.dmv.text import Located, in_batches
from tasks.files.conll import FORM, HEAD, MISC, TAG_COLUMNS, Sentence, TagColumn, read_conll, sentence_of
from tasks.files.sentences import SentenceFile
from tasks.files.text import FilePath, InputError, place

Tokens = list[tuple[str, str]]

_COLUMNS: tuple[TagColumn, ...] = "upos", "xpos"
_OPENING = 50
_CONFIDENCE = re.compile(r"Confidence=([01](?:\.[0-9]+)?)")
_RANKING = re.compile(r"# rank = \d+|# log_probability = -?\d+\.\d{4}")


def read_untagged(source: FilePath, encoding: str = "utf-8") -> Iterator[Sentence]:
    """A sentence a line, cut into tokens as the tagger cuts it."""
    entries = SentenceFile(source, "text", model_tags=(), encoding=encoding)
    return (sentence_of(entry.words, source, entry.line) for entry in entries if entry.words)


def choose_column(
    sentences: Iterable[Sentence], given: TagColumn | None, *, untagged: bool = False
) -> tuple[TagColumn, Iterator[Sentence]]:
    """The given column of tags, or else the first that the opening sentences fill; and the sentences again."""
    rest = iter(sentences)
    opening = list(islice(rest, _OPENING))
    filled = [column for column in _COLUMNS if any(set(sentence.tags(column)) != {NO_TAG} for sentence in opening)]
    if given and opening and given not in filled and not untagged:
        cause = f"column {TAG_COLUMNS[given] + 1} ({given}) has no tags; tag the text, or choose the other with --tags"
        raise InputError(opening[0].source, opening[0].line, cause)
    return given or [*filled, *_COLUMNS][0], chain(opening, rest)


def tokens_of(sentence: Sentence, column: TagColumn) -> Tokens:
    return list(map(itemgetter(FORM, TAG_COLUMNS[column]), sentence.rows))


def tokens(sentences: Iterable[Sentence], column: TagColumn) -> Iterator[Tokens]:
    longest = limits.SENTENCE.value
    for sentence in sentences:
        pairs = tokens_of(sentence, column)
        yield pairs if len(pairs) <= longest else Located(pairs, sentence.place)


def parsed(model: Model, batch: Sequence[Sentence], decoder: str, k: int | None, confidence: bool) -> Iterator[str]:
    """Each sentence with the model's heads. With `k`, it comes once for each tree, under a comment that ranks it."""
    pairs, batch = list(tokens(batch, model.column)), list(map(_without_earlier_parse, batch))
    if k is None:
        heads = model.parse(pairs, decoder)
    else:
        ranked = [
            (i, rank, tree) for i, trees in enumerate(model.kbest(pairs, k)) for rank, tree in enumerate(trees, 1)
        ]
        batch = [
            _commented(batch[i], f"# rank = {rank}", f"# log_probability = {tree.log_probability:z.4f}")
            for i, rank, tree in ranked
        ]
        pairs, heads = [pairs[i] for i, _, _ in ranked], [tree.heads for _, _, tree in ranked]
    if not confidence:
        return (sentence.format({HEAD: tree}) for sentence, tree in zip(batch, heads, strict=True))
    return (
        sentence.format({HEAD: tree, MISC: list(map(_with_confidence, sentence.rows, values))})
        for sentence, tree, values in zip(batch, heads, model.confidences(pairs, heads), strict=True)
    )


def confidences_of(sentence: Sentence) -> list[float | None]:
    matches = (_CONFIDENCE.search(row[-1]) for row in sentence.rows)
    return [float(match[1]) if match else None for match in matches]


def evaluate_files(gold: FilePath, system: FilePath, encoding: str = "utf-8") -> Evaluation:
    """Stream two files of the same sentences. The gold file's tags and words tell what is punctuation."""
    parses = read_conll(system, encoding)
    counts = np.zeros((4, 4), int)
    column, sentences = choose_column(read_conll(gold, encoding), None)
    for batch in in_batches(sentences):
        gold_heads = [sentence.heads() for sentence in batch]
        system_heads = [_matching(sentence, next(parses, None), system).heads() for sentence in batch]
        counts += correct_counts(tokens(batch, column), gold_heads, system_heads)
    if (extra := next(parses, None)) is not None:
        raise InputError(system, extra.line, f"{place(gold)} ends before this sentence")
    return Evaluation.from_counts(counts)


def _matching(gold: Sentence, parse: Sentence | None, system: FilePath) -> Sentence:
    if parse is None:
        raise InputError(system, None, f"it ends before the sentence at {gold.place}")
    if gold.words != parse.words:
        word = next(i for i, (ours, theirs) in enumerate(zip_longest(gold.words, parse.words)) if ours != theirs)
        raise InputError(
            system, parse.line_of(word), f"the words differ here from those of the sentence at {gold.place}"
        )
    return parse


def _without_earlier_parse(sentence: Sentence) -> Sentence:
    """The ranks and confidences that `parsed` wrote would be false of other heads."""
    others, rows = [other for other in sentence.others if not _RANKING.fullmatch(other[1])], sentence.rows
    if "Confidence=" in "".join(map(itemgetter(-1), rows)):
        rows = [[*row[:MISC], _with_confidence(row, None)] for row in rows]
    return Sentence(rows, others, sentence.source, sentence.line)


def _commented(sentence: Sentence, *comments: str) -> Sentence:
    """The comments go after the sentence's own, and before a range that covers its first word."""
    at = sum(before == 0 and not line[:1].isdecimal() for before, line in sentence.others)
    return replace(sentence, others=[*sentence.others[:at], *((0, line) for line in comments), *sentence.others[at:]])


def _with_confidence(row: list[str], value: float | None) -> str:
    fields = [
        field for field in "".join(row[MISC:]).split("|") if field not in ("", "_") and not _CONFIDENCE.fullmatch(field)
    ]
    return "|".join(fields if value is None else [*fields, f"Confidence={value:.3f}"]) or "_"
