PAIRS = "W AI N\nW A I N\n\nN\nA B C D\n\nN AI N\nN A I N\n9 9 9 9\n"


def test_em_writes_the_table_the_log_and_every_pair(command, tmp_path):
    result = command("align", "em", 10, "out.viterbi", stdin=PAIRS)
    assert result.stdout == "AI : A I # 1\nN : N # 1\nW : W # 1\n"
    assert result.stderr.count("standard input, line 4: no alignment") == 1
    assert result.stderr.count("corpus prob= ") == 10
    aligned = "W AI N\nW A I N\n1 2 2 3\nN\nA B C D\n\nN AI N\nN A I N\n1 2 2 3\n"
    assert (tmp_path / "out.viterbi").read_text() == aligned

    (tmp_path / "table").write_text(result.stdout)
    assert command("align", "run", "table", "-", stdin=PAIRS).stdout == aligned
    assert command("align", "diff", "out.viterbi", "-", stdin=aligned.replace("1 2 2 3", "1 2 3 3", 1)).stdout == "1\n"


def test_train_run_and_export(command):
    pairs = "o x\tAA K S\no\tAA\nx e\tK S\nx\tK S\n"
    command("align", "train", "-", "-o", "model", "--target", "0-2", stdin=pairs)
    assert command("align", "run", "model", "-", stdin=pairs).stdout.splitlines()[0] == "o x\tAA K S\t1 2 2"
    listed = command("align", "run", "model", "-", "--nbest", 1, "--output-format", "m2m", stdin="x e\tK S").stdout
    assert listed.startswith("x|e|\tK:S|_|\t1\t")
    assert "(0 (0 e *e* 1))" in command("align", "export", "model", "--threshold", 0.1).stdout


def test_estimate_and_count(command):
    aligned = "B OW T\nB O O T O\n1 2 2 3 3\nT EH S T\nT E S U T O\n1 2 3 3 4 4\n"
    table = command("align", "estimate", "-", stdin=aligned).stdout
    assert table.endswith("T : T O # 0.666666666667\nT : T # 0.333333333333\n")
    assert command("align", "count", "-", "--top", 1, stdin=aligned).stdout == "10\tT EH S T\tT E S U T O\n"


def test_bad_input_names_the_line_and_keeps_the_old_file(command, tmp_path):
    (tmp_path / "out").write_text("old")
    assert "standard input, line 4: " in command("align", "em", 1, "out", stdin="A\nB\n\nC\n", status=1).stderr
    assert (tmp_path / "out").read_text() == "old"


def test_a_table_may_come_through_a_pipe(command, tmp_path):
    table = "L : R # 1\n"
    (tmp_path / "input").write_text("R\n")
    assert "(0 (0 L R 1))" in command("align", "export", "-", stdin=table).stdout
    assert command("decode", "-", "--input", "input", stdin=table).stdout == "L 1\n"
    refused = command("align", "export", "-", "--output-format", "table", "--symbols", "out", stdin=table, status=2)
    assert "--symbols goes with" in refused.stderr
