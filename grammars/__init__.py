"""Builders: arrays in, Hypergraph out."""

from grammars.alignments import alignments
from grammars.composition import composition
from grammars.ctc import ctc, ctc_paths
from grammars.dense_pcfg import dense_pcfg
from grammars.dependency_trees import dependency_trees
from grammars.dmv import dmv
from grammars.edit_scripts import edit_scripts
from grammars.labelled_dependency_trees import labelled_dependency_trees
from grammars.segmentations import segmentations
from grammars.span_trees import span_trees
from grammars.sparse_pcfg import SparseGrammar, sparse_pcfg
from grammars.tag_sequences import placed_tag_sequences, tag_sequences
from grammars.trigram_trellis import CandidateTrellis, candidate_trellis, trigram_trellis

__all__ = [
    "CandidateTrellis",
    "SparseGrammar",
    "alignments",
    "candidate_trellis",
    "composition",
    "ctc",
    "ctc_paths",
    "dense_pcfg",
    "dependency_trees",
    "dmv",
    "edit_scripts",
    "labelled_dependency_trees",
    "placed_tag_sequences",
    "segmentations",
    "span_trees",
    "sparse_pcfg",
    "tag_sequences",
    "trigram_trellis",
]
