"""Tagging

Models have their default settings, which were tuned on EWT dev, and are scored on test sets: EWT and GUM with XPOS,
Vietnamese VTB and Telugu MTG with UPOS. GUM is out of domain for the models trained on EWT. CRFsuite runs 100 L-BFGS
iterations with c1 = c2 = 0.1 on the usual word, affix and shape features, and its times include extracting them, as
ours do. The estimator is compared on the same feature dicts, from the first 3,000 sentences of EWT train. NLTK's TnT
uses capitalisation and its own suffix model. Tagging is from lists of words to lists of tags, and is the best of
several runs over the same text, so any caches that a peer keeps are warm.
"""

import functools
import re
import tempfile
import time

from tasks import tagging
from tasks.tagging import crfsuite
from tests.benchmarks.harness import (
    SEMIRING,
    Row,
    benchmark,
    data_folder,
    duration,
    megabytes,
    run_process,
    score_row,
    seconds,
    side_by_side,
    speed_row,
)

FILES = {
    "EWT": ("ewt/train.conllu", "ewt/test.conllu", "xpos"),
    "GUM": ("ewt/train.conllu", "gum/test.ptb", "xpos"),
    "Vietnamese": ("ud/vi_vtb-ud-train.conllu", "ud/vi_vtb-ud-test.conllu", "upos"),
    "Telugu": ("ud/te_mtg-ud-train.conllu", "ud/te_mtg-ud-test.conllu", "upos"),
}
PENALTIES = {"c1": 0.1, "c2": 0.1, "max_iterations": 100}


@functools.cache
def read(file, column):
    return tagging.read(data_folder() / file, tags=column)


def corpus(name):
    train, test, column = FILES[name]
    return read(train, column), read(test, column)


def words_of(sentences):
    return [[word for word, _ in sentence] for sentence in sentences]


def tags_of(sentences):
    return [[tag for _, tag in sentence] for sentence in sentences]


@functools.cache
def _trained(trainer, file, column):
    sentences, started = read(file, column), time.perf_counter()
    return trainer(sentences), time.perf_counter() - started


def trained(trainer, name):
    """The model, and the seconds that it took."""
    return _trained(trainer, FILES[name][0], FILES[name][2])


@functools.cache
def ours(model):
    tagging.train(corpus("EWT")[0][:200], model).tag([["Warm", "zorbs"]] * 20)
    return functools.partial(tagging.train, model=model)


def shape(word):
    marks = "".join("X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in word)
    return re.sub(r"(.)\1+", r"\1", marks)


def usual_features(words):
    lower, shapes, tokens = [word.lower() for word in words], list(map(shape, words)), []
    for i, word in enumerate(lower):
        token = {"bias": 1.0, "word": words[i], "lower": word, "shape": shapes[i]}
        token.update(s1=word[-1:], s2=word[-2:], s3=word[-3:], s4=word[-4:], p1=word[:1], p2=word[:2], p3=word[:3])
        for name, j in (("-2", i - 2), ("-1", i - 1), ("+1", i + 1), ("+2", i + 2)):
            token[name] = lower[j] if 0 <= j < len(words) else "<edge>"
            if abs(j - i) == 1 and 0 <= j < len(words):
                token[name + "s3"], token[name + "shape"] = lower[j][-3:], shapes[j]
        tokens.append(token)
    return tokens


def nested_features(token):
    """The same, with the word's own in one dict, its neighbours' in another, and its affixes in a list."""
    own, near = ({name: token[name] for name in token if name[0] in firsts} for firsts in ("wl", "+-"))
    return {"bias": 1.0, "own": own, "near": near, "affixes": [name + token[name] for name in token if name[0] in "sp"]}


def python_crfsuite(sentences):
    import pycrfsuite

    trainer, tagger = pycrfsuite.Trainer(verbose=False), pycrfsuite.Tagger()
    for words, tags in zip(words_of(sentences), tags_of(sentences), strict=True):
        trainer.append(usual_features(words), tags)
    trainer.set_params(PENALTIES | {"feature.possible_transitions": True})
    with tempfile.NamedTemporaryFile() as file:
        trainer.train(file.name)
        tagger.open(file.name)
    return lambda text: [tagger.tag(usual_features(words)) for words in text]


def nltk_tnt(sentences):
    from nltk.tag.tnt import TnT

    tagger = TnT(C=True)
    tagger.train(sentences)
    return lambda text: tags_of(map(tagger.tag, text))


def peer_accuracy(peer, name):
    test = corpus(name)[1]
    return 100 * crfsuite.metrics.flat_accuracy_score(tags_of(test), trained(peer, name)[0](words_of(test)))


def against(model, peer, peer_name, name):
    score = tagging.evaluate(trained(ours(model), name)[0], corpus(name)[1]).accuracy
    theirs = peer_accuracy(peer, name)
    return Row(f"`{model}` on {name}, accuracy", f"{score:.2f}", f"{peer_name}'s {theirs:.2f}", score >= theirs)


def speed_rows(model, peer, peer_name, target):
    tagger, theirs, text = trained(ours(model), "EWT")[0], trained(peer, "EWT")[0], words_of(corpus("EWT")[1])
    times = side_by_side(lambda: tagger.tag(text), lambda: theirs(text), rounds=3)
    yield speed_row(f"`{model}` tagging EWT test, again and again", *times, peer_name, target)
    times = side_by_side(lambda: [tagger.tag([words]) for words in text[:200]], lambda: theirs(text[:200]), rounds=3)
    yield speed_row(f"`{model}`, one sentence a call", times[0] / 200, times[1] / 200, peer_name)


@benchmark
def accuracy():
    targets = {"baseline": (), "hmm": (94.6, 80), "memm": (), "crf": (95.3, 82), "perceptron": (95.2, 81)}
    for model, target in targets.items():
        tagger, elapsed = trained(ours(model), "EWT")
        result = tagging.evaluate(tagger, corpus("EWT")[1])
        yield score_row(f"`{model}` on EWT, all words (trained in {duration(elapsed)})", result.accuracy, *target[:1])
        yield score_row(f"`{model}` on EWT, unknown words", result.unknown_accuracy, *target[1:])


@benchmark
def suboptimalities():
    for model in ("hmm", "memm", "crf"):
        tagger, test = trained(ours(model), "EWT")[0], corpus("EWT")[1]
        viterbi, beam, greedy = (tagging.evaluate(tagger, test, decoder) for decoder in ("viterbi", "beam", "greedy"))
        figure = (
            f"{viterbi.suboptimal} / {beam.suboptimal} / {greedy.suboptimal}; "
            f"gold ruled out in {viterbi.ruled_out_sentences} of {viterbi.sentences:,} sentences"
        )
        met = viterbi.suboptimal == 0 < greedy.suboptimal
        yield Row(f"`{model}` sub-optimalities: Viterbi / beam / greedy", figure, "none / - / some", met)


@benchmark
def queries():
    text = words_of(corpus("EWT")[1])[:1000]
    for model in ("hmm", "memm", "crf"):
        tagger = trained(ours(model), "EWT")[0]
        calls = (tagger.tag,), (tagger.marginals,), (tagger.nbest, 5), (tagger.tag, "beam")
        times = side_by_side(*(functools.partial(query, text, *rest) for query, *rest in calls), rounds=2)
        figure = " / ".join(duration(elapsed / sum(map(len, text))) for elapsed in times)
        yield Row(f"`{model}`, time a word: Viterbi / marginals / 5 best / beam", figure)


@benchmark
def hmm_against_tnt():
    # TnT remembers each word that it has tagged, and we remember none, so its first pass is timed as well.
    tagger, text = trained(ours("hmm"), "EWT")[0], words_of(corpus("EWT")[1])
    first_pass = min(seconds(functools.partial(nltk_tnt(corpus("EWT")[0]), text)) for _ in range(3))
    (own,) = side_by_side(lambda: tagger.tag(text))
    yield speed_row("`hmm` tagging EWT test, text that TnT has not met", own, first_pass, "NLTK's TnT", 20)
    yield from speed_rows("hmm", nltk_tnt, "NLTK's TnT", 20)
    for name in ("GUM", "Vietnamese", "Telugu"):
        yield against("hmm", nltk_tnt, "TnT", name)


@benchmark
def crf_against_crfsuite():
    times = [trained(trainer, "EWT")[1] for trainer in (ours("crf"), python_crfsuite)]
    yield speed_row("`crf` training on EWT", *times, "python-crfsuite", 8)
    yield from speed_rows("crf", python_crfsuite, "python-crfsuite", 8)
    yield against("memm", python_crfsuite, "CRFsuite", "EWT")
    for name in ("GUM", "Vietnamese", "Telugu"):
        yield against("crf", python_crfsuite, "CRFsuite", name)


@benchmark
def estimator():
    import sklearn_crfsuite

    sentences = corpus("EWT")[0][:3000]
    X, y = list(map(usual_features, words_of(sentences))), tags_of(sentences)
    models = [kind(all_possible_transitions=True, **PENALTIES) for kind in (crfsuite.CRF, sklearn_crfsuite.CRF)]
    models[0].fit(X[:50], y[:50])
    times = [seconds(functools.partial(model.fit, X, y)) for model in models]
    yield speed_row("The estimator's `fit`", *times, "sklearn-crfsuite", 3)
    loss, theirs = (model.training_log_.last_iteration["loss"] for model in models)
    yield Row("The estimator's loss", f"{loss:,.2f}", f"CRFsuite's {theirs:,.2f}", loss <= theirs * (1 + 1e-6))
    times = side_by_side(*(functools.partial(model.predict, X[:1000]) for model in models), rounds=2)
    yield speed_row("The estimator's `predict`", *times, "sklearn-crfsuite", 2)
    times = side_by_side(*(lambda model=model: list(map(model.predict_single, X[:500])) for model in models), rounds=3)
    yield speed_row("The estimator's `predict_single`", times[0] / 500, times[1] / 500, "sklearn-crfsuite")
    times = side_by_side(*(functools.partial(model.predict_marginals, X[:500]) for model in models), rounds=2)
    yield speed_row("The estimator's `predict_marginals`", *times, "sklearn-crfsuite")
    nested = [list(map(nested_features, sequence)) for sequence in X[:1000]]
    for model in models:
        model.set_params(max_iterations=5).fit(nested, y[:1000])
    times = side_by_side(*(functools.partial(model.predict, nested) for model in models), rounds=2)
    yield speed_row("The estimator's `predict`, on nested dicts and lists", *times, "sklearn-crfsuite", 1)


@benchmark
def command():
    for model in ("hmm", "crf"):
        with tempfile.TemporaryDirectory() as folder:
            trained(ours(model), "EWT")[0].save(f"{folder}/model")
            usage = run_process(SEMIRING, "tag", "run", f"{folder}/model", data_folder() / FILES["EWT"][0])
        figure = f"{duration(usage.seconds)}, {megabytes(usage.peak_bytes)}"
        yield Row(f"`semiring tag run` with `{model}` on EWT train, the whole process", figure)
