"""Store a tiny OUT_DIR of the installed release, for test_released.py.

    python tests/released/make.py /study tests/released/format-2.tar.xz voxels
    python tests/released/make.py /series tests/released/format-2-regions.tar.xz regions

The first argument is a scratch folder; its path ends up in the sidecars. Each OUT_DIR holds the
default analysis and a model. Its folder `sourcedata` has what the group level reads besides.
"""

import subprocess
import sys
import tarfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

SHAPE, VOLUMES, AFFINE = (3, 3, 3), 300, np.diag([4.0, 4, 4, 1])
CONFOUNDS = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z", "white_matter", "csf"]
SUBJECTS = [f"{number:02}" for number in range(1, 10)]


def write_run(root, subject, session, form):
    """Peaks stand out in a third of the voxels during N2. The last participant never sleeps."""
    random = np.random.default_rng([int(subject), session])
    stem = root / f"sub-{subject}/ses-{session}/func/sub-{subject}_ses-{session}_task-sleep"
    stem.parent.mkdir(parents=True)
    noise = random.standard_normal((*SHAPE, VOLUMES))
    noise[:1, ..., 150:] = random.exponential(size=noise[:1, ..., 150:].shape) - 1
    row = {"subject": subject, "session": session, "repetition_time": 2}
    row |= {"bold": f"{stem}.csv", "stages": f"{stem}_events.tsv"}
    row["confounds"] = f"{stem}_desc-confounds_timeseries.tsv"
    if form == "regions":
        pd.DataFrame(noise[:, 0].reshape(-1, VOLUMES).T).add_prefix("area").to_csv(row["bold"])
    else:
        images = {"preproc_bold": np.float32(900 + 9 * noise), "brain_mask": np.ones(SHAPE, "u1")}
        for name, values in images.items():
            image = nib.Nifti1Image(values, AFFINE)
            image.header["pixdim"][4] = 2
            image.to_filename(f"{stem}_space-X_desc-{name}.nii.gz")
    confounds = pd.DataFrame(random.normal(0, 1e-4, (VOLUMES, 8)), columns=CONFOUNDS)
    moved = np.arange(VOLUMES) == 40 + int(subject)
    confounds["framewise_displacement"] = np.where(moved, 0.9, random.uniform(0.05, 0.2))
    confounds.to_csv(row["confounds"], sep="\t", index=False)
    second = "W" if subject == SUBJECTS[-1] else "N2"
    Path(row["stages"]).write_text(f"onset\tduration\tstage\n0\t300\tW\n300\t300\t{second}\n")
    return row


def main(scratch, archive, form):
    bids, out = scratch / "bids", scratch / "out"
    runs = [write_run(bids, subject, session, form) for subject in SUBJECTS for session in (1, 2)]
    people = pd.DataFrame({"participant_id": [f"sub-{subject}" for subject in SUBJECTS]})
    people["group"] = np.resize(["control", "patient"], len(people))
    people.to_csv(bids / "participants.tsv", sep="\t", index=False)
    if form == "regions":
        pd.DataFrame(runs).to_csv(bids / "runs.csv", index=False)
        options = "--runs", bids / "runs.csv"
    else:
        nib.Nifti1Image(np.uint8(np.indices(SHAPE)[0] + 1), AFFINE).to_filename(bids / "slabs.nii")
        (bids / "slabs.tsv").write_text("index\tname\n1\tleft\n2\tmiddle\n3\tright\n")
        options = "--atlas", bids / "slabs.nii"
    command = [sys.executable, "-m", "vga_fmri", bids, out]
    subprocess.run([*command, "all", *options], check=True)
    model = "--model=stage + session + group", "--test", "stage", "session", "group"
    subprocess.run([*command, "group", *options, *model, "--name=model"], check=True)
    for picture in (path for kind in ("html", "png", "svg") for path in out.rglob(f"*.{kind}")):
        picture.write_bytes(b"")  # large, and nothing reads them
    with tarfile.open(archive, "w:xz") as stored:
        for path in sorted(out.iterdir()):
            if path.name not in (".work", "logs"):
                stored.add(path, path.name)
        for path in (bids / "participants.tsv", *bids.glob("slabs.*")):
            stored.add(path, f"sourcedata/{path.name}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), sys.argv[3])
