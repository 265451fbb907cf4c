"""CKY for a weighted grammar in which every binary rule exists, as in neural and compound PCFGs.

Symbols are the phrases and then the tags. A tag covers one word, and a phrase two or more. Each rule is applied in two
parts, so that no sum runs over a split point and three symbols at once:

    phrase[i, j, A]      words i to j - 1 are A; `bare` is the same before its span's score is added
    pair[i, j, B, C]     words i to j - 1 are the phrase B and then the phrase C
    opens[i, A, C]       word i is the left child of A, which still needs the symbol C
    closes[i, A, B]      word i is the right child of A, which still needs the phrase B

Time O(n^3 phrases^2 + n^2 phrases^3 + n phrases tags symbols), memory O(n^2 phrases^2).
"""

from typing import Any

import semiring
from semiring import Recurrence, Table


@semiring.builder(
    emit="batch n tags",
    rule="batch phrases symbols symbols",
    root="batch phrases",
    span="batch n n+1 symbols",
    output=semiring.Listing("span", value=(0, 1, 2), key=(0, 1)),
)
def dense_pcfg(g: Recurrence, emit: Table, rule: Table, root: Table, lengths: Any = None, span: Any = None) -> Any:
    """emit[position, tag], rule[parent, left, right], root[phrase], and optional scores span[start, stop, symbol].

    The output lists the (start, stop, symbol) of each node, sorted. Fewer than two words have no tree.
    """
    (n, tags), (phrases, symbols, _) = emit.shape, rule.shape
    if symbols != phrases + tags:
        raise semiring.SemiringError(f"rule must have {phrases} phrases + {tags} tags as children, not {symbols}")
    opens, closes = g.items("opens", n, phrases, symbols), g.items("closes", n, phrases, phrases)
    bare, phrase = (g.items(name, n + 1, n + 1, phrases) for name in ("bare", "phrase"))
    word, pair, tree = g.items("word", n, tags), g.items("pair", n + 1, n + 1, phrases, phrases), g.items("tree")
    i, a, b, c, tag, symbol = map(g.index, (n, phrases, phrases, phrases, tags, symbols))
    g.rule(word[i, tag], emit[i, tag], span[i, i + 1, phrases + tag])
    g.rule(opens[i, a, symbol], word[i, tag], rule[a, phrases + tag, symbol])
    g.rule(closes[i, a, b], word[i, tag], rule[a, b, phrases + tag])
    for w in g.steps(2, n + 1):
        i, k = g.index(n + 1 - w), g.index(2, w - 1)
        g.rule(bare[i, i + w, a], opens[i, a, phrases + tag], word[i + 1, tag], where=w == 2)
        g.rule(bare[i, i + w, a], opens[i, a, c], phrase[i + 1, i + w, c], where=w > 2)
        g.rule(pair[i, i + w, b, c], phrase[i, i + k, b], phrase[i + k, i + w, c])
        g.rule(bare[i, i + w, a], pair[i, i + w, b, c], rule[a, b, c], where=w > 3)
        g.rule(bare[i, i + w, a], phrase[i, i + w - 1, b], closes[i + w - 1, a, b], where=w > 2)
        g.rule(phrase[i, i + w, a], bare[i, i + w, a], span[i, i + w, a])
    g.rule(tree, phrase[0, n, a], root[a])
    g.exactly_one(emit, axis=0)
    return tree
