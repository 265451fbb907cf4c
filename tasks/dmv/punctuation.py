"""Heads with and without punctuation, which the model leaves out and a rule attaches."""

import numpy as np

from tasks.dmv.text import Integers, Text


def with_punctuation(text: Text, heads: Integers) -> Integers:
    """Every token's head, from the words' heads among themselves. Projective trees stay projective.

    Between words, punctuation joins the dependent of the shortest arc over it; at either end, the root word.
    In a sentence without words, the first token heads the others.
    """
    (words,), (marks,) = text.is_word.nonzero(), (~text.is_word).nonzero()
    if not len(marks):
        return heads
    token_starts, word_starts = text.token_starts, text.word_starts
    sentence = np.arange(len(text.token_counts)).repeat(text.token_counts)
    parent, roots = np.where(heads, heads - 1 + word_starts[sentence[words]], -1), words[heads == 0]

    root_token = token_starts[:-1].copy()
    root_token[sentence[roots]] = roots
    head_token = root_token[sentence]
    head_token[words] = words[parent]
    following, own = marks - np.arange(len(marks)), sentence[marks]
    (inner,) = ((following > word_starts[own]) & (following < word_starts[1:][own])).nonzero()
    if len(inner):
        head_token[marks[inner]] = words[_dependent_over(following[inner], parent)]
    head_token -= token_starts[sentence] - 1
    head_token[roots] = head_token[root_token[text.token_counts > 0]] = 0
    return head_token


def without_punctuation(text: Text, heads: Integers) -> Integers:
    """The words' heads among themselves, from every token's. A word under punctuation takes the word above."""
    sentence = np.repeat(np.arange(len(text.token_counts)), text.token_counts)
    parent = np.where(heads > 0, heads - 1 + text.token_starts[sentence], -1)
    above = parent[text.is_word]
    for _ in range(text.token_counts.max(initial=0)):
        under_mark = (above >= 0) & ~text.is_word[above]
        if not under_mark.any():
            break
        above[under_mark] = parent[above[under_mark]]
    position = np.cumsum(text.is_word) - text.word_starts[sentence]
    return np.where((above >= 0) & text.is_word[above], position[above], 0)


def _dependent_over(following: Integers, parent: Integers) -> Integers:
    """The dependent of the shortest arc over the gap before each of these words."""
    left, right = following - 1, following.copy()
    while np.count_nonzero(climbs := (parent[left] >= 0) & (parent[left] < following)):
        left[climbs] = parent[left[climbs]]
    while np.count_nonzero(climbs := parent[right] >= following):
        right[climbs] = parent[right[climbs]]
    left_is_shorter = (parent[left] >= 0) & (parent[left] - left < right - parent[right])
    return np.where((parent[right] < 0) | left_is_shorter, left, right)
