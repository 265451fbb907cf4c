"""Files of sentences, tagged or not. Each sentence can be written back in its own format with new tags."""

from __future__ import annotations

import functools
import itertools
import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from semiring import SemiringError, limits
from tasks.files import conll
from tasks.files.columns import TOKEN, Table, are_titles, starts_with_words
from tasks.files.text import FilePath, InputError, place, read_lines
from tasks.files.trees import REMARK, Tree, parse_trees

Format: TypeAlias = Literal["conll", "columns", "slash", "trees", "text"]
Lines: TypeAlias = Iterable[tuple[int, str]]

_OPENING = 50  # sentences
_GLIMPSE = 40  # lines that are not blank
_CONLL_ROW = re.compile(r"\s*\d+(?:[-.]\d+)?(?:(?:\t[^\t]*){5}|(?: +\S+){5,9}(?<= _)(?: |$))")
_SPACED_ROW = re.compile(r"\s*\d+(?: +\S+){5} +(\d+) ")  # with no `_`, only the head in column 7 tells it from text
_TREE = re.compile(
    r"\s*\(\s*(?:[^\s()]*\s*\(\s*)*[^\s()]+\s+[^\s()]+\)"
    r"|\s*\(\s*(?:[^\s()]*\s*\(\s*)+[^\s()]+\s+[^\s()]+\s*\)\s*[()]"  # nested, as ( an aside ) in text is not
    r"|\s*\(\S*\s*\(\S+\s+\S+\)"
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Entry:
    """A sentence, or with no words a line to copy. `write(tags)` is its text with these tags."""

    words: list[str]
    tags: list[str]  # empty unless gold tags were asked for
    write: Callable[[Sequence[str]], str]
    line: int

    def __len__(self) -> int:
        return len(self.words)


class SentenceFile:
    """Streams a file's entries. Its `format` is told from its first lines, unless it is given.

    `model_tags` says that the file is input for a model with those tags, so that it need not have tags of its own.
    `tags` picks the column of a CoNLL file, and `tag_column`, from 1, that of a file with more than two columns.
    """

    def __init__(
        self,
        source: FilePath,
        format: Format | None = None,
        *,
        tags: conll.TagColumn = "upos",
        tag_column: int | None = None,
        model_tags: Collection[str] | None = None,
        encoding: str = "utf-8",
    ) -> None:
        if format not in (None, *get_args(Format)) or tags not in conll.TAG_COLUMNS:
            raise SemiringError(f"the format must be one of {', '.join(get_args(Format))}, and tags upos or xpos")
        self._source, self._column, self._tag_column, self._gold = source, tags, tag_column, model_tags is None
        lines, first = read_lines(source, encoding), []
        self._glimpse: list[str] = []
        for numbered in lines:
            first.append(numbered)
            if numbered[1].strip() and not REMARK.match(numbered[1]):
                self._glimpse.append(numbered[1])
            if len(self._glimpse) == _GLIMPSE or len(first) == 100 * _GLIMPSE:
                break
        self._glimpse = self._glimpse or [line for _, line in first if line.strip()]
        self._lines = itertools.chain(first, lines)
        self._table = Table.of(self._glimpse, None if tag_column else model_tags)
        self.format: Format = format or _format_of(self._glimpse, self._table, model_tags)
        if tag_column and self.format != "columns":  # not refused, since a command may read files of several formats
            hint = "; --tags chooses its column" * (self.format == "conll")
            logger.warning("%s: --tag-column is not used in the %s format%s", place(source), self.format, hint)

    def __iter__(self) -> Iterator[Entry]:
        if self.format == "conll":
            return self._conll()
        if self.format == "trees":
            return itertools.starmap(_tree_entry, parse_trees(self._lines, self._source))
        if self.format == "columns":
            return self._columns()
        if self.format == "text" and self._gold and self._glimpse:
            cause = "found no tags; expected CoNLL, a word and its tag on each line, word/TAG tokens, or Penn trees"
            raise InputError(self._source, next(number for number, line in self._lines if line.strip()), cause)
        return itertools.starmap(self._line, self._lines)

    def tagged(self) -> Iterator[list[tuple[str, str]]]:
        """The gold sentences, as lists of (word, tag)."""
        found = False
        for entry in self:
            if entry.words:
                found = found or self.format != "conll" or set(entry.tags) != {"_"}
                yield list(zip(entry.words, entry.tags, strict=True))
        if not found:
            hint = f" in the {self._column} column; see --tags" if self.format == "conll" else ""
            raise InputError(self._source, None, f"there are no tagged words{hint}")

    def as_conll(self, column: conll.TagColumn | None = None) -> Iterator[conll.Sentence]:
        """The gold sentences. Tags from another format go in `column`, or else where the opening ones belong."""
        firsts = ["".join(self._table.split(line)[:1]) for line in self._glimpse[:2]]  # a lone 1 may be a word
        numbered = self._table.width > 2 and not self._tag_column and firsts in (["1"], ["1", "1"], ["1", "2"])
        if self.format == "conll" or (self.format == "columns" and numbered):  # its reader names what is amiss
            return conll.parse_conll(self._lines, self._source)
        entries = filter(len, self)
        opening = list(itertools.islice(entries, _OPENING))
        tagged = conll.TAG_COLUMNS[column or conll.column_for(tag for entry in opening for tag in entry.tags)]
        return (
            conll.sentence_of(entry.words, self._source, entry.line, {tagged: entry.tags})
            for entry in itertools.chain(opening, entries)
        )

    def _conll(self) -> Iterator[Entry]:
        column = conll.TAG_COLUMNS[self._column]
        for sentence in conll.parse_conll(self._lines, self._source):
            tags = sentence.column(column) if self._gold else []
            if "" in tags:
                raise InputError(self._source, sentence.line_of(tags.index("")), f"column {column + 1} is empty")
            yield Entry(sentence.words, tags, functools.partial(_write_conll, sentence, column), sentence.line)

    def _line(self, number: int, line: str) -> Entry:
        words = TOKEN.findall(line) if line.strip() else []
        tags = []
        if len(words) > _GLIMPSE:
            limits.SEQUENCE.check(len(words), f"{place(self._source, number)}: the sentence")
        if self.format == "slash":
            if words and words[0] == "#":  # as a word, it would have a tag
                return _copied(number, line)
            for i, token in enumerate(words):
                word, _, tag = token.rpartition("/")
                if not word or not tag:
                    raise InputError(self._source, number, f"expected word/TAG, found {token!r}")
                words[i] = word
                tags.append(tag)
        return Entry(words, tags, lambda new: " ".join(map("/".join, zip(words, new, strict=True))) + "\n", number)

    def _columns(self) -> Iterator[Entry]:
        table = self._table
        column = table.tag_column(self._tag_column, self._gold, self._source)
        rows: list[list[str]] = []
        longest, last = limits.SEQUENCE.value, 0
        for number, line in itertools.chain(self._lines, [(0, "")]):
            row = table.split(line)
            titles = not last and len(row) > 1 and are_titles(row)
            if titles and not starts_with_words(row):
                raise InputError(self._source, number, f"the words must be in the first column, but it is {row[0]!r}")
            if not any(row) or titles or row[0] == "-DOCSTART-" or table.is_remark(line, row):
                if rows:
                    tags = [cells[column] for cells in rows] if self._gold else []
                    write = functools.partial(table.write, rows, column)
                    yield Entry([cells[0] for cells in rows], tags, write, last + 1 - len(rows))
                if number and not self._gold:
                    yield _copied(number, line.rstrip(" \t"))
                rows = []
                continue
            last = number
            if not self._gold and len(row) == table.width - 1 == column:
                row.append("")
            if len(row) != table.width or not row[0] or (self._gold and not row[column]):
                filled = sum(map(bool, row))
                raise InputError(self._source, number, f"expected {table.width} columns, but found {filled}")
            rows.append(row)
            if len(rows) > longest:
                limits.SEQUENCE.check(len(rows), f"{place(self._source, number)}: the sentence so far")


def read(
    source: FilePath,
    format: Format | None = None,
    *,
    tags: conll.TagColumn = "upos",
    tag_column: int | None = None,
    encoding: str = "utf-8",
) -> list[list[tuple[str, str]]]:
    """A tagged file's sentences, as lists of (word, tag)."""
    return list(SentenceFile(source, format, tags=tags, tag_column=tag_column, encoding=encoding).tagged())


def _format_of(glimpse: Sequence[str], table: Table, model_tags: Collection[str] | None) -> Format:
    def most(found: Iterable[object]) -> bool:
        votes = list(map(bool, found))
        return 2 * sum(votes) > len(votes)

    def is_tag(text: str) -> bool:
        return bool(text) if model_tags is None else text in model_tags

    spaced = list(map(_SPACED_ROW.match, glimpse))
    may_be_rows = len(glimpse) == _GLIMPSE or any(row and row[1] == "0" for row in spaced)  # a tree has a root
    if most(_CONLL_ROW.match(line) or (may_be_rows and row) for line, row in zip(glimpse, spaced, strict=True)):
        return "conll"
    if _TREE.match("\n".join(glimpse)[:10_000]):
        return "trees"
    parts = [token.rpartition("/") for line in glimpse for token in TOKEN.findall(line[:10_000])]
    if most(word and is_tag(tag) for word, _, tag in parts):
        return "slash"
    word_a_line = model_tags is not None and len(parts) == len(glimpse) > 1
    return "columns" if word_a_line or table.width > 1 else "text"


def _copied(number: int, line: str) -> Entry:
    return Entry([], [], lambda _: line + "\n", number)


def _write_conll(sentence: conll.Sentence, column: int, tags: Sequence[str]) -> str:
    return sentence.format({column: tags})


def _tree_entry(number: int, tree: Tree) -> Entry:
    pairs = tree.tagged()
    return Entry(
        [word for word, _ in pairs], [tag for _, tag in pairs], lambda tags: f"{tree.retagged(tags)}\n", number
    )
