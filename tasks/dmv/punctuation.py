"""Heads with and without punctuation, which the model leaves out and a rule attaches."""

import numpy as np

from tasks.dmv.text import Integers, Text


def with_punctuation(text: Text, heads: Integers) -> Integers:
    """Every token's head, from the words' heads among themselves. Projective trees stay projective.

    Between words, punctuation joins the dependent of the shortest arc over it; at either end, the root word.
    In a sentence without words, the first token heads the others.
    """
    token_starts, word_starts = text.token_starts, text.word_starts
    sentence = np.repeat(np.arange(len(text.token_counts)), text.token_counts)
    words, marks = np.flatnonzero(text.is_word), np.flatnonzero(~text.is_word)
    parent = np.where(heads > 0, heads - 1 + word_starts[sentence[words]], -1)

    head_token = token_starts[sentence]
    root_token = token_starts[:-1].copy()
    root_token[sentence[words[heads == 0]]] = words[heads == 0]
    head_token[marks] = root_token[sentence[marks]]
    head_token[words] = np.where(heads > 0, words[parent], words)
    following = marks - np.arange(len(marks))
    inner = (following > word_starts[sentence[marks]]) & (following < word_starts[sentence[marks] + 1])
    if inner.any():
        head_token[marks[inner]] = words[_dependent_over(following[inner], parent)]
    return np.where(head_token == np.arange(len(head_token)), 0, head_token - token_starts[sentence] + 1)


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
    while (climbs := (parent[left] >= 0) & (parent[left] < following)).any():
        left[climbs] = parent[left[climbs]]
    while (climbs := parent[right] >= following).any():
        right[climbs] = parent[right[climbs]]
    left_is_shorter = (parent[left] >= 0) & (parent[left] - left < right - parent[right])
    return np.where((parent[right] < 0) | left_is_shorter, left, right)
