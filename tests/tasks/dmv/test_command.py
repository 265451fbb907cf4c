import json
import random

import pytest

from tasks import dmv, tagging
from tasks.dmv import conll
from tasks.dmv.report import write_report
from tasks.files.conll import read_conll
from tests.tasks.dmv.conftest import METHODS, PAIRS, SAMPLE, is_projective_tree

AWKWARD = """# text = Don't stop
1-2\tDon't\t_\t_\t_\t_\t_\t_\t_\t_
1\tDo\tdo\tAUX\tVB\t_\t_\taux\t_\t_
2\tn't\tnot\tPART\tRB\t_\t_\t_\t_\tKept=Yes
3\tsto p\tstop\tVERB\tVB\t_\t_\t_\t_\t_
3.1\tit\t_\t_\t_\t_\t_\t_\t_\t_
4\t#\t#\tPUNCT\t.\t_\t_\t_\t_\t_

"""


def with_gold_columns(path, cell):
    rows = [line.split("\t") for line in SAMPLE.read_text().split("\n")]
    path.write_text("\n".join("\t".join(row[:6] + [cell() for _ in row[6:]]) for row in rows))
    return path


@pytest.fixture
def saved(tmp_path, model):
    model.save(tmp_path / "model")


@pytest.mark.parametrize("name", METHODS)
def test_no_method_reads_the_gold_columns(tmp_path, name):
    files = []
    for path in (SAMPLE, with_gold_columns(tmp_path / "blank", lambda: "_")):
        dmv.train(conll.tokens(read_conll(path), "upos"), **METHODS[name], iterations=2).save(tmp_path / "model")
        files.append((tmp_path / "model").read_bytes())
    assert files[0] == files[1]


def test_train_parse_and_eval_with_scrambled_gold_columns(command, tmp_path, model):
    rng = random.Random(0)
    scrambled = with_gold_columns(tmp_path / "scrambled", lambda: rng.choice(["_", "0", "99", "x"]))
    assert "Prior: universal" in command("dmv", "train", scrambled, "-o", "model").stderr
    model.save(tmp_path / "expected")
    assert (tmp_path / "model").read_bytes() == (tmp_path / "expected").read_bytes()

    (tmp_path / "parsed").write_text(command("dmv", "parse", "model", scrambled).stdout)
    assert [sentence.heads() for sentence in read_conll(tmp_path / "parsed")] == model.parse(PAIRS)
    scores = json.loads(command("dmv", "eval", SAMPLE, "parsed", "--json").stdout)
    assert scores["all_tokens"]["tokens"] == sum(map(len, PAIRS))
    assert scores["no_punctuation"]["system"] > 80


def test_parsing_changes_only_column_seven(command, saved):
    output = command("dmv", "parse", "model", "-", stdin=AWKWARD).stdout
    rows, given = ([line.split("\t") for line in text.split("\n")] for text in (output, AWKWARD))
    assert [row[:6] + row[7:] for row in rows] == [row[:6] + row[7:] for row in given]
    assert [row[6] for row in rows[1:7]] == ["_", "3", "3", "0", "_", "3"]


def test_kbest_with_confidence_can_be_drawn(command, saved, tmp_path):
    output = command("dmv", "parse", "model", "-", "-k", 2, "--confidence", stdin=AWKWARD).stdout
    assert output.startswith("# text = Don't stop\n# rank = 1\n# log_probability = ")
    assert output.count("Kept=Yes|Confidence=") == 2
    command("dmv", "draw", "-", "--sentence", 2, "-o", "tree.svg", stdin=output)
    assert "sto p" in (tmp_path / "tree.svg").read_text()


def test_untagged_text_needs_no_options(command, tmp_path):
    (tmp_path / "text").write_text("\n".join(" ".join(word for word, _ in sentence) for sentence in PAIRS))
    assert "Brown clusters" in command("dmv", "train", "text", "--text", "-o", "model", "--iterations", 2).stderr
    (tmp_path / "parsed").write_text(command("dmv", "parse", "model", "text", "--text").stdout)
    assert [is_projective_tree(sentence.heads()) for sentence in read_conll(tmp_path / "parsed")] == [True] * len(PAIRS)


@pytest.mark.parametrize("between", [" ", "\n"])
def test_a_tagger_can_feed_the_parser(command, saved, tmp_path, model, between):
    tagger, words = tagging.train(PAIRS, "hmm"), [[word for word, _ in sentence] for sentence in PAIRS]
    tagger.save(tmp_path / "tagger")
    tagged = command("tag", "run", "tagger", "-", stdin="\n\n".join(map(between.join, words))).stdout
    (tmp_path / "parsed").write_text(command("dmv", "parse", "model", "-", stdin=tagged).stdout)
    pairs = [list(zip(*both, strict=True)) for both in zip(words, tagger.tag(words), strict=True)]
    parsed = list(read_conll(tmp_path / "parsed"))
    assert list(conll.tokens(parsed, "upos")) == pairs
    assert [sentence.heads() for sentence in parsed] == model.parse(pairs)


def test_tags_from_other_formats_keep_to_their_column(command, saved, tmp_path):
    penn = "The/DT dog/NN barks/VBZ ./.\n"
    command("dmv", "train", "-", "-o", "penn", stdin=penn)
    assert dmv.load(tmp_path / "penn").column == "xpos"
    assert command("dmv", "parse", "penn", "-", stdin=penn).stdout.startswith("1\tThe\t_\t_\tDT\t_\t2\t")
    assert "such as 'DT', are new to the model" in command("dmv", "parse", "model", "-", stdin=penn).stderr
    assert "found no tags" in command("dmv", "parse", "model", "-", stdin="The dog barks\n", status=1).stderr
    wide = "Dogs\tdog\tNOUN\nbark\tbark\tVERB\n"
    for text in (wide, "1\t1\tNUM\n" + wide):
        assert "--tag-column" in command("dmv", "parse", "model", "-", stdin=text, status=1).stderr
    parsed = command("dmv", "parse", "model", "-", "--tag-column", 3, stdin=wide).stdout
    assert parsed.startswith("1\tDogs\t_\tNOUN\t_\t_\t2\t")


def test_bad_input_is_named_by_line(command, saved, tmp_path):
    long = "".join(f"{n}\tw\t_\tNOUN\t_\t_\t_\t_\t_\t_\n" for n in range(1, 80_001))
    error = command("dmv", "parse", "model", "-", stdin=AWKWARD + long, status=1).stderr
    assert "line 9: the sentence comes to 80,000 words" in error
    error = command("dmv", "train", "-", "-o", "other", stdin=long, status=1).stderr
    assert "line 1: the sentence comes to 80,000 words" in error
    assert "has no tags" in command("dmv", "parse", "model", SAMPLE, "--tags", "xpos", status=1).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("keeper", "sleeper"), "line 4: the words differ"),
        (lambda text: text[: text.rindex("1\tListen")], "it ends before the sentence at"),
        (lambda text: text + text, "ends before this sentence"),
        (lambda text: text.replace("\t3\t_", "\t33\t_", 1), "line 2: head 33 is out of range"),
    ],
)
def test_eval_refuses_files_that_do_not_match(tmp_path, change, message):
    (tmp_path / "system").write_text(change(SAMPLE.read_text()))
    with pytest.raises(ValueError, match=message):
        conll.evaluate_files(SAMPLE, tmp_path / "system")


def test_the_report_keeps_likelihood_apart_from_oracles(tmp_path):
    sentences = list(read_conll(SAMPLE))
    runs = {"default": {}, "short": {"prior": "none", "iterations": 1}, "a|b": {"prior": "none", "iterations": 9}}
    default, short, longer = write_report(sentences[:25], sentences[25:], tmp_path, runs)
    assert longer.curves[0][1] == short.train_log_likelihood < longer.curves[0][-1] == longer.train_log_likelihood
    page = (tmp_path / "report.md").read_text()
    assert "| Best likelihood on train (no gold trees) | a\\|b |" in page
    assert "| **Oracle:** best accuracy on test | default |" in page
    assert page.count("other classes") == 2
    assert "Convergence rule" in (tmp_path / "likelihood.svg").read_text()
    for name, outcome, part in (("train-best-likelihood", longer, PAIRS[:25]), ("test-oracle", default, PAIRS[25:])):
        assert [sentence.heads() for sentence in read_conll(tmp_path / f"{name}.conll")] == outcome.model.parse(part)


def test_the_report_needs_no_training_trees(command, tmp_path):
    (tmp_path / "runs.toml").write_text('[mine]\nprior = "none"\nmax-length = 5\niterations = 2\n')
    blank = with_gold_columns(tmp_path / "blank", lambda: "_")
    command("dmv", "report", blank, SAMPLE, "-o", "out", "--runs", "runs.toml")
    assert "best accuracy on train" not in (tmp_path / "out" / "report.md").read_text()


def test_parsing_again_leaves_nothing_of_the_earlier_parse(command, saved):
    def parse(text, *options):
        return command("dmv", "parse", "model", "-", *options, stdin=text).stdout

    plain, ranked = parse(AWKWARD), parse(AWKWARD, "-k", 2, "--confidence")
    assert parse(ranked) == 2 * plain
    assert parse(ranked, "-k", 2, "--confidence") == 2 * ranked


def test_untagged_text_has_the_taggers_tokens(tmp_path):
    (tmp_path / "text").write_text("10\u00a0000 dogs\n\n# a\u2028b\n", "utf-8")
    found = [(sentence.line, sentence.words) for sentence in conll.read_untagged(tmp_path / "text")]
    assert found == [(1, ["10\u00a0000", "dogs"]), (3, ["#", "a\u2028b"])]
