"""CoNLL-X and CoNLL-U, streamed. A sentence keeps every line, so that it can be written back with a column changed."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from semiring import limits
from tasks.files.text import FilePath, InputError, place, read_lines

ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = range(10)

TagColumn: TypeAlias = Literal["upos", "xpos"]
TAG_COLUMNS: Mapping[str, int] = {"upos": UPOS, "xpos": XPOS}

_FULL_WIDTH = 10
_WIDTHS = (6, 8, _FULL_WIDTH)  # CoNLL-X files may stop before the heads, or before the projective heads
_NOT_A_WORD = re.compile(r"[0-9]+[-.][1-9][0-9]*")  # a range, or an empty node
_DECLARED_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)")  # CoNLL-U Plus
_UNIVERSAL = frozenset(str.split("ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X"))
_NAMES = "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC"


@dataclass(frozen=True, slots=True)
class Sentence:
    """`rows` has the columns of each word. `others` has each other line, with the number of words before it."""

    rows: list[list[str]]
    others: list[tuple[int, str]]
    source: FilePath
    line: int  # of the first word

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def place(self) -> str:
        return place(self.source, self.line)

    @property
    def words(self) -> list[str]:
        return self.column(FORM)

    def column(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def tags(self, column: TagColumn) -> list[str]:
        return self.column(TAG_COLUMNS[column])

    def line_of(self, word: int) -> int:
        """The line of a word, counting words from 0."""
        return self.line + word + sum(0 < before <= word for before, _ in self.others)

    def heads(self) -> list[int]:
        """The gold heads, with 0 for the root. Nothing else reads column 7."""
        heads = self.column(HEAD) if len(self.rows[0]) > HEAD else ["_"]
        with contextlib.suppress(ValueError):
            if "".join(heads).isdecimal() and max(numbers := list(map(int, heads))) <= len(heads):
                return numbers
        for word, head in enumerate(heads):
            if not (head.isdecimal() and len(head) < 20):
                raise InputError(self.source, self.line_of(word), f"column 7 must hold a head, not {head!r}")
        word = next(word for word, head in enumerate(heads) if int(head) > len(heads))
        cause = f"head {heads[word]} is out of range: the sentence has {len(heads)} words"
        raise InputError(self.source, self.line_of(word), cause)

    def format(self, replaced: Mapping[int, Sequence[object]] | None = None) -> str:
        """The sentence's lines and a blank one, with columns replaced: `sentence.format({HEAD: heads})`."""
        rows = self.rows
        if replaced:
            padding = ["_"] * (_FULL_WIDTH - len(rows[0])) if max(replaced) >= len(rows[0]) else []
            rows = [row + padding for row in rows]
            _replace(rows, replaced)
        lines = list(map("\t".join, rows))
        for before, line in reversed(self.others):
            lines.insert(before, line)
        return "\n".join(lines) + "\n\n"


def sentence_of(
    words: Sequence[str], source: FilePath = "", line: int = 1, filled: Mapping[int, Sequence[str]] | None = None
) -> Sentence:
    """A sentence of one or more words, with `_` in every other column that is not `filled`."""
    rows = [[str(n), word, *"________"] for n, word in enumerate(words, 1)]
    _replace(rows, filled or {})
    return Sentence(rows, [], source, line)


def _replace(rows: list[list[str]], columns: Mapping[int, Sequence[object]]) -> None:
    for column, values in columns.items():
        for row, value in zip(rows, values, strict=True):
            row[column] = str(value)


def column_for(tags: Iterable[str]) -> TagColumn:
    """Where such tags belong."""
    return "upos" if _UNIVERSAL.issuperset(tags) else "xpos"


def read_conll(source: FilePath, encoding: str = "utf-8") -> Iterator[Sentence]:
    """Stream the sentences of a file. Each has at least one word."""
    return parse_conll(read_lines(source, encoding), source)


def parse_conll(lines: Iterable[tuple[int, str]], source: FilePath) -> Iterator[Sentence]:
    """As `read_conll`, from numbered lines."""
    finished = None  # held back, because comments at the end of the file go out with the last sentence
    rows: list[list[str]] = []
    others: list[tuple[int, str]] = []
    first = width = 0
    longest = limits.SEQUENCE.value
    for number, line in lines:
        row = line.split("\t")
        if len(row) != width or row[ID] != str(len(rows) + 1) or " " in line or not all(row):  # all but a tidy word
            line = line.strip(" \t")
            if not line.strip():
                if rows:
                    finished, rows, others = Sentence(rows, others, source, first), [], []
                elif others and others[-1][1]:
                    others.append((0, ""))
                continue
            if line.startswith("#") or _NOT_A_WORD.fullmatch(line.split(None, 1)[0]):
                if (declared := _DECLARED_COLUMNS.match(line)) and not _NAMES.startswith(" ".join(declared[1].split())):
                    raise InputError(source, number, f"CoNLL-U Plus can be read only with the columns {_NAMES}")
                others.append((len(rows), line))
                continue
            row = _untidy_word(line, len(rows) + 1, width, source, number)
            width = len(row)
        if not rows:
            first = number
            if finished is not None:
                yield finished
        rows.append(row)
        if len(rows) > longest:
            limits.SEQUENCE.check(len(rows), f"{place(source, first)}: the sentence, up to line {number},")
    if rows:
        yield Sentence(rows, others, source, first)
    elif finished is not None:
        if others:
            finished.others.extend((len(finished), line) for line in ["", *(text for _, text in others if text)])
        yield finished


def _untidy_word(line: str, identifier: int, width: int, source: FilePath, number: int) -> list[str]:
    """The columns of a word. `width` is that of the earlier rows, or 0 at the first."""
    row = [cell.strip(" ") or cell or "_" for cell in line.split("\t")]
    allowed = (width,) if width else _WIDTHS
    if len(row) == 1 and len(spaced := re.split(" +", line)) in allowed:  # typed, with spaces for tabs
        row = spaced
    if len(row) not in allowed:
        cause = f"expected {width or _FULL_WIDTH} columns separated by tabs, but found {len(row)}"
        raise InputError(source, number, cause)
    if row[ID] != str(identifier):
        hint = "; is a blank line missing above it?" if row[ID] == "1" else ""
        raise InputError(source, number, f"expected word number {identifier} in column 1, not {row[ID]!r}{hint}")
    return row
