"""The estimates and tests of --model, against statsmodels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from drug_study import PEOPLE, REGIONS, N, arguments, at_other_site, designs_with
from oracle import asymmetry, levelled
from statsmodels.stats.anova import AnovaRM, anova_lm
from studies import table

import vga_fmri as vga
from vga_fmri.cli.arguments import parse_settings
from vga_fmri.group.analysis import run_design
from vga_fmri.group.cohort import gather_cohort
from vga_fmri.group.study import open_store


@pytest.fixture(scope="module")
def cells(modelled):
    cells = (
        table(modelled / "out", "regions.tsv").merge(PEOPLE).rename(columns={"asymmetry_vg": "y"})
    )
    is_even = cells["participant_id"].str[-2:].astype(int) % 2 == 0
    return cells.assign(pill=np.where(is_even == (cells["session"] == "a"), "drug", "placebo"))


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


def test_the_regions_table_holds_each_sessions_own_windows(modelled, cells):
    assert len(cells) == (3 * N - 4) * 2 * len(REGIONS)
    row = cells.set_index(["participant_id", "session", "stage", "region"]).loc[
        "sub-02", "b", "N1", "by_group"
    ]
    series = table(modelled, "2b.tsv")["by_group"].to_numpy()
    windows = table(modelled, "sub-02_timecourse.tsv").query("bold == '2b.tsv' and stage == 'N1'")
    values = [asymmetry(levelled(series[int(onset) // 2 :][:32])) for onset in windows["onset"]]
    assert row.y == pytest.approx(np.average(values, weights=windows["weight"]), abs=1e-5)
    assert row.n_volumes == 119  # the first is in the narrowest margin
    assert row.mean_fd == pytest.approx(
        table(modelled, "2b_fd.tsv")[120:].mean(axis=None), rel=1e-5
    )


def test_groups_with_a_covariate_equal_statsmodels(modelled, cells):
    results = table(modelled / "out/group-groups", "results.tsv")
    assert set(results["term"]) == {"group"} and set(results["contrast"]) == {"W", "N1", "N2"}
    for _, result in results.query("test == 'signed-vg'").iterrows():
        rows = pooled(cells[(cells.stage == result.contrast) & (cells.region == result.region)])
        assert_equal(result, "y ~ group + age", rows.merge(PEOPLE), "group[T.patient]")


def test_only_the_planted_difference_is_found_and_told(modelled):
    results = vga.load(modelled / "out", "groups")
    found = results.table().query("test == 'combined' and p_study <= 0.05")
    assert set(found["region"]) == {"by_group"} and set(found["side"]) == {"peaks"}
    claim = "In W, group (patient minus control) leans towards peaks in the region by_group"
    page = (modelled / "out/group-groups/index.html").read_text()
    assert any(text.startswith(claim) for text in results.findings) and claim in page
    assert "sessions are pooled in 14 participants" in page and 'href="../sub-01.html"' in page


def test_the_controls_equal_statsmodels(modelled, cells):
    rows = cells.query("stage == 'W' and region == 'by_group'")
    controls = table(modelled / "out/group-groups", "controls.tsv")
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
def test_terms_between_participants_equal_statsmodels(modelled, cells, ours, theirs, column):
    rows = pooled(cells.query("stage == 'N2' and region == 'plain'")).merge(PEOPLE)
    assert_equal(
        signed_results(modelled, "--model", ours)["N2", "plain"], f"y ~ {theirs}", rows, column
    )


def test_the_whole_brain_is_the_mean_of_the_regions(modelled, cells):
    means = pooled(cells.query("stage == 'N2'")).merge(PEOPLE)
    means["n_volumes"] /= len(REGIONS)
    result = signed_results(modelled, "--model=group + age")["N2", "brain"]
    assert_equal(result, "y ~ group + age", means, "group[T.patient]")


def test_drug_against_placebo_is_tested_within_participants(modelled, cells):
    result = signed_results(modelled, "--model", "pill + session")["N2", "by_drug"]
    rows = cells.query("stage == 'N2' and region == 'by_drug'")
    own = differences(rows, "y ~ pill", "pill[T.placebo]")
    own["session"] = differences(
        rows.assign(y=1.0 * (rows.session == "b")), "y ~ pill", "pill[T.placebo]"
    ).y
    assert_equal(result, "y ~ session", own)
    whole = smf.wls("y ~ pill + session + participant_id", rows, weights=rows.n_volumes).fit()
    assert result["effect"] == pytest.approx(whole.params["pill[T.placebo]"], 1e-3)
    assert result["side"] == "peaks" and result["p_fwe"] < 0.02


@pytest.mark.parametrize("term", ["pill", "stage", "pill:stage"])
def test_two_factors_within_equal_a_repeated_measures_anova(modelled, cells, term):
    """With equal volumes, which W and N1 have but for their margins."""

    def equal(cell):
        return cell.stage != "N2" and replace(cell, n_volumes=120)

    designs = designs_with(modelled, equal, "--model=pill*stage", "--test", term)
    result = signed_results(modelled, designs=designs)["all", "plain"]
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
def test_two_factors_within_with_unequal_and_missing_cells(modelled, cells, term, formula, column):
    def thinned(cell):
        is_lost = (cell.participant, cell.session, cell.stage) == ("sub-07", "a", "N2")
        return cell.stage != "N1" and not is_lost and cell

    designs = designs_with(modelled, thinned, "--model=pill*stage", "--test", term)
    rows = cells.query("stage != 'N1' and region == 'plain'").assign(
        asleep=1.0 * (cells.stage == "N2")
    )
    rows = rows.query("not (participant_id == 'sub-07' and session == 'a' and stage == 'N2')")
    result = signed_results(modelled, designs=designs)["all", "plain"]
    assert_equal(result, "y ~ 1", differences(rows, formula, column))


def test_the_omnibus_test_uses_those_who_lack_a_stage(modelled, cells):
    result = signed_results(modelled, "--model=stage")["all", "by_depth"]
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
def test_the_trend_is_the_mean_of_each_ones_slope(modelled, cells, order):
    names = [name.replace("wake", "W") for name in order] or ["W", "N1", "N2"]
    rows = pooled(cells.query("region == 'by_depth' and stage in @names"), "stage")
    slopes = differences(rows.assign(depth=rows.stage.map(names.index)), "y ~ depth", "depth")
    options = "--model=trend(stage)", *(["--order", *order] if order else [])
    assert_equal(signed_results(modelled, *options)["all", "by_depth"], "y ~ 1", slopes)


def test_two_levels_of_several_are_compared(modelled, cells):
    rows = pooled(cells.query("region == 'by_depth' and stage != 'W'"), "stage")
    own = differences(rows.assign(light=1.0 * (rows.stage == "N1")), "y ~ light", "light")
    assert_equal(signed_results(modelled, "--compare=stage=N1:N2")["all", "by_depth"], "y ~ 1", own)


def test_a_term_between_participants_takes_everyones_stages_in_the_same_shares(modelled, cells):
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
    result = signed_results(modelled, "--model=group * stage")["all", "by_group"]
    assert_equal(result, "y ~ group + N2", means, "group[T.patient]")


def test_unlike_repetition_times_are_a_factor(modelled, cells):
    names = list(PEOPLE.participant_id[2:8])
    designs = designs_with(modelled, at_other_site(names), "--model=group")
    rows = pooled(cells.query("stage == 'W' and region == 'plain'")).merge(PEOPLE)
    rows["site"] = rows.participant_id.isin(names)
    result = signed_results(modelled, designs=designs)["W", "plain"]
    assert_equal(result, "y ~ group + site", rows, "group[T.patient]")
