"""Aligns pairs, and writes them as text."""

from collections.abc import Callable, Iterable
from typing import Literal, TextIO, get_args

import numpy as np

from semiring import SemiringError
from semiring.progress import Progress
from tasks.alignment.found import Found
from tasks.alignment.model import Aligner
from tasks.alignment.notation import alignment_text, symbols_text
from tasks.alignment.pairs import Chunk, Link, Pair
from tasks.alignment.ranges import Ranges
from tasks.files.probabilities import format_probability

OutputFormat = Literal["records", "tabs", "m2m", "phonetisaurus"]

_RESERVED = {"m2m": ":|", "phonetisaurus": "|}"}


def write_alignments(
    model: Aligner,
    pairs: Iterable[Pair],
    file: TextIO,
    output_format: OutputFormat | None = None,
    *,
    nbest: int | None = None,
    warn: bool = True,
) -> None:
    """Streams an entry for each pair's best alignment, or for each of its `nbest`. A pair with none gets a blank one.

    The format is that of the pairs' file, or else `tabs`. `warn` names the pairs that the table cannot align.
    """
    if output_format not in (None, *get_args(OutputFormat)):
        raise SemiringError(f"the output format must be one of {get_args(OutputFormat)}, not {output_format!r}")
    blocks = model.search.best(pairs, warn=warn) if nbest is None else model.search.nbest(pairs, nbest, warn=warn)
    with Progress("Aligning") as bar:
        for found in blocks:
            file.write("\n".join(_entries(found, model.links.ranges, output_format or found.block.layout)) + "\n")
            bar.advance(len(found.block))


def _entries(found: Found, ranges: Ranges, form: OutputFormat) -> list[str]:
    if form in _RESERVED:
        _check_symbols(found, form)
        texts = _m2m_texts(found) if form == "m2m" else list(map(" ".join, found.along(_phonetisaurus_link)))
        return texts if found.counts().all() else [text for own in found.by_pair(texts) for text in own or [""]]
    separator, gap = ("\n", " # ") if form == "records" else ("\t", "\t")
    texts = [alignment_text(shapes, ranges.source) for shapes in found.shapes()]
    if found.posteriors is not None:
        figures = zip(texts, found.scores.tolist(), found.posteriors.tolist(), strict=True)
        texts = [f"{text}{gap}{format_probability(score, 12)}{gap}{share:.12g}" for text, score, share in figures]
    sources, targets = (map(symbols_text, side.strings) for side in (found.block.source, found.block.target))
    return [
        f"{source}{separator}{target}{separator}{text}"
        for source, target, own in zip(sources, targets, found.by_pair(texts), strict=True)
        for text in own or [""]
    ]


def _m2m_texts(found: Found) -> list[str]:
    def side(number: int) -> Callable[[Link], str]:
        return lambda link: _chunk_text(link[number], ":") + "|"

    texts = list(map("{}\t{}".format, *(map("".join, found.along(side(number))) for number in (0, 1))))
    if found.posteriors is None:
        return texts
    ranks = np.arange(len(texts)) - np.searchsorted(found.owners, found.owners) + 1
    return list(map("{}\t{}\t{:.12g}".format, texts, ranks.tolist(), found.scores.tolist()))


def _phonetisaurus_link(link: Link) -> str:
    return f"{_chunk_text(link[0], '|')}}}{_chunk_text(link[1], '|')}"


def _chunk_text(chunk: Chunk, separator: str) -> str:
    return separator.join(chunk) or "_"


def _check_symbols(found: Found, form: OutputFormat) -> None:
    """The other tools' formats have no escapes."""
    block, reserved = found.block, set(_RESERVED[form])
    symbols = block.source.symbols + block.target.symbols
    clashing = {symbol for symbol in symbols if symbol == "_" or not reserved.isdisjoint(symbol)}
    for member in found.owners.tolist() if clashing else ():
        source, target = block.pair(member)
        for symbol in filter(clashing.__contains__, source + target):
            cause = f"{form}'s format cannot hold the symbol {symbol!r}; use --output-format tabs"
            raise SemiringError(f"{block.place_of(member)}: {cause}")
