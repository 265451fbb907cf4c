"""Files with a token on each line: separated by tabs or spaces, or as spreadsheets save them."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tasks.files.text import FilePath, InputError

TOKEN = re.compile(r"[^ \t]+")  # other white space, such as U+2028 or a no-break space, is part of a word

_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_WORD_TITLES = {"word", "words", "token", "tokens", "form"}
_TAG_TITLES = {"tag", "tags", "pos", "label", "upos", "xpos", "postag", "pos_tag"}


@dataclass(frozen=True)
class Table:
    """A token a line. The word is in the first column."""

    separator: str
    width: int

    @staticmethod
    def of(glimpse: Sequence[str], model_tags: Collection[str] | None) -> Table:
        """The shape of most lines. Spaces and commas also occur in untagged text, so there they must set off tags."""
        for separator in "\t ;,":
            rows = [row for row in map(Table(separator, 0).split, glimpse) if any(row)]
            width, lines = max(Counter(map(len, rows)).items(), key=lambda found: found[::-1], default=(0, 0))
            if separator != "\t" and model_tags is not None:
                tagged = sum(any(cell[:1].isalnum() and cell in model_tags for cell in row[1:]) for row in rows)
                lines *= 2 * tagged > len(rows)
            if width > 1 and lines >= (0.5 if separator == "\t" else 0.75) * len(rows):
                return Table(separator, width)
        return Table("\t", 1)

    def split(self, line: str) -> list[str]:
        if self.separator == " " or (self.separator == "\t" and "\t" not in line and self.width > 1):
            return TOKEN.findall(line)
        if self.separator == "\t":
            cells = line.rstrip(" \t").split("\t")
            if line.startswith('"') and len(cells) > 1 and all(map(_QUOTED.fullmatch, cells)):  # every cell in quotes
                cells = [cell[1:-1].replace('""', '"') for cell in cells]
        else:
            try:
                cells = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True), [])
            except csv.Error:
                cells = [line]
            if len(cells) == 3 and self.width == 2 and cells[2] and not any(cells[:2]):  # the separator as a word
                cells = [self.separator, cells[2]]
        cells = [cell.strip(" ") for cell in cells]
        while len(cells) > self.width and not cells[-1]:
            cells.pop()
        return cells

    def is_remark(self, line: str, row: Sequence[str]) -> bool:
        """`#` is also a word, and is one wherever the line has the shape of the others."""
        if self.width == 1:
            return line.startswith("# ")
        return line.startswith("#") and (len(row) != self.width or self.separator not in line.strip())

    def tag_column(self, asked: int | None, gold: bool, source: FilePath) -> int:
        if asked is None and self.width > 2:
            cause = f"found no tags; if they are in one of these {self.width} columns, say which with --tag-column N"
            raise InputError(source, None, cause)
        column = 2 if asked is None else asked
        if not 2 <= column <= self.width + (not gold):
            raise InputError(
                source, None, f"column {column} cannot hold tags: the lines have {self.width}, words first"
            )
        return column - 1

    def write(self, rows: Sequence[list[str]], column: int, tags: Sequence[str]) -> str:
        changed = [[*row[:column], tag, *row[column + 1 :]] for row, tag in zip(rows, tags, strict=True)]
        if self.separator in "\t ":
            return "\n".join(map(self.separator.join, changed)) + "\n"
        text = io.StringIO()
        csv.writer(text, delimiter=self.separator, lineterminator="\n").writerows(changed)
        return text.getvalue()


def are_titles(row: Sequence[str]) -> bool:
    titles = {cell.lower() for cell in row}
    return bool(titles & _WORD_TITLES and titles & _TAG_TITLES)


def starts_with_words(titles: Sequence[str]) -> bool:
    return titles[0].lower() in _WORD_TITLES
