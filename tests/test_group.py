import re
import shutil

import nibabel as nib
import numpy as np
import pytest
import statsmodels.api as sm
from oracle import weighted_t
from scipy import stats
from studies import (
    ALWAYS,
    GRID,
    IN_N2,
    SPACE,
    anatomy,
    edit_record,
    load,
    run,
    save,
    table,
    windows,
)

from vga_fmri.stats import interaction_anova


def participants(out, name):
    return np.array(
        [nib.load(p).get_fdata() for p in sorted(out.glob(f"sub-*/func/*Asym_{name}.nii.gz"))]
    )


def on_windows(out, contrast, column, mask):
    """Each participant's values in a stage, or the difference of two, and their weights."""
    values, volumes = zip(*(windows(out, s, column) for s in contrast.split("vs")), strict=True)
    return (values[0] - sum(values[1:]))[:, mask], 1 / sum(1 / n for n in volumes)


def test_group_maps_follow_from_the_participants_maps(finished):
    out = finished / "out"
    mask = load(out / "group", "*contrast-N2_mask.nii.gz") > 0
    cases = {
        "N2": [f"stage-N2_graph-vg_view-{view}_cdf" for view in ("top", "bottom")],
        "WvsN2": [f"contrast-WvsN2_graph-vg_stage-{stage}_aovh" for stage in ("W", "N2")],
    }
    for contrast, names in cases.items():
        y = np.stack([participants(out, name)[:, mask].swapaxes(1, 2) for name in names], axis=1)
        anova, difference = interaction_anova(y), y[:, 0] - y[:, 1]
        expected = {
            "F": anova.f,
            "p": anova.p,
            "z": stats.norm.isf(anova.p),
            "epsilon": anova.epsilon,
            "aovh": difference.mean(axis=0).T,
            "t": -weighted_t(*on_windows(out, contrast, "asymmetry_vg", mask))[2],
        }
        for stat, values in expected.items():
            found = load(
                out / "group",
                f"space-{SPACE}_contrast-{contrast}_graph-vg_stat-{stat}_statmap.nii.gz",
            )
            assert np.allclose(found[mask], values, rtol=1e-4, atol=1e-4), stat
    t = weighted_t(*on_windows(out, "W", "ava", mask))[2]
    assert np.allclose(
        load(out, "*contrast-W_measure-ava_stat-t_statmap.nii.gz")[mask], t, atol=1e-4
    )


def test_clusters_lie_where_they_were_planted(finished):
    planted = {"W": [ALWAYS], "N2": [ALWAYS, IN_N2], "WvsN2": [IN_N2]}
    for contrast, regions in planted.items():
        labels = load(finished / "out", f"*contrast-{contrast}_graph-vg_desc-clusters_dseg.nii.gz")
        assert labels.max() == len(regions)
        assert all((labels[region] > 0).mean() > 0.5 for region in regions)
        assert (labels > 0).sum() <= sum((labels[region] > 0).sum() for region in regions) + 1


def test_the_clusters_table(finished):
    out = finished / "out"
    (row,) = table(out, "*contrast-WvsN2_graph-vg_clusters.tsv").itertuples()
    peak = tuple(
        np.rint(np.linalg.solve(GRID.affine, [row.peak_x, row.peak_y, row.peak_z, 1])[:3]).astype(
            int
        )
    )
    assert load(out, "*WvsN2_graph-vg_stat-F_statmap.nii.gz")[peak] == pytest.approx(
        row.peak_F, rel=1e-5
    )
    p = load(out, "*WvsN2_graph-vg_stat-p_statmap.nii.gz")[peak]
    assert stats.f.sf(row.peak_F, row.df1, row.df2) == pytest.approx(p, rel=1e-3)
    assert (row.size_mm3, row.p_fwe, row.larger_in) == (1000 * row.size_voxels, 1 / 64, "N2")
    assert row.sd_ratio == pytest.approx(0.5, abs=0.1)
    (found,) = (
        table(out, "findings.tsv").query("contrast == 'WvsN2' and scale == 'voxels'").sd_ratio
    )
    assert found == pytest.approx(0.5, abs=0.1)
    (row,) = table(out, "*contrast-W_graph-vg_clusters.tsv").itertuples()
    cluster = load(out, "*contrast-W_graph-vg_desc-clusters_dseg.nii.gz") == 1
    top, bottom = (
        participants(out, f"stage-W_graph-vg_view-{v}_cdf")[:, cluster] for v in ("top", "bottom")
    )
    gap = np.diff((top - bottom).mean(axis=(0, 1)), prepend=0)
    assert row.group_degree == 2 + abs(gap).argmax()
    assert row.larger_view == ("top" if gap[row.group_degree - 2] > 0 else "bottom")
    assert row.driving_degree == pytest.approx(
        participants(out, "stage-W_graph-vg_drivingdegree")[:, cluster].mean(), rel=1e-5
    )
    assert table(out, "*contrast-W_graph-vg_desc-t_clusters.tsv")["peak_t"][0] < 0
    noise = anatomy() > 400
    noise[ALWAYS] = False
    mean_degree = load(out, "*contrast-W_graph-vg_stat-drivingdegree_statmap.nii.gz")[noise].mean()
    assert row.driving_degree_null == pytest.approx(mean_degree, abs=0.15)


def test_the_results_table_lists_each_cluster_with_its_effect(finished):
    out = finished / "out"
    results = table(out, "results.tsv").set_index(["contrast", "test"]).sort_index()
    assert results.loc["N2", "anova-vg"]["side"].tolist() == ["peaks", "peaks"]
    (row,) = results.loc[[("WvsN2", "signed-vg")]].itertuples()
    cluster = load(out, "*contrast-WvsN2_graph-vg_desc-tclusters_dseg.nii.gz") == 1
    differences, weights = on_windows(out, "WvsN2", "asymmetry_vg", cluster)
    model = sm.WLS(differences.mean(axis=1), np.ones(7), weights)
    (interval,) = model.fit(cov_type="HC2", use_t=True).conf_int()
    assert [row.ci_low, row.ci_high] == pytest.approx(interval, rel=1e-4)
    assert (row.side, row.n, row.size_voxels) == ("pits", 7, cluster.sum())
    assert row.statistic == -table(out, "*WvsN2_graph-vg_desc-t_clusters.tsv")["peak_t"][0] < 0


def test_the_headlines_z_has_the_sign_of_its_effect(finished):
    for contrast in ("W", "N2", "WvsN2"):
        z, effect = (
            load(finished / "out", f"*-{contrast}_measure-combined_stat-{stat}_statmap.nii.gz")
            for stat in ("z", "effect")
        )
        assert z.any() and (z * effect >= 0).all()


def test_the_brain_is_the_mean_of_the_voxels_tested(finished):
    out = finished / "out"
    summary = table(out, "summary.tsv").set_index(["contrast", "test"])
    for contrast in ("N2", "WvsN2"):
        mask = load(out / "group", f"*contrast-{contrast}_mask.nii.gz") > 0
        values, weights = on_windows(out, contrast, "asymmetry_vg", mask)
        effect, _, t = weighted_t(values.mean(axis=1), weights)
        row = summary.loc[contrast, "signed-vg"]
        assert [row.effect, row.statistic] == pytest.approx([effect, t], rel=1e-4)
    assert table(out, "findings.tsv").query("scale == 'voxels'")["stands_out"].all()


def test_a_skipped_test_says_why(finished):
    tests = table(finished / "out", "tests.tsv").set_index("contrast")
    assert tests["n_participants"].to_dict() == {"W": 7, "N2": 7, "N3": 0, "WvsN2": 7, "WvsN3": 0}
    assert "below 6 participants" in tests["skipped"]["N3"]
    assert (
        "sub-01: fewer than 100 usable volumes in N3" in (finished / "out/index.html").read_text()
    )
    assert not list((finished / "out/group").glob("*N3*"))


def test_the_papers_inference_needs_only_the_results(copied):
    bids, out = copied
    shutil.rmtree(bids)
    assert run(bids, out, "group", "--inference=paper", "--graph=vg", "--contrast", "N2:W") == 0
    f, p = (load(out, f"*contrast-N2vsW_graph-vg_stat-{stat}_statmap.nii.gz") for stat in "Fp")
    assert np.allclose(p, stats.f.sf(f, 7, 42), rtol=1e-4)
    assert table(out, "*N2vsW_graph-vg_clusters.tsv")["p_fwe"][0] == pytest.approx(
        1 / 1001, rel=1e-4
    )
    assert "Forman" in (out / "index.html").read_text()
    assert not [*out.glob("group/*hvg*"), *out.glob("group/*WvsN2*")]


def test_a_fixed_cluster_size(copied):
    assert run(*copied, "group", "--cluster-size=1", "--graph=vg") == 0
    p, labels = (
        load(copied[1], f"*contrast-W_graph-vg_{name}.nii.gz")
        for name in ("stat-p_statmap", "desc-clusters_dseg")
    )
    assert np.array_equal(p <= 0.001, labels > 0)
    assert "at least 1 voxels" in (copied[1] / "index.html").read_text()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--contrast", "N2:REM"], "no participant has the condition REM"),
        (["--exclude", "sub-3"], "--exclude sub-3: the study has no such participant"),
        (["--exclude", "sub-99"], "--exclude sub-99: the study has no such participant"),
        (["--exclude", "sub-03_task-rest"], "no run is named so"),
        (["--fd-threshold", "0.2"], "made with --fd-threshold 0.5"),
        (["--participant-label", "01", "99"], "sub-99"),
        (["--mem-mb", "100"], "100 MB are allowed"),
        (["--contrast", "W:N3", "--graph=vg"], "WvsN3 could not be tested"),
    ],
)
def test_what_the_group_level_cannot_do(copied, capsys, options, words):
    assert run(*copied, "group", *options) == 1
    assert words in capsys.readouterr().err


def test_mixed_settings_and_spaces_are_refused(copied, capsys):
    bids, out = copied
    assert run(bids, out, "participant", "--participant-label=03", "--min-segment=30") == 0
    assert run(bids, out, "group") == 1
    assert re.search(
        "differ in --min-segment: 7 for sub-01.*30 for sub-03", capsys.readouterr().err
    )
    for path in bids.glob("sub-03/func/*space-*"):
        path.rename(str(path).replace(SPACE, "MNI152NLin6Asym"))
    assert run(bids, out, "all") == 1
    assert "MNI152NLin6Asym for sub-03" in capsys.readouterr().err


def test_a_narrow_view_and_a_failed_registration_are_flagged_at_the_top(copied, capsys):
    bids, out = copied
    narrow = anatomy() > 400
    narrow[..., :7] = False
    save(next(bids.glob("sub-02/func/*mask.nii.gz")), np.uint8(narrow))
    bold = next(bids.glob("sub-04/func/*bold.nii.gz"))
    save(bold, np.asarray(nib.load(bold).dataobj)[:, :, ::-1] + np.int16(500), tr=2)
    assert run(bids, out, "all", "--graph", "vg", "hvg") == 0
    top = (out / "index.html").read_text().partition("<h2>")[0]
    for text in (top, capsys.readouterr().err):
        assert "sub-02: the field of view" in text and "sub-04: registration failed" in text
        assert "sub-01: " not in text

    # Had this tool registered them, it would leave that participant out.
    shutil.rmtree(bids)
    for number in range(1, 8):
        edit_record(out, f"sub-0{number}", ': "fmriprep"', ': "builtin"')
    for options, entered in (([], False), (["--keep-misregistered"], True)):
        assert run(bids, out, "group", "--graph=vg", *options) == 0
        tests = table(out, "tests.tsv").fillna("").iloc[0]
        assert ("sub-04" in tests.participants) == entered
        assert ("sub-04: failed registration" in tests.left_out) != entered
    assert run(bids, out, "group", "--participant-label=04", "--name=nobody") == 0
    assert "Nothing could be tested" in capsys.readouterr().out
