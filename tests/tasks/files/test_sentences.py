import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks import tagging
from tasks.files.text import InputError

GOLD = [[("Dogs", "NNS"), ("bark", "VBP"), (",", ","), ("1/2", "CD")], [("#", "SYM"), ("_", "NFP")]]
TAGS = {tag for sentence in GOLD for _, tag in sentence}
COLUMNS = "Dogs\tNNS\nbark\tVBP\n,\t,\n1/2\tCD\n\n#\tSYM\n_\tNFP\n"
CONLL = "".join(
    "# a comment\n" + "".join(f"{i}\t{w}\t_\tX\t{t}\t_\t_\t_\t_\t_\n" for i, (w, t) in enumerate(sentence, 1)) + "\n"
    for sentence in GOLD
)
CLEAN = {
    "conll": CONLL,
    "columns": COLUMNS,
    "slash": "Dogs/NNS bark/VBP ,/, 1/2/CD\n\n#/SYM _/NFP\n",
    "trees": "(ROOT (S (NNS Dogs) (VBP bark) (, ,) (CD 1/2)))\n(ROOT (X (SYM #) (NFP _)))\n",
}


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "file").write_bytes(text.encode())
        return tmp_path / "file"

    return write


def retagged(path, new, **options):
    entries = tagging.SentenceFile(path, model_tags=TAGS, tags="xpos", **options)
    return "".join(entry.write([new] * len(entry)) for entry in entries)


@pytest.mark.parametrize("format", CLEAN)
@pytest.mark.parametrize(
    "change",
    [
        str,
        str.rstrip,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n"),
        lambda text: "\n\n" + text.replace("\n\n", "\n\n\n") + "\n\n",
        lambda text: text.replace("\t", "  "),
        lambda text: "# what this file is\n" + text,
    ],
)
def test_each_format_is_recognised_however_it_was_saved(file, format, change):
    path = file(change(CLEAN[format]))
    assert tagging.SentenceFile(path).format == tagging.SentenceFile(path, model_tags=TAGS).format == format
    assert tagging.read(path, tags="xpos") == GOLD


@pytest.mark.parametrize(
    "text",
    [
        'Word,POS\nDogs,NNS\nbark,VBP\n",",","\n1/2,CD\n,\n#,SYM\n_,NFP\n',
        "Dogs;NNS;\nbark;VBP;\n,;,;\n1/2;CD;\n;;\n#;SYM;\n_;NFP;\n",
        "".join('"' + line.replace("\t", '"\t"') + '"\n' if line else "\n" for line in COLUMNS.split("\n")),
        "-DOCSTART-\tO\n\n" + COLUMNS,
    ],
)
def test_columns_as_spreadsheets_and_shared_tasks_have_them(file, text):
    assert tagging.read(file(text)) == GOLD


@pytest.mark.parametrize("format", CLEAN)
def test_the_output_is_the_input_with_new_tags(file, format):
    entries = tagging.SentenceFile(file(CLEAN[format]), model_tags=TAGS, tags="xpos")
    tags = iter(tag for sentence in GOLD for _, tag in sentence)
    assert "".join(entry.write([next(tags) for _ in entry.words]) for entry in entries) == CLEAN[format]
    written = file(retagged(file(CLEAN[format]), "NEW"))
    assert tagging.read(written, tags="xpos") == [[(word, "NEW") for word, _ in sentence] for sentence in GOLD]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dogs bark\n\nand/or cats\n", "Dogs/T bark/T\n\nand/or/T cats/T\n"),
        ("Yes ,\nNo ,\n", "Yes/T ,/T\nNo/T ,/T\n"),
        ("( see above )\n", "(/T see/T above/T )/T\n"),
        ("1 2 3 4 5 6 7\n", "1/T 2/T 3/T 4/T 5/T 6/T 7/T\n"),
        ("# 1 fan\n", "#/T 1/T fan/T\n"),
        ("a\u2028b c\n", "a\u2028b/T c/T\n"),
        ("Dogs\nbark\n\nHi\n", "Dogs\tT\nbark\tT\n\nHi\tT\n"),
        ("", ""),
    ],
)
def test_untagged_text(file, text, expected):
    assert retagged(file(text), "T") == expected


def test_several_columns_need_the_tags_pointed_out(file):
    path = file("Dogs NNS B-NP\nbark VBP B-VP\n")
    with pytest.raises(InputError, match="--tag-column"):
        tagging.read(path)
    assert tagging.read(path, tag_column=3) == [[("Dogs", "B-NP"), ("bark", "B-VP")]]
    assert retagged(path, "T", tag_column=4) == "Dogs NNS B-NP T\nbark VBP B-VP T\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a/X b/Y\nc/X d\n", "line 2: expected word/TAG, found 'd'"),
        ("a\tX\nb\tY\nc\n", "line 3: expected 2 columns"),
        ("\nDogs bark loudly .\nCats sleep .\nHi\n", "line 2: found no tags"),
        (CONLL.replace("\tVBP", ""), "line 3: expected 10 columns"),
        (CONLL.replace("\tX\t", "\t_\t"), "no tagged words in the upos column"),
        ("Tag\tWord\nX\ta\n", "line 1: the words must be in the first column"),
        ("", "no tagged words"),
    ],
)
def test_a_bad_file_gets_its_line_and_cause(file, text, message):
    with pytest.raises(InputError, match=message):
        tagging.read(file(text))


WORDS = st.text('ab/#,;(é\u2028"', min_size=1, max_size=4).filter(str.strip)


@given(st.lists(st.lists(st.tuples(WORDS, st.sampled_from(["N", ",", "#"])), min_size=1), min_size=1))
def test_writing_and_then_reading_is_the_identity(tmp_path_factory, sentences):
    path = tmp_path_factory.mktemp("round") / "file"
    for format, between, after in [("text", " ", "\n"), ("columns", "\n", "\n\n")]:
        path.write_bytes("".join(between.join(word for word, _ in one) + after for one in sentences).encode())
        entries, tags = list(tagging.SentenceFile(path, format, model_tags=TAGS)), iter(sentences)
        written = (entry.write([tag for _, tag in next(tags)] if entry.words else []) for entry in entries)
        path.write_bytes("".join(written).encode())
        assert tagging.read(path, "slash" if format == "text" else format) == sentences


@pytest.mark.parametrize("text", ["( Applause . ) ( Laughter . )", "1 cup of flour and about 2 eggs"])
def test_text_is_not_taken_for_trees_or_rows(file, text):
    assert retagged(file(text), "X") == " ".join(f"{word}/X" for word in text.split()) + "\n"


@pytest.mark.parametrize("text", ["( S ( UH Hi ) )", "1 Hi hi INTJ UH Polite=No 0 root"])
def test_spaced_trees_and_rows_are_not_taken_for_text(file, text):
    assert tagging.read(file(text), tags="xpos") == [[("Hi", "UH")]]


@pytest.mark.parametrize("format", CLEAN)
def test_a_tag_column_is_never_ignored_in_silence(file, format, caplog):
    assert tagging.read(file(CLEAN[format]), tags="xpos", tag_column=2) == GOLD
    assert ("--tag-column is not used" in caplog.text) == (format != "columns")
