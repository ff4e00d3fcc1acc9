"""--model, from participants.tsv to results.tsv."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from denoised import write_table
from oracle import asymmetry, levelled
from scipy import signal
from statsmodels.stats.anova import AnovaRM, anova_lm
from studies import events, run, table, write

import vga_fmri as vga
from vga_fmri.cli.arguments import parse_settings
from vga_fmri.demo.study import spiky_noise
from vga_fmri.group.cohort import gather_cohort
from vga_fmri.group.models import model_designs
from vga_fmri.group.tests import run_tests

N, REGIONS = 14, ["by_group", "by_drug", "by_depth", "plain"]
PEOPLE = pd.DataFrame({
    "participant_id": [f"sub-{n:02}" for n in range(1, N + 1)],
    "group": ["patient"] * 6 + ["control"] * 8,
    "age": [31, 45, 52, 38, 60, 49, 22, 35, 28, 41, 25, 33, 47, 30],
})  # fmt: skip


def write_study(root):
    """Two sessions each. The first four participants lack N2, and others have more of it."""
    rows = []
    for number, person in enumerate(PEOPLE.itertuples(), 1):
        lengths = {"W": 120, "N1": 120} | ({"N2": 80 + 10 * number} if number > 4 else {})
        stages = np.repeat(list(lengths), list(lengths.values()))
        onsets = np.cumsum([0, *lengths.values()])
        labels = events(
            *((2 * a, 2 * n, s) for a, (s, n) in zip(onsets, lengths.items(), strict=False))
        )
        write(root / f"{number}.tsv", labels)
        drugs = ["drug", "placebo"][:: (-1) ** number]
        sessions = pd.DataFrame({"session_id": ["ses-a", "ses-b"], "pill": drugs})
        write_table(
            root / person.participant_id / f"{person.participant_id}_sessions.tsv", sessions
        )
        for session, pill in zip("ab", drugs, strict=True):
            random, n = np.random.default_rng([number, ord(session)]), len(stages)
            series = signal.lfilter([1], [1, -0.4], random.normal(size=(len(REGIONS), n)))
            depth = pd.Series(stages).map({"W": 0, "N1": 1, "N2": 2}).to_numpy()
            for row, size in enumerate(
                [3 * (person.group == "patient"), -3 * (pill == "drug"), 1.5 * depth]
            ):
                series[row] += size * spiky_noise(random, (n,))
            bold = write_table(
                root / f"{number}{session}.tsv", pd.DataFrame(series.T, columns=REGIONS)
            )
            motion = pd.DataFrame(
                {"framewise_displacement": random.uniform(0, 0.1 + 0.02 * number, n)}
            )
            confounds = write_table(root / f"{number}{session}_fd.tsv", motion)
            rows.append((f"{number:02}", session, bold.name, 2, f"{number}.tsv", confounds.name))
    columns = ["subject", "session", "bold", "repetition_time", "stages", "confounds"]
    write_table(root / "runs.tsv", pd.DataFrame(rows, columns=columns))
    write_table(root / "participants.tsv", PEOPLE)


def arguments(root, level, *options):
    return [str(a) for a in (root, root / "out", level, "--runs", root / "runs.tsv", *options)]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    write_study(root)
    assert run(*arguments(root, "all", "--model", "group + age", "--name=groups")) == 0
    return root


@pytest.fixture(scope="module")
def cells(study):
    cells = table(study / "out", "regions.tsv").merge(PEOPLE).rename(columns={"asymmetry_vg": "y"})
    is_even = cells["participant_id"].str[-2:].astype(int) % 2 == 0
    return cells.assign(pill=np.where(is_even == (cells["session"] == "a"), "drug", "placebo"))


@pytest.fixture
def copy(study, tmp_path):
    return shutil.copytree(study, tmp_path / "copy")


def signed_results(root, folder, *options):
    """The signed VG's results by contrast and region, without a report."""
    cohort = gather_cohort(
        parse_settings(arguments(root, "group", "--n-permutations=199", *options))
    )
    return {
        (design.name, result["region"]): result
        for design in cohort.designs
        for finding in run_tests(cohort, design, folder).findings
        if finding.test == "signed-vg"
        for result in finding.results
    }


def pooled(cells, *keys):
    totals = cells.assign(y=cells.y * cells.n_volumes, mean_fd=cells.mean_fd * cells.n_volumes)
    totals = totals.groupby(["participant_id", *keys])[["y", "mean_fd", "n_volumes"]].sum()
    return (
        totals[["y", "mean_fd"]].div(totals.n_volumes, axis=0).join(totals.n_volumes).reset_index()
    )


def assert_equal(result, formula, rows, column):
    fit = smf.wls(formula, rows, weights=rows.n_volumes).fit()
    expected = [
        fit.params[column],
        *fit.conf_int().loc[column],
        fit.tvalues[column],
        fit.pvalues[column],
    ]
    found = [result[key] for key in ("effect", "ci_low", "ci_high", "statistic", "p")]
    assert found == pytest.approx(expected, rel=2e-3, abs=1e-6)


def test_the_regions_table_holds_each_sessions_own_windows(study, cells):
    assert len(cells) == (3 * N - 4) * 2 * len(REGIONS)
    row = cells.set_index(["participant_id", "session", "stage", "region"]).loc[
        "sub-02", "b", "N1", "by_group"
    ]
    series = table(study, "2b.tsv")["by_group"].to_numpy()
    windows = table(study, "sub-02_timecourse.tsv").query("bold == '2b.tsv' and stage == 'N1'")
    values = [asymmetry(levelled(series[int(onset) // 2 :][:32])) for onset in windows["onset"]]
    assert row.y == pytest.approx(np.average(values, weights=windows["weight"]), abs=1e-5)
    assert row.n_volumes == 119  # the first is in the narrowest margin
    assert row.mean_fd == pytest.approx(table(study, "2b_fd.tsv")[120:].mean(axis=None), rel=1e-5)


def test_groups_with_a_covariate_equal_statsmodels(study, cells):
    results = table(study / "out/group-groups", "results.tsv")
    assert set(results["term"]) == {"group"} and set(results["contrast"]) == {"W", "N1", "N2"}
    for _, result in results.query("test == 'signed-vg'").iterrows():
        rows = pooled(cells[(cells.stage == result.contrast) & (cells.region == result.region)])
        assert_equal(result, "y ~ group + age", rows.merge(PEOPLE), "group[T.patient]")


def test_only_the_planted_difference_is_found_and_told(study):
    results = vga.load(study / "out", "groups")
    found = results.table().query("test == 'combined' and p_study <= 0.05")
    assert set(found["region"]) == {"by_group"} and set(found["side"]) == {"peaks"}
    claim = "In W, group (patient minus control) leans towards peaks in the region by_group"
    page = (study / "out/group-groups/index.html").read_text()
    assert results.findings[0].startswith(claim) and claim in page
    assert "sessions are pooled in 14 participants" in page and 'href="../sub-01.html"' in page


def test_the_controls_equal_statsmodels(study, cells):
    rows = cells.query("stage == 'W' and region == 'by_group'")
    early = pooled(rows.assign(y=rows["asymmetry_vg_first_half"])).merge(PEOPLE)
    fits = {
        "Beyond it": ("y ~ group + age + mean_fd", pooled(rows).merge(PEOPLE)),
        "first half": ("y ~ group + age", early),
    }
    page = (study / "out/group-groups/index.html").read_text()
    for words, (formula, data) in fits.items():
        effect = smf.wls(formula, data, weights=data.n_volumes).fit().params["group[T.patient]"]
        assert any(f"{words}: {effect:+.{digits}f} (95" in page for digits in (3, 4))


def test_motion_as_the_tested_term(study, cells, tmp_path):
    rows = pooled(cells.query("stage == 'N1' and region == 'plain'"))
    assert_equal(
        signed_results(study, tmp_path, "--model=mean_fd")["N1", "plain"],
        "y ~ mean_fd",
        rows,
        "mean_fd",
    )


def test_drug_against_placebo_is_tested_within_participants(study, cells, tmp_path):
    results = signed_results(study, tmp_path, "--model", "pill + session")
    rows = cells.query("stage == 'N2' and region == 'by_drug'")
    assert_equal(
        results["N2", "by_drug"], "y ~ pill + session + participant_id", rows, "pill[T.placebo]"
    )
    assert results["N2", "by_drug"]["side"] == "peaks" and results["N2", "by_drug"]["p_fwe"] < 0.02


@pytest.mark.parametrize("term", ["pill", "stage", "pill:stage"])
def test_two_factors_within_equal_a_repeated_measures_anova(study, cells, tmp_path, term):
    """With equal volumes, which W and N1 have but for their margins."""
    cohort = gather_cohort(parse_settings(arguments(study, "group")))
    settings = parse_settings(arguments(study, "group", "--model=pill*stage", "--test", term))
    people = [
        replace(p, cells=tuple(replace(c, n_volumes=120) for c in p.cells if c.stage != "N2"))
        for p in cohort.participants
    ]
    (design,), _ = model_designs(settings, people)
    (finding,) = (f for f in run_tests(cohort, design, tmp_path).findings if f.test == "signed-vg")
    (result,) = (result for result in finding.results if result["region"] == "plain")
    rows = cells.query("stage != 'N2' and region == 'plain'")
    expected = AnovaRM(rows, "y", "participant_id", ["pill", "stage"]).fit().anova_table.loc[term]
    assert [result["statistic"] ** 2, result["p"]] == pytest.approx(
        expected.iloc[[0, 3]].tolist(), rel=2e-3
    )


def test_the_omnibus_test_uses_those_who_lack_a_stage(study, cells, tmp_path):
    result = signed_results(study, tmp_path, "--model=stage")["all", "by_depth"]
    rows = pooled(cells.query("region == 'by_depth'"), "stage")
    fits = [
        smf.wls(f"y ~ participant_id{more}", rows, weights=rows.n_volumes).fit()
        for more in ("", " + stage")
    ]
    assert [result["statistic"], result["p"]] == pytest.approx(
        anova_lm(*fits).iloc[1, -2:].tolist(), rel=2e-3
    )
    assert result["n"] == N and result["side"] is None


def test_the_trend_is_the_mean_of_each_ones_slope(study, cells, tmp_path):
    rows, slopes = pooled(cells.query("region == 'by_depth'"), "stage"), []
    for _, own in rows.assign(depth=rows.stage.map({"W": 0, "N1": 1, "N2": 2})).groupby(
        "participant_id"
    ):
        fit = smf.wls("y ~ depth", own, weights=own.n_volumes).fit()
        slopes.append((fit.params["depth"], 1 / fit.normalized_cov_params.loc["depth", "depth"]))
    result = signed_results(study, tmp_path, "--model=trend(stage)")["all", "by_depth"]
    assert_equal(result, "y ~ 1", pd.DataFrame(slopes, columns=["y", "n_volumes"]), "Intercept")
    assert (result["n"], result["side"]) == (N, "peaks")


def test_a_term_between_participants_gets_no_more_freedom_from_their_stages(study, cells, tmp_path):
    rows = cells.query("region == 'by_group'")
    shares = [pooled(rows.assign(y=rows.stage == stage)).y.rename(stage) for stage in ("N1", "N2")]
    means = pooled(rows).join(shares).merge(PEOPLE)
    result = signed_results(study, tmp_path, "--model=group * stage")["all", "by_group"]
    assert_equal(result, "y ~ group + N1 + N2", means, "group[T.patient]")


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
    ],
)
def test_what_cannot_be_asked_gets_one_message(
    study, tmp_path, capsys, level, people, options, words
):
    for path in study.iterdir():
        if path.name not in ("participants.tsv", "runs.tsv"):
            (tmp_path / path.name).symlink_to(path)
    write_table(tmp_path / "participants.tsv", people)
    shutil.copy(study / "runs.tsv", tmp_path)
    assert run(*arguments(tmp_path, level, *options)) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert words in message


def test_a_submitted_group_job_carries_the_model(copy, capsys):
    options = "--model=pill * stage", "--test=pill:stage", "--name=a", "--submit=slurm", "--dry-run"
    assert run(*arguments(copy, "all", *options)) == 0
    assert "'--model=pill * stage' --test pill:stage --name=a" in capsys.readouterr().out


def test_unlike_repetition_times_are_not_compared(copy, capsys):
    runs = table(copy, "runs.tsv")
    write_table(
        copy / "runs.tsv",
        runs.assign(
            subject=runs.subject.map("{:02}".format),
            repetition_time=np.where(runs.subject == 3, 1.95, 2),
        ),
    )
    assert run(*arguments(copy, "check", "--model=group")) == 1
    assert (
        "unlike repetition times (1.95 and 2 s, as in sub-03 and sub-01)" in capsys.readouterr().err
    )
