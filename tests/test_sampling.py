"""Runs at unlike repetition times."""

import pandas as pd
import pytest
from denoised import region_series, write_table
from studies import events, plans, run, table, write


def study(root, *runs, n=6):
    """Each participant has these runs: a stage and a repetition time each."""
    rows = []
    for subject in range(n):
        for index, (stage, seconds) in enumerate(runs):
            name = f"{subject}-{index}"
            bold = write_table(root / f"{name}.tsv", region_series(10 * subject + index)[:150])
            labels = write(root / f"{name}.txt", events((0, 150 * seconds, stage)))
            rows.append([subject, bold, seconds, labels])
    listed = pd.DataFrame(rows, columns=["subject", "bold", "repetition_time", "stages"])
    return "--runs", write_table(root / "runs.tsv", listed), "--graph=vg"


@pytest.mark.parametrize("level", ["check", "all"])
def test_a_contrast_that_was_asked_for_is_refused(tmp_path, capsys, level):
    options = study(tmp_path, ("W", 1), ("N2", 3), n=1)
    assert run(tmp_path, tmp_path / "out", level, *options, "--contrast", "W:N2") == 1
    assert "WvsN2 have unlike repetition times (1 and 3 s)" in capsys.readouterr().err


def test_a_default_contrast_is_left_out_and_pooling_is_told(tmp_path, capsys):
    assert run(tmp_path, tmp_path / "out", "all", *study(tmp_path, ("W", 1), ("N2", 3))) == 0
    assert table(tmp_path / "out", "tests.tsv")["n_participants"].tolist() == [6, 6, 0]
    page = (tmp_path / "out/index.html").read_text()
    assert "sub-0: unlike repetition times in the two" in page
    assert "are pooled: 1 s for sub-0" in page and "are pooled" in capsys.readouterr().err


def test_a_contrast_pairs_like_with_like_and_rounding_is_alike(tmp_path):
    (plan,) = plans(tmp_path, *study(tmp_path, ("W", 1), ("W", 2.1), ("N2", 2.0999), n=1))
    matched = [
        piece.bold for s in plan.samples(plan.usable_segments) if s.pair for piece in s.pieces
    ]
    assert [name[-7:] for name in matched] == ["0-1.tsv", "0-2.tsv"]
    assert "(1 and 2.0999 s)" in plan.notes[0]
    assert plans(tmp_path, *study(tmp_path, ("W", 0.72), ("N2", 0.719), n=1))[0].notes == ()
