"""Each model's outputs and scores by brute force, written from its definition. None of this knows the builders."""

from functools import cache
from itertools import combinations, groupby, pairwise, product

from semiring.testing import Scored


@cache
def projective_trees(n, single_root):
    """Lists of heads in which every word descends from the root, and no two arcs cross."""

    def reaches_root(heads, word):
        for _ in range(n):
            word = word and heads[word - 1]
        return word == 0

    def crosses(heads):
        arcs = [sorted(arc) for arc in enumerate(heads, 1)]
        return any(a < c < b < d for (a, b), (c, d) in product(arcs, arcs))

    return [
        list(heads)
        for heads in product(range(n + 1), repeat=n)
        if all(reaches_root(heads, word) for word in range(1, n + 1))
        and not crosses(heads)
        and (heads.count(0) <= 1 or not single_root)
    ]


def dependency_trees(arc, single_root=True):
    for heads in projective_trees(len(arc) - 1, single_root):
        yield Scored(heads, sum(arc[head, word] for word, head in enumerate(heads, 1)))


def labelled_dependency_trees(arc, single_root=True):
    n = len(arc) - 1
    for heads, labels in product(projective_trees(n, single_root), product(range(arc.shape[2]), repeat=n)):
        arcs = list(zip(heads, labels, strict=True))
        yield Scored(arcs, sum(arc[head, word, label] for word, (head, label) in enumerate(arcs, 1)))


def tag_sequences(emit, transition):
    for tags in product(range(emit.shape[1]), repeat=len(emit)):
        yield Scored(
            tags, sum(emit[cell] for cell in enumerate(tags)) + sum(transition[pair] for pair in pairwise(tags))
        )


def placed_tag_sequences(emit, transition):
    for tags in product(range(emit.shape[1]), repeat=len(emit)):
        steps = sum(transition[t, *pair] for t, pair in enumerate(pairwise(tags), 1))
        yield Scored(tags, steps + sum(emit[cell] for cell in enumerate(tags)))


def trigram_trellis(emit, transition):
    boundary = emit.shape[1]
    for tags in product(range(boundary), repeat=len(emit)):
        padded = (boundary, boundary, *tags, boundary)
        trigrams = sum(transition[padded[i : i + 3]] for i in range(len(tags) + 1))
        yield Scored(tags, trigrams + sum(emit[cell] for cell in enumerate(tags)))


def bracketings(n):
    """A binary tree is a largest set of spans of which no two cross: it has 2n - 1."""
    words, wider = [(i, i + 1) for i in range(n)], [(i, j) for i in range(n) for j in range(i + 2, n + 1)]
    for spans in combinations(wider, max(n - 1, 0)):
        if not any(a < c < b < d for (a, b), (c, d) in product(spans, spans)):
            yield sorted([*words, *spans])


def span_trees(span):
    for spans in bracketings(len(span)):
        for labels in product(range(span.shape[2]), repeat=len(spans)):
            cells = [(i, j, label) for (i, j), label in zip(spans, labels, strict=True)]
            yield Scored(cells, sum(span[cell] for cell in cells))


def dense_pcfg(emit, rule, root, span=None):
    n, phrases = len(emit), len(root)
    for spans in bracketings(n) if n > 1 else ():
        choices = [range(phrases) if j - i > 1 else range(phrases, rule.shape[1]) for i, j in spans]
        for symbols in product(*choices):
            at = dict(zip(spans, symbols, strict=True))
            score = root[at[0, n]] + sum(emit[i, at[i, i + 1] - phrases] for i in range(n))
            score += sum(
                rule[at[i, j], at[i, k], at[k, j]] for i, j in at for k in range(n) if (i, k) in at and (k, j) in at
            )
            nodes = [(i, j, symbol) for (i, j), symbol in at.items()]
            yield Scored(nodes, score + sum(span[node] for node in nodes if span is not None))


def segmentations(segment, transition):
    n, widths, labels = segment.shape
    for count in range(n + 1):
        for sizes, chosen in product(product(range(1, widths), repeat=count), product(range(labels), repeat=count)):
            if sum(sizes) == n:
                cells = [(sum(sizes[:k]), sizes[k], chosen[k]) for k in range(count)]
                yield Scored(cells, sum(segment[cell] for cell in cells) + sum(transition[p] for p in pairwise(chosen)))


def edit_scripts(substitute, delete, insert, edit=None):
    n, m = substitute.shape
    for script in (script for length in range(n + m + 1) for script in product("SDI", repeat=length)):
        places = [(k - script[:k].count("I"), k - script[:k].count("D")) for k in range(len(script) + 1)]
        if places[-1] == (n, m):
            edits = [(i, j, "SDI".index(kind)) for (i, j), kind in zip(places, script, strict=False)]
            score = sum(insert[j] if kind == 2 else delete[i] if kind else substitute[i, j] for i, j, kind in edits)
            yield Scored(edits, score + sum(edit[cell] for cell in edits if edit is not None))


def ctc(emit, target, blank=0):
    for path in product(range(emit.shape[1]), repeat=len(emit)):
        if [symbol for symbol, _ in groupby(path) if symbol != blank] == list(target):
            yield Scored(path, sum(emit[cell] for cell in enumerate(path)))
