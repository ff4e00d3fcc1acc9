"""Small datasets for the tests."""

import json
import sys
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from vga_fmri.cli.app import main
from vga_fmri.cli.arguments import parse_settings
from vga_fmri.demo.head import Head
from vga_fmri.demo.study import spiky_noise
from vga_fmri.inputs.study import Study
from vga_fmri.outputs.records import Outputs, record_checksum

REPOSITORY = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "vga_fmri"]
SPACE = "MNI152NLin2009cAsym"
HEAD = Head(np.eye(4), np.zeros(3))
GRID = HEAD.field_of_view((168, 204, 168), 10.0)
# Spikes: upward here in W and N2, and there in N2 only, where the signal is also twice as loud.
ALWAYS, IN_N2 = np.s_[4:7, 9:12, 8:11], np.s_[10:13, 5:8, 8:11]
MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]


def run(*arguments):
    return main([str(argument) for argument in arguments])


def plans(root, *options):
    study = Study(parse_settings([str(root), str(root / "unused"), "check", *map(str, options)]))
    return [study.plan(subject) for subject in study.subjects]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = json.dumps(content) if isinstance(content, dict) else content
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def save(path, values, affine=None, tr=None, unit="sec", scaling=None):
    image = nib.Nifti1Image(values, GRID.affine if affine is None else affine, dtype=values.dtype)
    if tr:
        image.header.set_xyzt_units("mm", unit)
        image.header["pixdim"][4] = tr
    if scaling:
        image.header.set_slope_inter(*scaling)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)
    return path


def load(folder, pattern):
    (path,) = folder.rglob(pattern)
    return nib.load(path).get_fdata()


def table(folder, pattern):
    (path,) = folder.rglob(pattern)
    return pd.read_csv(path, sep="\t")


def sidecar(folder, pattern):
    (path,) = folder.rglob(f"{pattern}.json")
    return json.loads(path.read_text())


def windows(out_dir, stage, column):
    """That column of everyone's images of windows, and their volumes."""
    paths = sorted(out_dir.glob(f"sub-*/func/*_stage-{stage}_windows.nii.gz"))
    about = [sidecar(path.parent, path.name.partition(".")[0]) for path in paths]
    index = about[0]["Columns"].index(column)
    values = [nib.load(path).get_fdata()[..., index] for path in paths]
    return np.array(values), np.array([details["Volumes"] for details in about])


def maps(out_dir):
    """The bytes of every published image."""
    return {path.name: path.read_bytes() for path in out_dir.glob("[gs]*/**/*.nii.gz")}


def edit_record(out_dir, owner, old, new):
    """Change a record's text, as if it had been written so."""
    outputs = Outputs(out_dir, owner)
    record = json.loads(json.dumps(outputs.record()).replace(old, new))
    write(outputs.record_path, record | {"checksum": record_checksum(record)})


def events(*rows):
    lines = [("onset", "duration", "trial_type"), *rows]
    return "".join("\t".join(map(str, line)) + "\n" for line in lines)


def stub_run(root, name="sub-01_task-sleep", n_volumes=150, tr=2.0):
    """A raw run and T1w image that are good for `check` only."""
    subject, session = name.split("_")[:2]
    folder = root / subject / (session if session.startswith("ses-") else "")
    save(root / subject / "anat" / f"{subject}_T1w.nii.gz", np.ones((2, 2, 2), "i2"))
    return save(folder / "func" / f"{name}_bold.nii.gz", np.ones((2, 2, 2, n_volumes), "i2"), tr=tr)


@cache
def anatomy():
    return HEAD.scan("bold", GRID)


def standard_run(root, name, values, labels, mask=None, confounds=None, **header):
    """A run under fMRIPrep's names, in standard space, with its events beside it."""
    stem = root / name.split("_")[0] / "func" / name
    mask = anatomy() > 400 if mask is None else mask
    save(Path(f"{stem}_space-{SPACE}_desc-brain_mask.nii.gz"), np.uint8(mask))
    write(Path(f"{stem}_events.tsv"), labels)
    noise = np.random.default_rng(0).normal(0, 5e-4, (values.shape[-1], 8))
    columns = pd.DataFrame(noise, columns=[*MOTION, "white_matter", "csf"]).assign(
        **confounds or {}
    )
    columns.to_csv(f"{stem}_desc-confounds_timeseries.tsv", sep="\t", index=False, na_rep="n/a")
    return save(Path(f"{stem}_space-{SPACE}_desc-preproc_bold.nii.gz"), values, tr=2.0, **header)


def standard_study(root, n_participants, first=1):
    for number in range(first, first + n_participants):
        random, wake = np.random.default_rng(number), 200 + 10 * number
        noise = random.standard_normal((*GRID.shape, 500), np.float32)
        noise[ALWAYS] = spiky_noise(random, noise[ALWAYS].shape)
        noise[IN_N2][..., wake:] = 2 * spiky_noise(random, (3, 3, 3, 500 - wake))
        values = np.int16((anatomy()[..., None] + 8 * noise) * (anatomy()[..., None] > 100))
        labels = events((0, 2 * wake, "W"), (2 * wake, 900 - 2 * wake, "N2"), (900, 100, "N3"))
        standard_run(root, f"sub-{number:02}_task-sleep", values, labels)
    return root
