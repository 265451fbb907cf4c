"""Part-of-speech taggers and sequence labellers.

model = tagging.train(word_tag_lists, model="crf")
model.tag(word_lists)
"""

from tasks.files.sentences import SentenceFile, read
from tasks.tagging.evaluation import Ablation, Errors, Evaluation, ablate, evaluate
from tasks.tagging.local_scorer import LocalScorer, LocalTagger
from tasks.tagging.options import Options
from tasks.tagging.report import write_report
from tasks.tagging.tagger import Tagger, Tagging, TrainedTagger
from tasks.tagging.training import load, train

__all__ = [
    "Ablation",
    "Errors",
    "Evaluation",
    "LocalScorer",
    "LocalTagger",
    "Options",
    "SentenceFile",
    "Tagger",
    "Tagging",
    "TrainedTagger",
    "ablate",
    "evaluate",
    "load",
    "read",
    "train",
    "write_report",
]
