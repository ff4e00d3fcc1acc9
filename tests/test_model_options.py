"""--model, as a command: its options, its refusals, and whom it leaves out."""

import shutil

import numpy as np
import pandas as pd
import pytest
from denoised import write_table
from drug_study import PEOPLE, N, arguments, at_other_site, designs_with
from studies import run, table, write

from vga_fmri.cli.arguments import parse_settings
from vga_fmri.errors import InputError
from vga_fmri.group.cohort import gather_cohort


@pytest.fixture
def copy(modelled, tmp_path):
    return shutil.copytree(modelled, tmp_path / "copy")


def test_analyses_stand_side_by_side_and_follow_the_table(copy, capsys):
    before = {path: path.read_bytes() for path in copy.glob("out/[gs]*/**/*.*")}
    write_table(copy / "participants.tsv", PEOPLE.assign(age=PEOPLE.age.mask(PEOPLE.index == 2)))
    assert run(*arguments(copy, "group", "--model=age", "--name=age", "--graph=vg")) == 0
    assert "sub-03 is left out of the model: no age" in capsys.readouterr().err
    assert table(copy / "out/group-age", "tests.tsv")["n_participants"].tolist() == [13, 13, 10]
    assert "Nothing survives" in (copy / "out/group-age/index.html").read_text()
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_spreadsheets_table_gives_the_same_design(copy):
    def columns():
        settings = parse_settings(arguments(copy, "group", "--model=group + age"))
        return [
            np.hstack([d.term.tested, d.term.nuisance]).tolist()
            for d in gather_cohort(settings).designs
        ]

    clean = columns()
    typed = PEOPLE.assign(participant_id=range(1, N + 1), age=PEOPLE.age * 1.0)[::-1]
    write(
        copy / "participants.tsv",
        typed.rename(columns=str.title).to_csv(sep=";", decimal=",", index=False).encode("utf-16"),
    )
    assert columns() == clean


@pytest.mark.parametrize("level", ["check", "group"])
@pytest.mark.parametrize(
    ("people", "options", "words"),
    [
        (
            PEOPLE,
            ["--model=grup"],
            "has such a column. Add it, or use group.",
        ),
        (PEOPLE[1:], ["--model=group"], "participants.tsv: no row for sub-01"),
        (PEOPLE.assign(group=["a"] + ["b"] * 13), ["--model=group"], "a is a group of one, sub-01"),
        (PEOPLE.assign(group="a"), ["--model=group"], "everyone's group is a"),
        (
            PEOPLE.assign(months=12 * PEOPLE.age),
            ["--model=age + months"],
            "the other terms determine",
        ),
        (PEOPLE.assign(age=["89+", *PEOPLE.age[1:]]), ["--model=age"], "line 2: age is '89+' here"),
        (
            PEOPLE.assign(group=["Patient", *PEOPLE.group[1:]]),
            ["--model=group"],
            "Spell each level",
        ),
        (
            pd.concat([PEOPLE, PEOPLE[:1].assign(age=1)]),
            ["--model=age"],
            "line 2 is for sub-01 too",
        ),
        (PEOPLE, ["--model=group +"], "--model 'group +': "),
        (PEOPLE, ["--model=y ~ group"], "only the right side"),
        (PEOPLE, ["--model=np.log(age - 22)"], "not finite for everyone"),
        (PEOPLE, ["--model=group", "--test=age"], "age is no term of the model. Choose from group"),
        (PEOPLE, ["--model=0 + group"], "without an intercept"),
        (PEOPLE, ["--model=group - 1"], "without an intercept"),
        (PEOPLE, ["--model=group", "--test=1"], "Without --model, each stage's mean"),
        (PEOPLE, ["--model=1"], "drop --model"),
        (PEOPLE, ["--model=group + age^2"], "write I(age**2)"),
        (PEOPLE, ["--model=group + age + age:age"], "write I(age**2)"),
        (PEOPLE, ["--model=group:age"], "Write group * age"),
        (
            PEOPLE.assign(stage="early"),
            ["--model=stage"],
            "participants.tsv: it has a column stage",
        ),
        (PEOPLE.assign(mean_fd=0.1), ["--model=age + mean_fd"], "it has a column mean_fd"),
        (PEOPLE, ["--model=trend(group)"], "group has no order. Give --order"),
        (PEOPLE, ["--order", "W", "deep"], "deep is no condition"),
        (PEOPLE, ["--compare=session=a:c"], "choose two levels from a, b"),
        (PEOPLE, ["--model=age", "--compare=group=patient:control"], "Add it to --model"),
    ],
)
def test_what_cannot_be_asked_gets_one_message(
    modelled, tmp_path, capsys, level, people, options, words
):
    for path in modelled.iterdir():
        if path.name not in ("participants.tsv", "runs.tsv"):
            (tmp_path / path.name).symlink_to(path)
    write_table(tmp_path / "participants.tsv", people)
    shutil.copy(modelled / "runs.tsv", tmp_path)
    assert run(*arguments(tmp_path, level, *options)) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert words in message


def test_a_submitted_group_job_carries_the_model(copy, capsys):
    options = "--model=pill * stage", "--test=pill:stage", "--name=a", "--submit=slurm", "--dry-run"
    assert run(*arguments(copy, "all", *options)) == 0
    assert "'--model=pill * stage' --test pill:stage --name=a" in capsys.readouterr().out


def test_groups_that_differ_in_repetition_time_are_not_compared(modelled):
    with pytest.raises(InputError, match="the unlike repetition times determine it"):
        designs_with(modelled, at_other_site(list(PEOPLE.participant_id[:6])), "--model=group")


def test_whoever_is_left_out_is_named_with_the_reason(modelled):
    def thinned(cell):
        return (
            (cell.participant, cell.stage) != ("sub-05", "N2")
            and (cell.participant, cell.session) != ("sub-06", "a")
            and cell
        )

    *_, design = designs_with(modelled, thinned, "--model=pill")
    assert design.left_out == {
        **dict.fromkeys(PEOPLE.participant_id[:4], "no N2"),
        "sub-05": "too few volumes of N2 in stretches that hold a window",
        "sub-06": "too few of their cells to compare the levels of pill",
    }
