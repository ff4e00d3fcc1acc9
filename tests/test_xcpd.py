"""XCP-D's output, under the names of its versions 0.3 to 26."""

import numpy as np
import pandas as pd
import pytest
from denoised import GAPS, LABELS, NAMES, region_series, stored_maps, write_table, xcpd_run
from oracle import levelled
from studies import load, plans, run, sidecar, stub_run, table, write

import vga_fmri as vga

RUN = "sub-01_task-sleep"
SERIES = region_series(0)


def analysed(root, *options, **how):
    xcpd_run(root, RUN, SERIES, **how)
    assert run(root, root / "out", "participant", *options) == 0
    return root / "out"


@pytest.mark.parametrize("atlas", ["atlas-Toy_stat-mean", None], ids=["regions", "volumes"])
def test_removed_and_interpolated_volumes_are_the_same_gaps(tmp_path, atlas):
    how = {"atlas": atlas, "n_dummies": 3}
    linc, abcd = (analysed(tmp_path / mode, mode=mode, **how) for mode in ("linc", "abcd"))
    assert stored_maps(linc) == stored_maps(abcd)
    segments = table(linc, "*segments.tsv")
    used = [
        np.arange(s.first_volume, s.first_volume + s.n_volumes)
        for s in segments.query("used and stage == 'W'").itertuples()
    ]
    assert segments["n_volumes"].sum() == 400 and len(used) == 3
    assert not {0, 1, 2, *range(58, 68), *range(148, 157)} & set(np.concatenate(used))

    # Nothing was denoised again, and each row kept its time.
    series = np.float64(np.float32(SERIES["Area_A"]))
    name = "*stage-W_graph-vg_view-top_cdf"
    counts = sum(
        piece["weight"]
        * vga.degree_counts(levelled(series[piece["first_volume"] :][: piece["n_volumes"]]))
        for piece in sidecar(linc, name)["Pieces"]
    )
    found = (
        table(linc, f"{name}.tsv").iloc[0, 1:] if atlas else load(linc, f"{name}.nii.gz")[1, 1, 1]
    )
    assert list(found) == pytest.approx(counts[0].cumsum()[2:10] / counts[0].sum())
    assert "Registration failed" not in (linc / "sub-01.html").read_text()


@pytest.mark.parametrize(
    "atlas", ["atlas-Toy", "seg-Toy_stat-mean", "cohort-1_atlas-Toy_stat-mean", "atlas-Toy_den-91k"]
)
@pytest.mark.parametrize("described", [True, False])
def test_the_names_of_every_version(tmp_path, atlas, described):
    path = xcpd_run(tmp_path / "xcp_d", RUN, SERIES, atlas=atlas)
    write(path.with_name(path.name.replace("timeseries.tsv", "timeseries.ptseries.nii")), "")
    write(path.with_name(f"{RUN}_space-MNI152NLin6Asym_atlas-Toy_stat-coverage_bold.tsv"), "")
    if not described:
        (tmp_path / "xcp_d/dataset_description.json").unlink()
    (plan,) = plans(tmp_path)
    assert (plan.domain.atlas, list(plan.domain.names)) == ("Toy", NAMES)
    assert [(run.n_volumes, run.repetition_time) for run in plan.runs] == [(400, 2)]


def test_a_hash_in_the_names_of_files_and_columns(tmp_path):
    xcpd_run(tmp_path / "xcpd", "sub-01_hash-e083b4a2_task-sleep", SERIES)
    for path in tmp_path.glob("xcpd/sub-01/func/*.tsv"):
        write_table(path, pd.read_csv(path, sep="\t").add_suffix("_hash-e083b4a2"))
    write(stub_run(tmp_path / "raw", n_volumes=400).with_name(f"{RUN}_events.tsv"), LABELS)
    (plan,) = plans(tmp_path / "raw", "-d", tmp_path / "xcpd")
    assert list(plan.domain.names) == NAMES and list(plan.runs[0].scrubbing.gaps) == GAPS


def test_runs_that_xcpd_joined_count_once(tmp_path):
    for number in (1, 2):
        xcpd_run(tmp_path, f"{RUN}_run-0{number}", SERIES)
    xcpd_run(tmp_path, RUN, pd.concat([SERIES] * 2, ignore_index=True))
    assert [run.n_volumes for run in plans(tmp_path)[0].runs] == [400, 400]


def test_volumes_come_first_and_an_atlas_is_chosen_by_name(tmp_path):
    for atlas in (None, "atlas-Toy", "atlas-Other"):
        smooth = xcpd_run(tmp_path, RUN, SERIES, atlas=atlas)
        if not atlas:
            write(smooth.with_name(smooth.name.replace("denoised", "denoisedSmoothed")), "")
    (plan,) = plans(tmp_path)
    assert plan.runs[0].name.endswith("desc-denoised_bold.nii.gz") and not plan.problems
    assert (plan.method.route, plan.method.denoising.denoise) == ("xcpd", "censor")
    assert plans(tmp_path, "--regions", "Other")[0].domain.atlas == "Other"


@pytest.mark.parametrize("told_by", ["qc", "raw", "settings"])
def test_dummy_scans_move_the_labels(tmp_path, told_by):
    xcpd, arguments = tmp_path / "xcpd", [tmp_path / "xcpd"]
    xcpd_run(xcpd, RUN, SERIES, n_dummies=5)
    if told_by != "qc":
        next(xcpd.rglob("*qc.tsv")).unlink()
    if told_by == "raw":
        write(stub_run(tmp_path / "raw", n_volumes=400).with_name(f"{RUN}_events.tsv"), LABELS)
        arguments = [tmp_path / "raw", "-d", xcpd]
    if told_by == "settings":
        write(xcpd / "sub-01/log/a/xcp_d.toml", "[workflow]\ndummy_scans = 5\n")
    (found,) = plans(*arguments)[0].runs
    assert found.stored_volumes.tolist() == sorted(set(range(5, 400)) - set(GAPS))


def test_motion_that_xcpd_left_in_is_censored(tmp_path):
    path = xcpd_run(tmp_path, RUN, SERIES, gaps=[])
    path.with_name(f"{RUN}_outliers.tsv").unlink()
    columns = {"framewise_displacement": 2.0, "framewise_displacement_filtered": np.eye(400)[99]}
    write_table(path.with_name(f"{RUN}_motion.tsv"), pd.DataFrame(columns))
    assert run(tmp_path, tmp_path / "out", "participant") == 0
    moved = table(tmp_path / "out", "*segments.tsv").query("reason == 'motion'")
    assert moved["first_volume"].tolist() == [99]


def only_surfaces(path):
    path.rename(path.with_name(f"{RUN}_space-fsLR_den-91k_desc-denoised_bold.dtseries.nii"))


def unknown_dummies(path):
    next(path.parent.glob("*qc.tsv")).unlink()
    write(path.parents[1] / "log/a/xcp_d.toml", '[workflow]\ndummy_scans = "auto"\n')


FAULTS = {
    "rows": (lambda p: write_table(p, SERIES[:390]), "390 volumes fit neither the 400", "396"),
    "named rows": (lambda p: write_table(p, SERIES.T, index=True), "'Area_A'", "Transpose"),
    "bare rows": (lambda p: write_table(p, SERIES.T, header=False), "400 columns", "Transpose"),
    "no outliers": (
        lambda p: p.with_name(f"{RUN}_outliers.tsv").unlink(),
        "_outliers.tsv is missing",
    ),
    "two atlases": (
        lambda p: xcpd_run(p.parents[2], RUN, SERIES, atlas="seg-B"),
        "--regions",
        "B, Toy",
    ),
    "mixed atlases": (
        lambda p: xcpd_run(p.parents[2], "sub-02_task-sleep", SERIES, atlas="seg-B"),
        "differ in atlas",
        "seg-B",
    ),
    "CIFTI": (only_surfaces, ".dtseries.nii", "not read", "_timeseries.tsv"),
    "dummies": (unknown_dummies, "dummy scans", "-d"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_input_gets_one_message(tmp_path, capsys, fault):
    spoil, *words = FAULTS[fault]
    spoil(xcpd_run(tmp_path / "xcpd", RUN, SERIES))
    assert run(tmp_path / "xcpd", tmp_path / "out", "all") == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert all(word in message for word in (str(tmp_path / "xcpd"), *words)), message
    assert not (tmp_path / "out").exists()


def test_it_is_not_denoised_again_even_if_asked(tmp_path, capsys):
    xcpd_run(tmp_path / "xcpd", RUN, SERIES)
    assert run(tmp_path / "xcpd", tmp_path / "out", "check", "--denoise=standard") == 1
    assert "denoised already" in capsys.readouterr().err
