"""The FSL route: its command lines and wiring always, its programs where they are installed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from nipype.pipeline.engine.utils import generate_expanded_graph
from positions import distances_from_fsl, known_motion
from shared import DATA, needs_data
from studies import plans, run, stub_run, write

from vga_fmri.grids import Grid, transform
from vga_fmri.pipeline.fsl import programs
from vga_fmri.pipeline.participant import init_participant_wf
from vga_fmri.registration import fsl


@pytest.fixture
def empty_fsl(tmp_path, monkeypatch):
    """Empty files under FSL's names: enough to build commands, and nothing can run."""
    for name in (*fsl._FILES, *(f"bin/{program}" for program in fsl._PROGRAMS)):
        write(tmp_path / "fsl" / name, "").chmod(0o755)
    monkeypatch.setenv("FSLDIR", str(tmp_path / "fsl"))
    return tmp_path / "fsl"


@pytest.fixture
def graph(tmp_path, empty_fsl):
    for number in (1, 2):
        stub_run(tmp_path / "bids", f"sub-01_task-sleep_run-{number}")
    (plan,) = plans(tmp_path / "bids", "--stages=none")
    return generate_expanded_graph(init_participant_wf(plan, 1)._create_flat_graph())


def test_auto_takes_fsl_and_says_so_and_a_missing_part_is_named(
    tmp_path, empty_fsl, capsys, monkeypatch
):
    stub_run(tmp_path / "bids")
    check = tmp_path / "bids", tmp_path / "out", "check", "--stages=none"
    assert run(*check) == 0
    assert "Registration: fsl" in capsys.readouterr().out
    (empty_fsl / fsl.BRAIN).unlink()
    assert run(*check) == 0
    printed = capsys.readouterr()
    assert "Registration: builtin" in printed.out and "FSL lacks" in printed.err
    assert run(*check, "--registration=fsl") == 1
    assert "MNI152_T1_2mm_brain.nii.gz" in capsys.readouterr().err
    monkeypatch.delenv("FSLDIR")
    assert run(*check, "--registration=fsl") == 1
    assert "FSLDIR" in capsys.readouterr().err


def test_the_anatomy_runs_once_and_feeds_each_run(graph):
    names = [node.name for node in graph]
    assert [names.count(name) for name in ("bet", "fast", "flirt", "fnirt")] == [1] * 4
    assert [names.count(name) for name in ("mcflirt", "epi_reg", "convertwarp")] == [2] * 3
    edges = {
        (a.name, b.name, *link) for a, b, data in graph.edges(data=True) for link in data["connect"]
    }
    assert edges >= {
        ("bet", "flirt", "out_file", "in_file"),
        ("crop_to_head", "fnirt", "head", "in_file"),
        ("flirt", "fnirt", "out_matrix_file", "affine_file"),
        ("collect_tissues", "epi_reg", "white_matter", "wmseg"),
        ("epi_reg", "convertwarp", "epi2str_mat", "premat"),
        ("fnirt", "convertwarp", "fieldcoeff_file", "warp1"),
        ("convertwarp", "FieldWarp", "out_file", "field"),
    }


COMMANDS = {
    "bet": ("in_file", "bet ../a.nii brain.nii.gz -R"),
    "fast": ("in_files", "fast ../a.nii"),
    "flirt": ("in_file", "-in ../a.nii", "MNI152_T1_2mm_brain.nii.gz", "-dof 12"),
    "fnirt": (
        "in_file affine_file",
        "--aff=../a.nii",
        "--config=T1_2_MNI152_2mm",
        "--cout=a_fieldwarp.nii.gz",
    ),
    "mcflirt": ("in_file ref_file", "-spline_final", "-reffile ../a.nii", "-mats"),
    "epi_reg": ("epi t1_head t1_brain wmseg", "--wmseg=../a.nii", "--out=epi2struct"),
    "convertwarp": ("reference premat warp1", "--premat=../a.nii", "--warp1=../a.nii", "--relout"),
    "applywarp": ("", "--rel", "--interp=trilinear", "--datatype=float", "--out=b.nii"),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_command_lines_hold_no_awkward_path(graph, tmp_path, monkeypatch, name):
    image = write(tmp_path / "my study=1/a.nii", "")
    (image.parent / "node").mkdir()
    monkeypatch.chdir(image.parent / "node")
    if name == "applywarp":
        interface = programs.FieldWarp(image, image, image).interface(
            image, Path("b.nii").resolve()
        )
    else:
        interface = next(node.interface for node in graph if node.name == name)
    fields, *parts = COMMANDS[name]
    interface.inputs.trait_set(**dict.fromkeys(fields.split(), str(image)))
    assert all(part in interface.cmdline for part in parts), interface.cmdline
    assert "my study" not in interface.cmdline


@pytest.mark.parametrize(("x_step", "first_voxel"), [(-3, 0), (3, 27)])
def test_fsl_counts_x_from_the_right(x_step, first_voxel):
    grid = Grid.of((10, 10, 10), np.diag([x_step, 2, 2, 1.0]))
    assert transform(fsl._from_mm(grid), np.array([0, 4, 6])).tolist() == [first_voxel, 4, 6]


def test_mcflirt_recovers_known_motion(with_fsl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image, check = known_motion(tmp_path)
    reference, (chunk,) = fsl.split_run(image, tmp_path)
    options = {
        "in_file": chunk,
        "ref_file": reference,
        "interpolation": "spline",
        "save_mats": True,
    }
    done = programs.MCFLIRT("NIFTI", **options).run().outputs
    check(*fsl.join_run(image, reference, [Path(done.out_file)], [done.mat_file], tmp_path))


@needs_data
def test_the_real_participant_under_a_path_with_spaces(with_fsl, tmp_path, monkeypatch):
    root = tmp_path / "my study=1"
    shutil.copytree(DATA / "studyforrest", root / "raw data")
    assert (
        run(root / "raw data", root / "out put", "all", "--stages=none", "-w", root / "work") == 0
    )
    record = json.loads((root / "out put/sub-02/sub-02_record.json").read_text())
    assert (record["domain"]["space"], record["misregistered"]) == ("MNI152NLin6Asym", [])
    monkeypatch.chdir(root)
    assert np.median(distances_from_fsl(root / "work", fsl.standard_grid(2))) < 1.5
