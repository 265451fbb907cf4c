"""A table as text: `SOURCE : TARGET # PROBABILITY` on each line, with `*e*` for an empty chunk."""

import math
import re
from collections.abc import Iterable

from tasks.alignment.model import SHOWN, Aligner, from_links
from tasks.alignment.notation import is_quoted
from tasks.alignment.pairs import Chunk, Link
from tasks.alignment.ranges import LONGEST_CHUNK
from tasks.files.probabilities import format_probability
from tasks.files.text import FilePath, InputError, read_lines

_EMPTY = "*e*"
_ENTRY = re.compile(r"\s*(\S.*?)\s:\s(.*)\s#\s+([0-9.]\S*)\s*")


def format_table(model: Aligner, threshold: float = SHOWN) -> str:
    return "".join(
        f"{_chunk_text(source)} : {_chunk_text(target)} # {format_probability(log_probability, 12)}\n"
        for (source, target), log_probability in model.entries(threshold)
    )


def read_table(file: FilePath, encoding: str = "utf-8") -> Aligner:
    return parse_table(read_lines(file, encoding), file)


def parse_table(lines: Iterable[tuple[int, str]], file: FilePath) -> Aligner:
    probabilities: dict[Link, float] = {}
    for number, line in lines:
        if not (words := line.split()):
            continue
        if len(words) < 5 or words[-2] != "#" or ":" not in words[1:-3]:
            raise InputError(file, number, "an entry should read SOURCE : TARGET # PROBABILITY")
        colon = words.index(":", 1)
        link = (_chunk(words[:colon]), _chunk(words[colon + 1 : -2]))
        try:
            probability = float(words[-1])
        except ValueError:
            probability = math.nan
        if not 0 <= probability <= 1:
            raise InputError(file, number, f"{words[-1]!r} is not a probability from 0 to 1")
        if not 1 <= max(map(len, link)) <= LONGEST_CHUNK:
            raise InputError(file, number, f"a link's longer side must have 1 to {LONGEST_CHUNK} symbols")
        if probabilities.setdefault(link, probability) != probability:
            raise InputError(file, number, "an earlier line gives this link another probability")
    if not probabilities:
        raise InputError(file, None, "the table has no entries")
    return from_links(probabilities)


def is_table(text: str) -> bool:
    """Whether a text starts as a table does."""
    return bool(_ENTRY.fullmatch(text[:4096].lstrip().partition("\n")[0]))


def _chunk_text(chunk: Chunk) -> str:
    return " ".join(f'"{s}"' if s in (":", _EMPTY) or is_quoted(s) else s for s in chunk) or _EMPTY


def _chunk(words: list[str]) -> Chunk:
    return tuple(word[1:-1] if is_quoted(word) else word for word in words if word != _EMPTY)
