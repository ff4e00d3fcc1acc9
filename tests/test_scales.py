"""The whole brain, networks and regions, from runs to the tables and the page."""

import re

import numpy as np
import pandas as pd
import pytest
from denoised import write_table
from scipy import stats
from studies import REPOSITORY, run, table, write

from vga_fmri.demo.study import red_noise, spiky_noise
from vga_fmri.domains import Regions

NAMES = [f"7Networks_{s}H_{n}_{i}" for s in "LR" for n in ("Vis", "Cont") for i in range(1, 7)]
LOCAL, TASKS = NAMES[6], ("W", "deep", "recovery")
N, VOLUMES = 12, 150


def write_runs(root, series_of, sessions=(1,)):
    """`series_of(random, number, session)` gives a table, and each volume's label."""
    rows = []
    for number, session in ((n, s) for n in range(1, N + 1) for s in sessions):
        series, labels = series_of(np.random.default_rng([number, session]), number, session)
        bold = write_table(root / f"{number}_{session}.tsv", series)
        stages = write(bold.with_suffix(".txt"), "\n".join(["stage", *labels]))
        rows.append((f"{number:02}", session, bold.name, stages.name, 2))
    columns = "subject", "session", "bold", "stages", "repetition_time"
    return "--runs", write_table(root / "runs.tsv", pd.DataFrame(rows, columns=columns))


def sedation(random, number, session):
    """A faint lean everywhere but in deep sedation, and a strong one in one region throughout.

    The first participant's deep sedation comes in stretches that are too brief for a window.
    """
    labels, shape = np.repeat(TASKS, VOLUMES), (len(NAMES), 3 * VOLUMES)
    strength = (labels != "deep") * (0.3 + 0.06 * number)
    series = red_noise(random, shape, 0.4) + strength * spiky_noise(random, shape)
    series[NAMES.index(LOCAL)] += 3 * spiky_noise(random, shape[1:])
    if number == 1:
        labels[VOLUMES : 2 * VOLUMES : 20] = "n/a"
    return pd.DataFrame(series.T, columns=NAMES), labels


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("scales")
    runs = write_runs(root, sedation, (1, 2, 3))
    options = "--graph=vg", "--contrast=awake:deep", "--order", "deep", "awake", "recovery"
    assert run(root, root / "out", "all", *runs, *options) == 0
    return root


def test_the_summary_has_every_score_at_both_scales_whether_or_not_it_survives(study):
    summary, results = (table(study / "out/group", f"{n}.tsv") for n in ("summary", "results"))
    assert list(summary) == list(results) and set(results["region"]) == set(NAMES)
    assert set(summary.groupby(["contrast", "test"]).region.agg(frozenset)) == {
        frozenset({"brain", "Vis", "Cont"})
    }
    assert (
        set(summary["test"]) == set(results["test"]) - {"anova-vg"}
        and summary["ci_low"].notna().all()
    )
    vis = summary.query("test == 'combined' and region == 'Vis'").set_index("contrast")
    assert (vis["p_study"] <= 0.05).to_dict() == {
        "deep": False,
        "W": True,
        "recovery": True,
        "Wvsdeep": True,
    }
    assert (summary["p_study"] >= summary["p_fwe"]).all()


def test_a_network_is_the_mean_of_its_regions(study):
    cells = table(study / "out/group", "regions.tsv")
    rows = cells[(cells.stage == "W") & cells.region.str.contains("Vis")]
    row = table(study / "out/group", "summary.tsv").query("region == 'Vis' and contrast == 'W'")
    expected = np.average(rows.asymmetry_vg, weights=rows.n_volumes)
    assert row.query("test == 'combined'").effect.item() == pytest.approx(expected, 1e-4)


def test_only_the_local_effect_stands_out_from_the_brains_lean(study):
    found = table(study / "out/group", "findings.tsv").query("scale == 'regions'")
    assert found.region.nunique() > 12 and set(found.query("stands_out == True").region) == {LOCAL}


def test_the_headline_finds_as_much_as_the_signed_test_of_an_effect_everywhere(study):
    found = table(study / "out/group", "results.tsv").query("contrast == 'W' and p_fwe <= 0.05")
    assert (found.test == "combined").sum() >= (found.test == "signed-vg").sum() > 12


def test_every_finding_has_four_controls_whose_verdicts_follow_from_their_intervals(study):
    found, controls = (table(study / "out/group", f"{n}.tsv") for n in ("findings", "controls"))
    both = controls.merge(found, on=["contrast", "region"], suffixes=("", "_found"))
    assert len(both) == len(controls) == 4 * len(found)
    assert set(both.query("control == 'motion'").verdict) == {"not measured"}
    both = both.query("control != 'motion'")
    shares = both[["ci_low", "ci_high"]].div(both.effect_found, axis=0)
    assert both.verdict.isin(["explains", "differs"]).equals((shares < 0.5).all(axis=1))
    assert both.verdict.isin(["does not explain", "holds"]).equals((shares > 0.5).all(axis=1))
    assert both.verdict.nunique() > 2


def test_reliability_follows_from_the_participants_values(study):
    rows = table(study / "out/group", "reliability.tsv").set_index(["stage", "kind", "scale"])
    means = table(study / "out/group", "means.tsv").query("stage == 'W' and region == 'brain'")
    r = means.pivot(index="participant_id", columns="session", values="asymmetry_vg").corr()
    retest = rows.loc["W", "test-retest", "brain"]
    assert (
        retest.reliability == pytest.approx((r.sum(axis=None) - 3) / 6, 1e-3) and retest.ci_low > 0
    )
    halves = []
    for own in sorted(study.glob("out/sub-*/")):
        cells = [pd.read_csv(p, sep="\t") for p in own.glob("ses-*/func/*-W_windows.tsv")]
        halves.append(pd.concat(cells).filter(regex="vg_(first|second)_half").mean())
    r = stats.pearsonr(*np.transpose(halves)).statistic
    assert rows.loc["W", "split-half", "brain"].reliability == pytest.approx(2 * r / (1 + r), 1e-3)


def test_every_count_of_participants_agrees_and_the_others_are_named(study):
    tests = table(study / "out/group", "tests.tsv").set_index("contrast")
    assert list(tests.index[:3]) == ["deep", "W", "recovery"]
    reason = "sub-01: too few volumes of deep in stretches that hold a window"
    assert tests.loc["deep", ["n_participants", "n_measured", "left_out"]].tolist() == [
        N,
        N - 1,
        reason,
    ]
    rows = pd.concat(table(study / "out/group", f"{name}.tsv") for name in ("results", "summary"))
    counts = rows.query("contrast == 'deep'").groupby("test").n.agg(set).to_dict()
    assert counts == {"anova-vg": {N}} | {t: {N - 1} for t in ("combined", "signed-vg", "ava")}
    page = (study / "out/index.html").read_text()
    assert reason in page and f"deep: all other tests, on windows</td><td>{N - 1}<" in page


def test_any_two_conditions_or_sessions_are_compared_without_the_participant_level(study, capsys):
    group = study, study / "out", "group", "--graph=vg", "--n-permutations=499"
    assert run(*group, "--contrast=recovery:deep", "--name=pair") == 0
    assert "recoveryvsdeep gets no ANOVA" in capsys.readouterr().err
    pair = table(study / "out/group-pair", "summary.tsv").query("contrast == 'recoveryvsdeep'")
    places = table(study / "out/group-pair", "results.tsv").query("contrast == 'recoveryvsdeep'")
    assert set(places["test"]) == {"combined", "signed-vg", "ava"}
    assert pair.query("test == 'combined' and region == 'brain'").p_study.item() <= 0.05
    assert run(*group, "--compare", "session=ses-1:3", "--name=sessions") == 0
    assert set(table(study / "out/group-sessions", "tests.tsv")["effect"]) == {"1 minus 3"}
    means = table(study / "out/group", "means.tsv").query("stage == 'W' and region == 'brain'")
    first, _, third = means.groupby("session").asymmetry_vg.mean()
    row = table(study / "out/group-sessions", "summary.tsv").query("contrast == 'W'").iloc[0]
    assert row.effect == pytest.approx(first - third, abs=1e-6)


def test_a_drug_that_changes_how_long_people_sleep_gets_a_tight_interval(tmp_path):
    def night(random, number, session):
        series = red_noise(random, (4, 600), 0.5)
        series[0] += 3 * (session == 2) * spiky_noise(random, (600,))
        awake = 450 if session == 1 else 150
        return pd.DataFrame(series.T).add_prefix("r"), np.repeat(["W", "N2"], [awake, 600 - awake])

    options = *write_runs(tmp_path, night, (1, 2)), "--graph=vg", "--model=session * stage"
    assert run(tmp_path, tmp_path / "out", "all", *options) == 0
    row = (
        table(tmp_path / "out", "results.tsv")
        .query("test == 'signed-vg' and region == 'r0'")
        .iloc[0]
    )
    placebo, drug = (
        table(tmp_path / "out", "regions.tsv")
        .query("region == 'r0'")
        .groupby("session")
        .asymmetry_vg.mean()
    )
    assert 0.7 * (drug - placebo) < row.ci_low < row.ci_high < 1.3 * (drug - placebo)


@pytest.mark.parametrize(
    ("names", "networks"),
    [
        (NAMES, {"Vis", "Cont"}),
        (
            [
                "17Networks_LH_DefaultA_pCunPCC_1",
                "17Networks_RH_DefaultA_IPL_1",
                "LH_Vis_1",
                "RH_Vis_1",
                "LH-Pu",
            ],
            {"DefaultA", "Vis"},
        ),
        (
            ["L_Default_1", "R_Default_2", "L_SMhand_3", "R_SMhand_4", "L_None_5"],
            {"Default", "SMhand"},
        ),
        (["Left-Thalamus", "Right-Thalamus", "L_V1_ROI", "Precentral_L", "r1", "r2"], set()),
    ],
)
def test_networks_come_from_the_regions_names(names, networks):
    assert set(Regions("atlas", tuple(names)).networks) == networks


def test_the_group_level_and_the_report_never_ask_for_the_kind_of_domain():
    paths = [p for part in ("group", "report") for p in (REPOSITORY / "vga_fmri" / part).rglob("*")]
    texts = [path.read_text() for path in paths if path.suffix in (".py", ".html")]
    asking = re.compile(r"\bVoxels\b|isinstance\([\w.]*domain|\.noun (==|!=|in)|\.in_mni|\.grid\b")
    assert len(texts) > 30 and not any(map(asking.search, texts))
