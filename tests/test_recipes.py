"""The examples in bids_examples/ and the recipes in workflows/."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from shared import DATA, needs_data, slow
from studies import GRID, HEAD, REPOSITORY, anatomy, maps, plans, run, save, table

import vga_fmri as vga
from vga_fmri.cli.arguments import parse_settings
from vga_fmri.demo.study import REGIONS, spiky_noise, write_t1w
from vga_fmri.images import open_image
from vga_fmri.inputs.plan import possible_tests

WORKFLOWS = REPOSITORY / "workflows"
EXAMPLES = sorted(path.parent for path in REPOSITORY.glob("bids_examples/*/settings.toml"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_examples(example, tmp_path, capsys):
    assert (
        run(example, tmp_path, "participant", "--config", example / "settings.toml", "--nprocs=1")
        == 0
    )
    assert "warning" not in capsys.readouterr().err
    segments = table(tmp_path, "*segments.tsv")
    used = segments.query("used or reason.str.startswith('near a change')")
    expected = {"sleep": 120} if example.name == "tasks-as-conditions" else {"W": 60, "N2": 60}
    assert used.groupby("stage")["n_volumes"].sum().to_dict() == expected
    assert sum(name.endswith("_cdf.nii.gz") for name in maps(tmp_path)) == 4 * len(expected)


def stand_in_dataset(name, root, write_image):
    """The real file names and labels. `write_image(path, n_volumes)` gets None for a T1w image."""
    shutil.copytree(DATA / name, root, copy_function=shutil.copyfile)
    for folder in (root, *root.glob("*/")):
        folder.chmod(0o755)
    shutil.copyfile(root / "example_bold.json", root / "bold.json")
    for file in (root / "files.txt").read_text().split():
        n_volumes = None if "T1w" in file else 286 if "task-rest" in file else 429
        if name == "ds003574" and "task-rest" in file:
            content = next(root.glob(f"derivatives/{file[:6]}_*.tsv")).read_bytes()
            text = content.decode("utf-16" if content[0] == 255 else "ascii")
            n_volumes = len(text.strip().splitlines()) - 1
        if file.endswith(".nii.gz"):
            write_image(root / file, n_volumes)


def run_recipe(*arguments):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = [WORKFLOWS / "openneuro.sh", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@needs_data
@pytest.mark.parametrize(
    ("name", "expected", "note"),
    [
        ("ds003768", [30, 32, 25, 2, 22], "sub-32-sleep-stage.tsv, line 69"),
        ("ds003574", [18, 17, 17, 13, 17], "sub-01_task-game_run-1_bold.nii.gz is left out"),
    ],
)
def test_public_labels_are_read_as_they_are(tmp_path, name, expected, note):
    root = tmp_path / name
    stand_in_dataset(name, root, lambda path, n: save(path, np.ones((2, 2, 2, n or 1), "i2")))
    found = plans(root, "--config", WORKFLOWS / name / "settings.toml")
    assert not any(plan.problems for plan in found)
    assert [possible_tests(found)[test] for test in ("W", "N1", "N2", "N3", "WvsN2")] == expected
    result = run_recipe(name, tmp_path, "--submit=slurm", "--dry-run")
    assert result.returncode == 0 and note in result.stderr and "--array=0-" in result.stdout


@needs_data
@slow
@pytest.mark.parametrize(("name", "skipped"), [("ds003768", ["N3", "WvsN3"]), ("ds003574", [])])
def test_recipes_reach_the_maps_on_stand_in_images(tmp_path, name, skipped):
    random, frontal = np.random.default_rng(0), REGIONS[0]
    planted = frontal.holds(GRID.positions(), margin=5)

    def write_image(path, n_volumes):
        path.parent.mkdir(parents=True, exist_ok=True)
        if n_volumes is None:
            return write_t1w(path, HEAD, random, 5.0)
        noise = random.standard_normal((*GRID.shape, n_volumes), np.float32)
        noise[planted] = spiky_noise(random, (planted.sum(), n_volumes))
        return save(path, np.int16(anatomy()[..., None] + 4 * noise))

    stand_in_dataset(name, tmp_path / name, write_image)
    result = run_recipe(name, tmp_path, "--resolution=6", "--registration=builtin")
    assert result.returncode == 0, result.stderr
    tests = table(tmp_path / f"{name}-vga/group", "tests.tsv").set_index("contrast")
    assert list(tests["skipped"].dropna().index) == skipped
    for stage in {"W", "N1", "N2", "N3"} - set(skipped):
        pattern = f"{name}-vga/group/*contrast-{stage}_graph-vg_desc-clusters_dseg.nii.gz"
        clusters = open_image(next(tmp_path.glob(pattern)))
        found = clusters.grid.positions()[clusters.mean() > 0]
        assert np.linalg.norm(found.mean(axis=0) - frontal.centre) < 4


@pytest.mark.parametrize("scheduler", ["sge", "pbs", "lsf"])
def test_scheduler_settings(scheduler):
    settings = parse_settings(
        ["in", "out", "all", f"--config={WORKFLOWS}/schedulers/{scheduler}.toml"]
    )
    assert settings.execution.nipype_plugin == scheduler.upper()
    assert "sub_args" in settings.execution.nipype_plugin_args


def test_the_papers_theorems_and_table(tmp_path):
    recipe = runpy.run_path(WORKFLOWS / "paper/synthetic.py")
    top, bottom = vga.degree_counts(recipe["logistic"](200_000), "hvg")[:, 3] / 200_000
    assert (top, bottom) == pytest.approx((1 / 3, 0.216), abs=0.004)
    series = recipe["processes"](np.random.default_rng(1))
    for name in ("uniform white noise", "red noise, r = 0.5", "power-law white noise, α = 4"):
        assert vga.delta_vga(series[name][0], "hvg") < 0.015
    assert vga.delta_vga(series["power-law white noise, α = 4"][0]) == pytest.approx(0.47, abs=0.02)
    for name in ("alternating 1, a = 0.2", "alternating 2, a = 0.2"):
        assert abs(vga.ava(series[name][0])) < 0.03
    recipe["main"](tmp_path)
    assert "| Lyapunov exponent |" in (tmp_path / "tables.md").read_text()
    assert {path.name for path in tmp_path.glob("*.png")} == {"figure3.png", "figure4.png"}
