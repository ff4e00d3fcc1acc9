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
from vga_fmri.errors import InputError
from vga_fmri.group.analysis import run_design
from vga_fmri.group.cohort import gather_cohort
from vga_fmri.group.models import model_designs
from vga_fmri.group.study import open_store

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


def signed_results(root, *options, designs=None):
    """The signed VG's results by contrast and region, without a report."""
    cohort = gather_cohort(
        parse_settings(arguments(root, "group", "--n-permutations=199", *options))
    )
    store = open_store(cohort, root)
    return {
        (design.name, result.location["region"]): result.columns
        for design in designs or cohort.designs
        for tested in run_design(store, design, ["vg"], cohort.inference).maps
        if tested.test.name == "signed-vg"
        for result in tested.results
    }


def pooled(cells, *keys):
    totals = cells.assign(y=cells.y * cells.n_volumes, mean_fd=cells.mean_fd * cells.n_volumes)
    totals = totals.groupby(["participant_id", *keys])[["y", "mean_fd", "n_volumes"]].sum()
    return (
        totals[["y", "mean_fd"]].div(totals.n_volumes, axis=0).join(totals.n_volumes).reset_index()
    )


def differences(rows, formula, column):
    """Each participant's own coefficient, with its precision in place of the volumes."""
    found = []
    for name, own in rows.groupby("participant_id"):
        model = smf.wls(formula, own, weights=own.n_volumes)
        if column in model.exog_names and np.linalg.matrix_rank(model.exog) == model.exog.shape[1]:
            fit = model.fit()
            found.append((name, fit.params[column], 1 / fit.normalized_cov_params[column][column]))
    return pd.DataFrame(found, columns=["participant_id", "y", "n_volumes"])


def assert_equal(result, formula, rows, column="Intercept"):
    model = smf.wls(formula, rows, weights=rows.n_volumes)
    covariance = "HC2" if formula == "y ~ 1" else "HC3"
    fit, robust = model.fit(), model.fit(cov_type=covariance, use_t=True)
    expected = [
        fit.params[column],
        *robust.conf_int().loc[column],
        fit.tvalues[column],
        fit.pvalues[column],
        len(rows),
    ]
    found = [result[key] for key in ("effect", "ci_low", "ci_high", "statistic", "p", "n")]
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
    assert any(text.startswith(claim) for text in results.findings) and claim in page
    assert "sessions are pooled in 14 participants" in page and 'href="../sub-01.html"' in page


def test_the_controls_equal_statsmodels(study, cells):
    rows = cells.query("stage == 'W' and region == 'by_group'")
    controls = table(study / "out/group-groups", "controls.tsv")
    found = controls.query("contrast == 'W' and region == 'by_group'").set_index("control")
    data = pooled(rows).merge(PEOPLE)
    model = smf.wls("y ~ group + age + mean_fd", data, weights=data.n_volumes)
    interval = model.fit(cov_type="HC3", use_t=True).conf_int().loc["group[T.patient]"]
    assert found.loc["motion", ["ci_low", "ci_high"]].tolist() == pytest.approx(
        interval.tolist(), 1e-3
    )
    assert found.loc["global", "verdict"] == "unclear"  # four regions make no global signal


@pytest.mark.parametrize(
    ("ours", "theirs", "column"),
    [
        ("mean_fd", "mean_fd", "mean_fd"),
        ("group + age + mean_fd", "group + age + mean_fd", "group[T.patient]"),
        ("age + group", "age + group", "age"),
        ("center(age) + group", "age + group", "age"),
        ("group + scale(age)", "group + age", "group[T.patient]"),
        ("group + poly(age, 2)", "group + age + I(age**2)", "group[T.patient]"),
        ("group + bs(age, df=3)", "group + bs(age, df=3)", "group[T.patient]"),
    ],
)
def test_terms_between_participants_equal_statsmodels(study, cells, ours, theirs, column):
    rows = pooled(cells.query("stage == 'N2' and region == 'plain'")).merge(PEOPLE)
    assert_equal(
        signed_results(study, "--model", ours)["N2", "plain"], f"y ~ {theirs}", rows, column
    )


def test_the_whole_brain_is_the_mean_of_the_regions(study, cells):
    means = pooled(cells.query("stage == 'N2'")).merge(PEOPLE)
    means["n_volumes"] /= len(REGIONS)
    result = signed_results(study, "--model=group + age")["N2", "brain"]
    assert_equal(result, "y ~ group + age", means, "group[T.patient]")


def test_drug_against_placebo_is_tested_within_participants(study, cells):
    result = signed_results(study, "--model", "pill + session")["N2", "by_drug"]
    rows = cells.query("stage == 'N2' and region == 'by_drug'")
    own = differences(rows, "y ~ pill", "pill[T.placebo]")
    own["session"] = differences(
        rows.assign(y=1.0 * (rows.session == "b")), "y ~ pill", "pill[T.placebo]"
    ).y
    assert_equal(result, "y ~ session", own)
    whole = smf.wls("y ~ pill + session + participant_id", rows, weights=rows.n_volumes).fit()
    assert result["effect"] == pytest.approx(whole.params["pill[T.placebo]"], 1e-3)
    assert result["side"] == "peaks" and result["p_fwe"] < 0.02


def designs_with(study, change, *options):
    """The designs, once `change` has altered each cell, or dropped it."""
    cohort = gather_cohort(parse_settings(arguments(study, "group")))
    people = (
        replace(p, cells=tuple(filter(None, map(change, p.cells)))) for p in cohort.participants
    )
    return model_designs(parse_settings(arguments(study, "group", *options)), tuple(people))[0]


@pytest.mark.parametrize("term", ["pill", "stage", "pill:stage"])
def test_two_factors_within_equal_a_repeated_measures_anova(study, cells, term):
    """With equal volumes, which W and N1 have but for their margins."""

    def equal(cell):
        return cell.stage != "N2" and replace(cell, n_volumes=120)

    designs = designs_with(study, equal, "--model=pill*stage", "--test", term)
    result = signed_results(study, designs=designs)["all", "plain"]
    rows = cells.query("stage != 'N2' and region == 'plain'")
    expected = AnovaRM(rows, "y", "participant_id", ["pill", "stage"]).fit().anova_table.loc[term]
    assert [result["statistic"] ** 2, result["p"]] == pytest.approx(
        expected.iloc[[0, 3]].tolist(), rel=2e-3
    )


@pytest.mark.parametrize(
    ("term", "formula", "column"),
    [
        ("pill", "y ~ pill + stage", "pill[T.placebo]"),
        ("stage", "y ~ pill + asleep", "asleep"),
        ("pill:stage", "y ~ pill * asleep", "pill[T.placebo]:asleep"),
    ],
)
def test_two_factors_within_with_unequal_and_missing_cells(study, cells, term, formula, column):
    def thinned(cell):
        is_lost = (cell.participant, cell.session, cell.stage) == ("sub-07", "a", "N2")
        return cell.stage != "N1" and not is_lost and cell

    designs = designs_with(study, thinned, "--model=pill*stage", "--test", term)
    rows = cells.query("stage != 'N1' and region == 'plain'").assign(
        asleep=1.0 * (cells.stage == "N2")
    )
    rows = rows.query("not (participant_id == 'sub-07' and session == 'a' and stage == 'N2')")
    result = signed_results(study, designs=designs)["all", "plain"]
    assert_equal(result, "y ~ 1", differences(rows, formula, column))


def test_the_omnibus_test_uses_those_who_lack_a_stage(study, cells):
    result = signed_results(study, "--model=stage")["all", "by_depth"]
    rows = pooled(cells.query("region == 'by_depth'"), "stage")
    fits = [
        smf.wls(f"y ~ participant_id{more}", rows, weights=rows.n_volumes).fit()
        for more in ("", " + stage")
    ]
    assert [result["statistic"], result["p"]] == pytest.approx(
        anova_lm(*fits).iloc[1, -2:].tolist(), rel=2e-3
    )
    assert result["n"] == N and result["side"] is None


@pytest.mark.parametrize("order", [(), ("N2", "wake", "N1"), ("N1", "N2")])
def test_the_trend_is_the_mean_of_each_ones_slope(study, cells, order):
    names = [name.replace("wake", "W") for name in order] or ["W", "N1", "N2"]
    rows = pooled(cells.query("region == 'by_depth' and stage in @names"), "stage")
    slopes = differences(rows.assign(depth=rows.stage.map(names.index)), "y ~ depth", "depth")
    options = "--model=trend(stage)", *(["--order", *order] if order else [])
    assert_equal(signed_results(study, *options)["all", "by_depth"], "y ~ 1", slopes)


def test_two_levels_of_several_are_compared(study, cells):
    rows = pooled(cells.query("region == 'by_depth' and stage != 'W'"), "stage")
    own = differences(rows.assign(light=1.0 * (rows.stage == "N1")), "y ~ light", "light")
    assert_equal(signed_results(study, "--compare=stage=N1:N2")["all", "by_depth"], "y ~ 1", own)


def test_a_term_between_participants_takes_everyones_stages_in_the_same_shares(study, cells):
    rows = pooled(cells.query("region == 'by_group'"), "stage")
    shares = rows.groupby("stage").n_volumes.transform("sum")
    shares /= shares.groupby(rows.participant_id).transform("sum")
    parts = {
        "y": shares * rows.y,
        "N2": shares * (rows.stage == "N2"),
        "variance": shares**2 / rows.n_volumes,
    }
    means = pd.DataFrame(parts).groupby(rows.participant_id).sum().reset_index()
    means = means.assign(n_volumes=1 / means.variance).merge(PEOPLE)
    result = signed_results(study, "--model=group * stage")["all", "by_group"]
    assert_equal(result, "y ~ group + N2", means, "group[T.patient]")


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


def at_other_site(names):
    def change(cell):
        return replace(cell, repetition_times=[1.5]) if cell.participant in names else cell

    return change


def test_unlike_repetition_times_are_a_factor(study, cells):
    names = list(PEOPLE.participant_id[2:8])
    designs = designs_with(study, at_other_site(names), "--model=group")
    rows = pooled(cells.query("stage == 'W' and region == 'plain'")).merge(PEOPLE)
    rows["site"] = rows.participant_id.isin(names)
    result = signed_results(study, designs=designs)["W", "plain"]
    assert_equal(result, "y ~ group + site", rows, "group[T.patient]")


def test_groups_that_differ_in_repetition_time_are_not_compared(study):
    with pytest.raises(InputError, match="the unlike repetition times determine it"):
        designs_with(study, at_other_site(list(PEOPLE.participant_id[:6])), "--model=group")


def test_whoever_is_left_out_is_named_with_the_reason(study):
    def thinned(cell):
        return (
            (cell.participant, cell.stage) != ("sub-05", "N2")
            and (cell.participant, cell.session) != ("sub-06", "a")
            and cell
        )

    *_, design = designs_with(study, thinned, "--model=pill")
    assert design.left_out == {
        **dict.fromkeys(PEOPLE.participant_id[:4], "no N2"),
        "sub-05": "too few volumes of N2 in stretches that hold a window",
        "sub-06": "too few of their cells to compare the levels of pill",
    }
