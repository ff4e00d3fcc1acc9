"""Region series, from their tables to results.tsv."""

import itertools
import runpy

import numpy as np
import pandas as pd
import pingouin
import pytest
from denoised import NAMES, listed_study, region_series, write_table
from oracle import asymmetry
from scipy import stats
from shared import DATA, needs_data
from studies import REPOSITORY, run, table

import vga_fmri as vga
from vga_fmri.settings import MIN_SEGMENT_PLAIN
from vga_fmri.stats import interaction_anova

N = 8
TESTS = ["anova-vg", "anova-hvg", "signed-vg", "signed-hvg", "ava"]
STAGES = {"W": np.s_[:200], "N2": np.s_[200:]}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """One participant has a region as n/a, one has no column for it, and three lack another.

    Its cuts are plain, so that the Python API gives the same graphs.
    """
    root, tables = tmp_path_factory.mktemp("regions"), [region_series(seed) for seed in range(N)]
    tables[0]["Area_C"] = np.nan
    for series in tables[:3]:
        series["Area_L"] = 0.0
    given = [tables[0], tables[1].drop(columns="Area_C"), tables[2][NAMES[::-1]], *tables[3:]]
    options = *listed_study(root, given), "--cuts=plain"
    assert run(root, root / "out", "all", *options) == 0
    tables[1]["Area_C"] = np.nan
    return root, options, tables, table(root / "out", "results.tsv")


def series_of(tables, region, stage):
    return np.array([t[region][STAGES[stage]] for t in tables if t[region].std() > 0])


def curves(tables, region, contrast, graph):
    cdfs = [vga.degree_cdf(series_of(tables, region, s), graph) for s in contrast.split("vs")]
    return cdfs[0] if len(cdfs) == 1 else np.stack([c[:, 0] - c[:, 1] for c in cdfs], axis=1)


def test_every_region_that_enough_have_gets_every_test(study):
    results = study[3]
    expected = set(itertools.product(["W", "N2", "WvsN2"], [*TESTS, "combined"], NAMES[:-1]))
    assert sorted(results[["contrast", "test", "region"]].itertuples(False)) == sorted(expected)
    assert (results["n"] == np.where(results["region"] == "Area_C", N - 2, N)).all()
    assert results[["term", "size_voxels", "peak_x"]].isna().all(axis=None)


@pytest.mark.parametrize("contrast", ["N2", "WvsN2"])
@pytest.mark.parametrize("region", ["Area_B", "Area_C"])
def test_the_anova_equals_pingouins(study, contrast, region):
    y = curves(study[2], region, contrast, "vg")
    expected = pingouin.rm_anova(pd.DataFrame(y[:, 0] - y[:, 1]), correction=True).iloc[0]
    expected.index = expected.index.str.replace("-", "_")
    row = study[3].set_index(["contrast", "test", "region"]).loc[contrast, "anova-vg", region]
    assert [row.statistic, row.p] == pytest.approx([expected.F, expected.p_GG_corr], rel=1e-3)


def test_effects_and_intervals_equal_scipys(study):
    rows = study[3].set_index(["contrast", "test", "region"])
    times = table(study[0], "sub-05_timecourse.tsv").query("stage == 'W'")["onset"]
    volumes = times.to_numpy(int)[:, None] // 2 + np.arange(32)
    windows = series_of(study[2], "Area_C", "W")[:, volumes]
    effects = {
        f"signed-{graph}": np.apply_along_axis(asymmetry, 2, windows, graph).mean(axis=1)
        for graph in ("vg", "hvg")
    }

    def variance(x):
        return x[1:-1][(x[1:-1] > x[:-2]) & (x[1:-1] > x[2:])].var(ddof=1)

    effects["ava"] = np.log([[variance(x) / variance(-x) for x in own] for own in windows]).mean(1)
    for test, values in effects.items():
        t = stats.ttest_1samp(values, 0)
        expected = [values.mean(), *t.confidence_interval(), t.statistic, t.pvalue]
        found = rows.loc["W", test, "Area_C"][["effect", "ci_low", "ci_high", "statistic", "p"]]
        assert found.tolist() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("graph", ["vg", "hvg"])
def test_family_wise_p_equals_that_of_every_flip_recomputed(study, graph):
    tables, least = study[2], np.ones(2**N)
    for region in NAMES[:-1]:
        members = [t[region].std() > 0 for t in tables]
        y = curves(tables, region, "W", graph)[..., None]
        flips = np.array(list(itertools.product([1, -1], repeat=N))).T[members]
        least = np.minimum(least, interaction_anova(y * flips[:, None, None]).p)
    rows = study[3].query(f"contrast == 'W' and test == 'anova-{graph}'")
    assert rows["p_fwe"].tolist() == pytest.approx(
        [(least <= 1.0001 * p).mean() for p in rows["p"]], abs=1e-5
    )


def test_study_wide_p_lies_between_the_ties_of_the_smallest_p_of_all_maps(study):
    """Every map under every flip of the participants, from their stored maps."""
    out, flips = study[0] / "out", np.array(list(itertools.product([1, -1], repeat=N))).T

    def stored(name):
        paths = sorted(out.glob(f"sub-*/func/*table_{name}.tsv"))
        return np.array(
            [pd.read_csv(path, sep="\t", index_col=0).reindex(NAMES[:-1]) for path in paths]
        )

    differences = []
    for graph in ("vg", "hvg"):
        pairs = [
            [f"stage-{s}_graph-{graph}_view-{v}_cdf" for v in ("top", "bottom")] for s in STAGES
        ]
        pairs.append([f"contrast-WvsN2_graph-{graph}_stage-{s}_aovh" for s in STAGES])
        differences += [stored(first) - stored(second) for first, second in pairs]
    wake, sleep = (stored(f"stage-{stage}_windows") for stage in STAGES)
    for column in (0, 3, 5):  # the asymmetry of each graph, and AVA
        differences += [values[..., [column]] for values in (wake, sleep, wake - sleep)]
    differences += [
        np.nanmean(values, axis=1, keepdims=True) for values in differences[6:]
    ]  # brain
    rarest = np.ones(2**N)
    for values in differences:
        least = np.ones(2**N)
        for region in values.swapaxes(0, 1):
            has = np.isfinite(region[:, 0])
            flipped = region[has, :, None] * flips[has, None]
            if flipped.shape[1] == 1:
                p = stats.ttest_1samp(flipped[:, 0], 0).pvalue
            else:
                p = interaction_anova(np.stack([flipped, 0 * flipped], axis=1)).p
            least = np.minimum(least, p)
        rarest = np.minimum(rarest, (least <= 1.000001 * least[:, None]).mean(axis=1))
    results = study[3].query("test != 'combined'")
    at_most = (rarest <= results[["p_fwe"]].to_numpy() + 1e-5).mean(axis=1)
    at_least = (rarest < results[["p_fwe"]].to_numpy() - 1e-5).mean(axis=1)
    assert results["p_study"].between(at_least - 1e-5, at_most + 1e-5).all()
    assert results["p_study"].min() < at_most.min() / 2  # a clear finding wins its ties


def test_what_was_planted_is_found_on_its_side(study):
    found = study[3].query("p <= 0.01")
    sides = {
        ("W", "Area_A"): "peaks",
        ("N2", "Area_A"): "peaks",
        ("N2", "Area_B"): "pits",
        ("WvsN2", "Area_B"): "peaks",
    }
    for test in [*TESTS, "combined"]:
        rows = found[found["test"] == test].set_index(["contrast", "region"])
        assert sides.items() <= rows["side"].to_dict().items()
    page = (study[0] / "out/index.html").read_text()
    assert "Area_B" in page and "graphs of its own series" in page and "Face-adjacent" not in page


def test_only_a_changed_participant_is_redone(study, tmp_path):
    options = listed_study(tmp_path, study[2][3:6])
    assert run(tmp_path, tmp_path / "out", "participant", *options) == 0
    records = sorted(tmp_path.glob("out/sub-*/*record.json"))
    before = [path.stat().st_mtime_ns for path in records]
    write_table(tmp_path / "p2.tsv", region_series(99))
    next(tmp_path.glob("out/sub-03/func/*cdf.tsv")).write_text("region\n")
    assert run(tmp_path, tmp_path / "out", "participant", *options) == 0
    assert [p.stat().st_mtime_ns != date for p, date in zip(records, before, strict=True)] == [
        0,
        1,
        1,
    ]


def test_a_regions_name_stays_text(tmp_path):
    names = ["=cmd()", "<b>$x^$", 'say "a"', *NAMES[3:]]
    options = listed_study(tmp_path, [region_series(s).set_axis(names, axis=1) for s in range(7)])
    assert run(tmp_path, tmp_path / "out", "all", *options, "--graph=vg") == 0
    regions = set(table(tmp_path / "out", "results.tsv")["region"])
    assert regions == {"'=cmd()", *names[1:]}
    page = (tmp_path / "out/index.html").read_text()
    assert "&lt;b&gt;$x^$" in page and "<b>$" not in page


@pytest.mark.parametrize("level", ["check", "group"])
def test_options_about_clusters_are_refused(study, capsys, level):
    assert run(study[0], study[0] / "out", level, *study[1], "--inference=paper") == 1
    assert "regions have none" in capsys.readouterr().err


@needs_data
def test_the_real_study_equals_a_plain_computation(tmp_path):
    source = DATA / "ds003768-regions"
    recipe = runpy.run_path(REPOSITORY / "workflows/ds003768-regions/convert.py")
    recipe["convert"](source, tmp_path, censored=False)
    assert (
        run(tmp_path, tmp_path / "out", "all", "--runs", tmp_path / "runs.tsv", "--cuts=plain") == 0
    )
    results = table(tmp_path / "out", "results.tsv").set_index("region")
    assert set(results["contrast"]) == {"W", "N1", "N2", "WvsN1", "WvsN2"}
    runs = [(path.name[:6], dict(np.load(path))) for path in sorted(source.glob("*.npz"))]
    regions = runs[0][1]["roi_labels"][1:]
    for (stage, label), graph in itertools.product(
        {"W": "W", "N1": "1", "N2": "2"}.items(), ("vg", "hvg")
    ):
        counts = {}
        for subject, stored in runs:
            edges = np.flatnonzero(np.diff(stored["stage_labels"] == label, prepend=0, append=0))
            for start, stop in edges.reshape(-1, 2):
                if stop - start >= MIN_SEGMENT_PLAIN:
                    found = vga.degree_counts(stored["timeseries"][:, start:stop], graph)
                    counts[subject] = counts.get(subject, 0) + found
        enough = np.array([c for c in counts.values() if c[0, 0].sum() >= 100])
        cdfs = enough.cumsum(axis=-1)[..., 2:10] / enough.sum(axis=-1, keepdims=True)
        found = results.query(f"contrast == '{stage}' and test == 'anova-{graph}'").loc[regions]
        assert (found["n"] == len(cdfs)).all()
        assert np.allclose(found["statistic"], interaction_anova(np.moveaxis(cdfs, 1, -1)).f, 1e-4)
