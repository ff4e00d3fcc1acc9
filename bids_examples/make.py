"""Write the examples in this folder: one simulated run, scored and stored in every accepted way.

python bids_examples/make.py
"""

import shutil
from pathlib import Path

import numpy as np
import SimpleITK

from vga_fmri.demo.head import Head
from vga_fmri.demo.study import red_noise, write_t1w
from vga_fmri.images import write_image
from vga_fmri.inputs.confounds import GLOBAL_SIGNAL, MOTION, TISSUES
from vga_fmri.storage import write_json, write_text
from vga_fmri.tables import tsv_text

HERE = Path(__file__).parent
EPOCHS, EPOCH, TR = ["W"] * 4 + ["N2"] * 4, 30, 2.0
STAGES = np.repeat(EPOCHS, EPOCH / TR)
RUN = "sub-01/func/sub-01_task-sleep"
SPACE = "MNI152NLin2009cAsym"
SMALL = "# The example is short and coarse; a real study needs neither line.\n"
SMALL += "min-volumes = 50\nresolution = 6\n"
HEAD = Head(np.eye(4), np.zeros(3))  # it lies in MNI space, so every transform is the identity
GRID = HEAD.field_of_view((168, 204, 168), 9.0)


def bold():
    anatomy = HEAD.scan("bold", GRID)[..., None] / 4
    noise = 2 * red_noise(np.random.default_rng(0), (*GRID.shape, len(STAGES)), 0.4)
    return np.int16(anatomy + noise * (anatomy > 40))


def start(name, settings="", **description):
    root = HERE / name
    shutil.rmtree(root, ignore_errors=True)
    write_json(
        root / "dataset_description.json", {"Name": name, "BIDSVersion": "1.10.0", **description}
    )
    write_json(root / "task-sleep_bold.json", {"TaskName": "sleep", "RepetitionTime": TR})
    write_text(root / "settings.toml", settings + SMALL)
    return root


def raw(name, labels, text, settings="", run=RUN):
    root = start(name, settings)
    for folder in ((root / run).parent, root / "sub-01/anat"):
        folder.mkdir(parents=True)
    write_image(root / f"{run}_bold.nii.gz", bold(), GRID, TR)
    write_t1w(root / "sub-01/anat/sub-01_T1w.nii.gz", HEAD, np.random.default_rng(0), 5.0)
    if labels:
        write_text(root / labels, text)
    return root


def preprocessed(root, space, confounds="timeseries"):
    """Files under fMRIPrep's names. fMRIPrep did not make them."""
    stem = root / (f"{RUN}_space-{space}" if space else RUN)
    stem.parent.mkdir(parents=True, exist_ok=True)
    write_image(Path(f"{stem}_desc-preproc_bold.nii.gz"), bold(), GRID, TR)
    write_image(
        Path(f"{stem}_desc-brain_mask.nii.gz"), np.uint8(HEAD.scan("bold", GRID) > 400), GRID
    )
    columns = (*MOTION, *TISSUES, GLOBAL_SIGNAL)
    values = np.random.default_rng(1).normal(0, 0.0005, (len(STAGES), len(columns))).round(6)
    write_text(root / f"{RUN}_desc-confounds_{confounds}.tsv", tsv_text(columns, values.tolist()))
    identity = SimpleITK.AffineTransform(3)
    if space in (None, "T1w"):
        (root / "sub-01/anat").mkdir()
        name = f"sub-01/anat/sub-01_from-T1w_to-{SPACE}_mode-image_xfm.h5"
        SimpleITK.WriteTransform(SimpleITK.CompositeTransform([identity]), root / name)
    if space is None:
        SimpleITK.WriteTransform(
            identity, root / f"{RUN}_from-boldref_to-T1w_mode-image_desc-coreg_xfm.txt"
        )


def main():
    rows = [(0, 120, "Wake"), (75.2, 0.8, "button_press"), (120, 120, "Sleep stage 2")]
    events = tsv_text(("onset", "duration", "trial_type"), rows)
    raw("events", f"{RUN}_events.tsv", events)

    session = "sub-01/ses-night/func/sub-01_ses-night_task-sleep"
    coded = [(i * EPOCH, EPOCH, {"W": 5, "N2": 2}[stage]) for i, stage in enumerate(EPOCHS)]
    root = raw(
        "sidecar-codes",
        f"{session}_events.tsv",
        tsv_text(("onset", "duration", "stage"), coded),
        run=session,
    )
    write_json(root / "task-sleep_events.json", {"stage": {"Levels": {"5": "Wake", "2": "NREM2"}}})

    name = "sourcedata/sub-{subject}_scores.csv"
    rows = [f"task-sleep;{i * EPOCH};{stage.removeprefix('N')}" for i, stage in enumerate(EPOCHS)]
    text = "\n".join(["run;epoch_start;sleep_stage", *rows, ""])
    raw("epochs-per-participant", name.format(subject="01"), text, f'stages = "{name}"\n')

    name = "sourcedata/sub-{subject}_task-{task}_volumes.tsv"
    text = tsv_text(
        ("volume", "stage"), ((i, {"W": 0, "N2": 2}[s]) for i, s in enumerate(STAGES, 1))
    )
    settings = f'stages = "{name}"\nstage-codes = "0=W,1=N1,2=N2,3=N3"\n'
    raw("row-per-volume", name.format(subject="01", task="sleep"), text, settings)

    name = "sourcedata/sub-{subject}_hypnogram.txt"
    settings = f'stages = "{name}"\nepoch-length = 30\n'
    raw("hypnogram", name.format(subject="01"), "\n".join([*EPOCHS, ""]), settings)

    raw("tasks-as-conditions", None, "", 'stages = "none"\n')

    root = raw(
        "fmriprep-beside-raw", f"{RUN}_events.tsv", events, 'derivatives = "derivatives/fmriprep"\n'
    )
    preprocessed(root / "derivatives/fmriprep", None)
    for name, space, confounds in (
        ("fmriprep-t1w", "T1w", "regressors"),
        ("fmriprep-mni", f"{SPACE}_res-9", "timeseries"),
    ):
        root = start(name, DatasetType="derivative")
        preprocessed(root, space, confounds)
        write_text(root / f"{RUN}_events.tsv", events)


if __name__ == "__main__":
    main()
