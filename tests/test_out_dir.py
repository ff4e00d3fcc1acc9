"""What is in OUT_DIR is current when it is tested, and is never lost."""

import shutil

import nibabel as nib
import numpy as np
import pytest
from denoised import listed_study, region_series
from studies import GRID, edit_record, events, load, maps, run, standard_study, table, write

from vga_fmri import __version__
from vga_fmri.execution import failures
from vga_fmri.grids import Grid


@pytest.fixture
def regions(tmp_path):
    """The words before and after the level, for a finished study of seven."""
    options = listed_study(tmp_path, map(region_series, range(7)))

    def level(name, *more):
        return run(tmp_path, tmp_path / "out", name, *options, "--nprocs=1", *more)

    assert level("all") == 0
    return level


@pytest.mark.parametrize("changed", ["events.tsv", "timeseries.tsv", "bold.nii.gz"])
def test_group_refuses_maps_whose_inputs_changed(copied, capsys, changed):
    bids, out = copied
    path = next(bids.glob(f"sub-02/func/*{changed}"))
    if changed == "events.tsv":
        write(path, events((0, 1000, "W")))
    else:
        path.touch()
    assert run(bids, out, "group") == 1
    assert "the maps of sub-02 are outdated" in capsys.readouterr().err


def test_group_refuses_other_settings_and_works_without_the_inputs(regions, tmp_path, capsys):
    assert regions("group", "--min-volumes=50") == 1
    assert "--min-volumes 100" in capsys.readouterr().err
    before = (tmp_path / "out/group/results.tsv").read_text()
    shutil.rmtree(tmp_path / "out/group")
    moved = shutil.move(tmp_path / "out", tmp_path.with_name(f"{tmp_path.name}-out"))
    shutil.rmtree(tmp_path)
    assert run(tmp_path, moved, "group") == 0
    assert (moved / "group/results.tsv").read_text() == before


def test_group_refuses_a_mixture_of_versions(regions, tmp_path, capsys):
    edit_record(tmp_path / "out", "sub-03", __version__, "9.0")
    assert regions("group") == 1
    assert "9.0 for sub-03" in capsys.readouterr().err


def test_redoing_one_participant_keeps_the_groups_results(regions, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.glob("out/group/*.*")}
    (tmp_path / "p3.tsv").touch()
    assert regions("all", "--participant-label=03") == 0
    assert {path: path.read_bytes() for path in tmp_path.glob("out/group/*.*")} == before


@pytest.mark.parametrize("name", ["group/tests.tsv", "sub-01.html", "sub-01/sub-01_segments.tsv"])
def test_no_file_of_the_users_is_overwritten(tmp_path, capsys, name):
    options = listed_study(tmp_path, [region_series(0)])
    mine = write(tmp_path / "out" / name, "mine")
    assert run(tmp_path, tmp_path / "out", "all", *options, "--nprocs=1") == 1
    assert mine.read_text() == "mine" and name in capsys.readouterr().err


@pytest.mark.parametrize("pattern", ["*_record.json", "func/*view-top_cdf.tsv"])
def test_a_damaged_record_or_map_is_redone(regions, tmp_path, pattern):
    path = next(tmp_path.glob(f"out/sub-04/{pattern}"))
    good = path.read_bytes()
    write(path, good.replace(b"2", b"3", 1) if "func" in pattern else good.replace(b"200", b"201"))
    damaged = path.read_bytes()
    assert damaged != good and regions("group") == 1
    assert regions("all") == 0
    assert path.read_bytes() == good or ("func" not in pattern and path.read_bytes() != damaged)


def test_exclude_leaves_out_participants_and_runs(copied):
    bids, out = copied
    for path in list(bids.glob("sub-01/func/*")):
        shutil.copy(path, str(path).replace("task-sleep", "task-nap"))
    before = maps(out)
    assert run(bids, out, "all", "--graph=vg", "--exclude", "sub-07", "sub-01_task-nap") == 0
    assert "sub-07" not in table(out, "tests.tsv")["participants"][0]
    kept = [name for name in maps(out) if name.startswith("sub-01") and "graph-vg" in name]
    assert kept and all(maps(out)[name] == before[name] for name in kept)
    page = (out / "index.html").read_text()
    assert "sub-07" in page and "sub-01_task-nap" in page


def test_the_work_folder_is_kept_after_a_failure(tmp_path):
    bids = standard_study(tmp_path / "bids", 1)
    mine = write(tmp_path / "out/sub-01/func", "not a folder")
    assert run(bids, tmp_path / "out", "participant", "-w", tmp_path / "work", "--nprocs=1") == 1
    assert list(tmp_path.glob("work/**/*.pklz")) and mine.read_text() == "not a folder"


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError('No command "fnirt" found on host x.'), "a program is missing"),
        (RuntimeError("Traceback:\n  ValueError: shapes differ\n"), "shapes differ"),
        (OSError(28, "No space left on device"), "disk or quota is full"),
    ],
)
def test_a_failure_reports_its_own_cause(tmp_path, error, cause):
    assert cause in failures.explain(error, tmp_path / "log")


def test_one_space_on_unlike_grids_gives_the_same_tests(finished, tmp_path):
    """Three participants' images are cropped and mirrored in storage, and show the same head."""
    bids = shutil.copytree(finished / "bids", tmp_path / "bids")
    for path in bids.glob("sub-0[5-7]/func/*.nii.gz"):
        image = nib.load(path)
        changed = nib.Nifti1Image(np.asarray(image.dataobj), image.affine, image.header)
        changed.slicer[::-1, 1:].to_filename(path)
    assert run(bids, tmp_path / "out", "all", "--graph=vg") == 0
    pattern = "*contrast-WvsN2_graph-vg_stat-F_statmap.nii.gz"
    ours, theirs = (load(folder / "out", pattern) for folder in (tmp_path, finished))
    # The regression's rounding depends on the voxels' order, and can break a near tie.
    assert (~np.isclose(ours[:, 1:], theirs[:, 1:], rtol=1e-3)).sum() <= 2 < (ours > 0).sum() / 500


def test_grids_are_compared_by_their_whole_affine():
    sheared = GRID.affine.copy()
    sheared[0, 1] += 0.5
    assert GRID.matches(Grid.of(GRID.shape, GRID.affine + 1e-6 * (np.arange(4) < 3)[:, None]))
    assert not GRID.matches(Grid.of(GRID.shape, sheared))
