"""Monotone alignment of pairs of sequences: `train(pairs).align(pairs)`."""

from tasks.alignment.counting import count_alignments, count_differences, most_alignments
from tasks.alignment.model import Aligner, from_table, load
from tasks.alignment.pairs import Alignment, Record
from tasks.alignment.reading import read_pairs
from tasks.alignment.tables import format_table, read_table
from tasks.alignment.trace import Trace
from tasks.alignment.training import estimate, train
from tasks.alignment.writing import write_alignments

__all__ = [
    "Aligner",
    "Alignment",
    "Record",
    "Trace",
    "count_alignments",
    "count_differences",
    "estimate",
    "format_table",
    "from_table",
    "load",
    "most_alignments",
    "read_pairs",
    "read_table",
    "train",
    "write_alignments",
]
