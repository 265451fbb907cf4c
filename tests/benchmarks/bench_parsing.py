"""Constituency parsing

Both parsers are trained on GUM train with their defaults, which were tuned on GUM dev. F1 is EVALB's, over all lengths.
Speeds are word lists in to trees out. A prepositional phrase counts as attached rightly when the parser starts one at
the same word under a parent with the same label and start; the ambiguous ones are those right after a verb's object.
NLTK's `ViterbiParser` and this PCFG read the same text: the plain treebank grammar of GUM train over tags.
"""

import functools
import math
from collections import Counter

from tasks import parsing
from tests.benchmarks.harness import (
    Row,
    Unavailable,
    benchmark,
    data_folder,
    duration,
    score_row,
    seconds,
    side_by_side,
    speed_row,
)


@functools.cache
def gum(part):
    return list(parsing.read_trees(data_folder() / "gum" / f"{part}.ptb"))


@functools.cache
def trained(model, **options):
    return parsing.train(gum("train"), model=model, **options)


def words_of(trees):
    return [tree.words() for tree in trees]


def tags_of(trees):
    return [[tag for _, tag in tree.tagged()] for tree in trees]


@benchmark
def accuracy():
    test = gum("test")
    for model, target in (("history", 77), ("pcfg", 72)):
        parser = trained(model)
        given = parsing.evaluate(test, parser.parse(words_of(test), tags_of(test)))
        yield score_row(f"`{model}`, F1 on GUM test, gold tags", given.f1, target)
        found = []
        elapsed = seconds(lambda: found.extend(parser.parse(words_of(test))))  # noqa: B023
        own = parsing.evaluate(test, found)
        yield Row(f"`{model}`, F1 on GUM test, its own tags", f"{own.f1:.2f} (tags {own.tagging_accuracy:.2f}% right)")
        yield Row(f"`{model}`, GUM test, its own tags", f"{len(test) / elapsed:,.0f} sentences a second")


def attachments(tree):
    """For the start of each PP: its parent's label and start, and whether it directly follows a verb's object."""
    found, opened, position = {}, [], 0
    for node in tree.walk():
        if isinstance(node, str):
            position += 1
        elif node is None:
            opened.pop()
        else:
            if node.label == "PP":
                parent, start, before = opened[-1]
                outer, _, outer_before = opened[-2] if len(opened) > 1 else ("", 0, [])
                verb_first = (
                    before[-2:-1] if parent == "VP" else outer_before[-2:-1] * (outer == "VP" and len(before) == 1)
                )
                ambiguous = before[-1:] == ["NP"] and any(label.startswith("VB") for label in verb_first)
                found.setdefault(position, ((parent, start), ambiguous))
            if opened:
                opened[-1][2].append(node.label)
            opened.append((node.label, position, []))
    return found


@benchmark
def attachment():
    dev = gum("dev")
    for name, parser in (("with", trained("history")), ("without", trained("history", attachment=False))):
        trees = parser.parse(words_of(dev), tags_of(dev))
        outcomes = [
            (attachments(system).get(start, [None])[0] == parent, ambiguous)
            for gold, system in zip(dev, trees, strict=True)
            for start, (parent, ambiguous) in attachments(gold).items()
        ]
        every, hard = [right for right, _ in outcomes], [right for right, ambiguous in outcomes if ambiguous]
        yield Row(
            f"Attachment on GUM dev, {name} the four-word features",
            f"{sum(every) / len(every):.1%} of {len(every)}; {sum(hard) / len(hard):.1%} of {len(hard)} ambiguous; "
            f"F1 {parsing.evaluate(dev, trees).f1:.2f}",
        )


@benchmark
def length():
    parser, text = trained("history"), [word for words in words_of(gum("dev")) for word in words][:4000]
    lengths = (10, 50, 200, 1000)
    jobs = [functools.partial(parser.parse, [text[i : i + n] for i in range(0, len(text), n)]) for n in lengths]
    times = side_by_side(*jobs, rounds=2)
    figure = " / ".join(duration(elapsed / len(text)) for elapsed in times)
    yield Row(f"`history`, time a word in sentences of {' / '.join(map(str, lengths))} words", figure)
    for model in ("history", "pcfg"):
        job = functools.partial(trained(model).parse, [text[:200]])
        yield Row(f"`{model}`, one sentence of 200 words", duration(seconds(job)))


@benchmark
def queries():
    text, history, pcfg = words_of(gum("dev"))[:50], trained("history"), trained("pcfg")
    jobs = {
        "`history`, time a word: one sentence a call / 10 best": (
            lambda: [history.parse([words]) for words in text],
            lambda: history.kbest(text, 10),
        ),
        "`pcfg`, time a word: best tree / probability / span marginals": [
            functools.partial(query, text) for query in (pcfg.parse, pcfg.log_probability, pcfg.span_marginals)
        ],
    }
    for what, calls in jobs.items():
        times = side_by_side(*calls, rounds=1)
        yield Row(what, " / ".join(duration(elapsed / sum(map(len, text))) for elapsed in times))


def plain_grammar(trees):
    counts, totals = Counter(), Counter()
    for node in (node for tree in trees for node in tree.walk() if isinstance(node, parsing.Tree) and not node.is_tag):
        counts[node.label, " ".join(repr(child.label) if child.is_tag else child.label for child in node.children)] += 1
        totals[node.label] += 1
    return "\n".join(f"{parent} -> {side} [{count / totals[parent]:.15f}]" for (parent, side), count in counts.items())


@benchmark
def against_nltk():
    try:
        import nltk
    except ImportError:
        raise Unavailable("NLTK is not installed") from None
    text = plain_grammar(gum("train"))
    ours, theirs = parsing.grammar_from_string(text), nltk.ViterbiParser(nltk.PCFG.fromstring(text), max_time=None)
    sentences = [next(tags for tags in tags_of(gum("dev")) if len(tags) == n) for n in range(6, 17, 2)]
    expected = []
    slow = seconds(lambda: expected.extend(math.log(next(theirs.parse(tags)).prob()) for tags in sentences))
    (fast,) = side_by_side(lambda: ours.parse(sentences))
    yield speed_row("PCFG, best trees of 6 sentences of 6 to 16 words", fast, slow, "NLTK's `ViterbiParser`", 200)
    gap = max(abs(parse.score - score) for parse, score in zip(ours.best(sentences), expected, strict=True))
    yield Row("The largest difference from NLTK's scores", f"{gap:.0e}", "1e-09", gap < 1e-9)
