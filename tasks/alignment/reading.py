"""Streams pairs from a file: three-line records, one pair a line, or a pronouncing lexicon."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from typing import Any, Literal, get_args

import numpy as np

from semiring import SemiringError
from tasks.alignment.blocks import Block, Side
from tasks.alignment.notation import split_symbols
from tasks.alignment.pairs import Layout, Record
from tasks.files.text import FilePath, InputError, read_lines

InputFormat = Literal["records", "tabs", "lexicon"]
Lines = Iterator[tuple[int, str]]
Entry = tuple[str, str, str, int]
"""A pair's source and target, as symbols between spaces; its alignment; and its line."""

_ALIGNMENT = re.compile(r'[\d\s:"]*(?:#.*)?')
_OTHER_FORMATS = "; for one pair a line, put a tab between its sides, or give --input-format lexicon"
_COMMA = re.compile(r'[^\s"][,;] ?\S|"[,;]"\S')
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_PROBABILITIES = re.compile(r"^(?:(?:[01]|\d*\.\d+|[\d.]+[eE]-\d+)\t)+")  # as forced aligners' lexicons have
_LEXICON_COMMENT = re.compile(r"\s#(?:\s.*)?$")


@dataclass(frozen=True)
class PairFile:
    """A file's records. It is read anew each time that it is gone through."""

    file: FilePath
    input_format: InputFormat | None
    encoding: str

    def __iter__(self) -> Iterator[Record]:
        layout, entries = self._entries()
        for source, target, alignment, line in entries:
            yield Record(source.split(), target.split(), alignment, layout, self.file, line)

    def blocks(self, most: int) -> Iterator[Block]:
        """The same in bulk."""
        (layout, entries), first = self._entries(), 1
        while fields := list[Any](chain.from_iterable(islice(entries, most))):
            sources, targets, _, lines = (fields[column::4] for column in range(4))
            numbers, files = np.arange(first, first + len(lines)), np.full(len(lines), self.file, object)
            yield Block(Side.of_texts(sources), Side.of_texts(targets), numbers, files, np.array(lines), layout)
            first += len(lines)

    def _entries(self) -> tuple[Layout, Iterator[Entry]]:
        lines: Lines = dropwhile(lambda numbered: not numbered[1].strip(), read_lines(self.file, self.encoding))
        head = list(islice(lines, 2))
        form = self.input_format or (_format_of(self.file, head) if head else "tabs")
        read = {"records": _records, "tabs": _tabs, "lexicon": _lexicon}[form]
        return "records" if form == "records" else "tabs", read(self.file, chain(head, lines))


def read_pairs(file: FilePath, input_format: InputFormat | None = None, encoding: str = "utf-8") -> PairFile:
    """With no format, a file is a lexicon if it looks like CMUdict, and else has tabs if its first lines do."""
    if input_format not in (None, *get_args(InputFormat)):
        raise SemiringError(f"the input format must be one of {get_args(InputFormat)}, not {input_format!r}")
    return PairFile(file, input_format, encoding)


def _format_of(file: FilePath, head: list[tuple[int, str]]) -> InputFormat:
    if head[0][1].startswith(";;;") or os.fspath(file).lower().endswith((".dict", ".lex")):
        return "lexicon"
    if any("\t" in line.strip() for _, line in head):  # a tab that only trails or indents a line makes no column
        return "tabs"
    if all(_COMMA.search(line) for _, line in head):
        cause = "a tab goes between the sides, not a comma or semicolon; if it is a symbol, give --input-format"
        raise InputError(file, head[0][0], cause)
    return "records"


def _unquoted(text: str) -> str:
    return " ".join(split_symbols(text)) if '"' in text else text


def _records(file: FilePath, lines: Lines) -> Iterator[Entry]:
    seen: set[str] = set()
    for number, line in lines:
        if not (source := split_symbols(line)):
            continue
        target, (third_number, third) = split_symbols(next(lines, (0, ""))[1]), next(lines, (0, ""))
        if not target:
            raise InputError(file, number, f"this source has no target on the next line{_OTHER_FORMATS}")
        seen.update(source, target)
        # The third line is not read, but symbols there show that records are out of step with the lines.
        if not _ALIGNMENT.fullmatch(third) and not seen.isdisjoint(split_symbols(third)):
            if all(map(str.isdigit, target)) and len(target) == len(source):  # a target, and then its alignment
                raise InputError(
                    file, number, "a line is missing here: a record is a source, a target and a third line"
                )
            cause = f"a record's third line should be blank or an alignment, but this one has symbols{_OTHER_FORMATS}"
            raise InputError(file, third_number, cause)
        yield " ".join(source), " ".join(target), third.partition("#")[0], number


def _tabs(file: FilePath, lines: Lines) -> Iterator[Entry]:
    for number, line in lines:
        source, tab, target = line.partition("\t")
        alignment = ""
        if "\t" in target:
            target, alignment, *_ = target.split("\t")
            if not _ALIGNMENT.fullmatch(alignment):
                raise InputError(
                    file, number, "a third column can only be an alignment; one tab goes between the sides"
                )
        if '"' in line:
            source, target = _unquoted(source), _unquoted(target)
        if not (source.strip() or target.strip()):
            continue
        if not tab:
            raise InputError(file, number, "there is no tab between the source and the target")
        yield source, target, alignment, number


def _lexicon(file: FilePath, lines: Lines) -> Iterator[Entry]:
    for number, line in lines:
        if line.startswith((";;;", "# ")) or not line.strip():
            continue
        entry = (_LEXICON_COMMENT.sub("", line) if "#" in line else line).strip()
        parts = entry.split("\t" if "\t" in entry else None, 1)
        if len(parts) < 2:
            raise InputError(file, number, "this word has no pronunciation")
        word, sounds = unicodedata.normalize("NFC", parts[0].strip()), parts[1]  # an accent stays with its letter
        if len(word.split()) > 1:
            raise InputError(file, number, "a word cannot hold a space; if its letters are spaced, the format is tabs")
        if "\t" in sounds:
            sounds = _PROBABILITIES.sub("", sounds)
        yield " ".join(_VARIANT.sub("", word) if word.endswith(")") else word), _unquoted(sounds), "", number
