"""Store a tiny OUT_DIR of the installed release, for test_released.py.

    python tests/released/make.py /study tests/released/format-1.tar.xz

The first argument is a scratch folder; its path ends up in the sidecars.
"""

import subprocess
import sys
import tarfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

SHAPE, VOLUMES = (4, 4, 4), 300
CONFOUNDS = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z", "white_matter", "csf"]


def write_participant(root, number):
    """Peaks stand out in half of the voxels during N2. The last participant never sleeps."""
    random = np.random.default_rng(number)
    stem = root / f"sub-{number:02}/func/sub-{number:02}_task-sleep"
    stem.parent.mkdir(parents=True)
    noise = random.standard_normal((*SHAPE, VOLUMES))
    noise[:2, ..., 150:] = random.exponential(size=noise[:2, ..., 150:].shape) - 1
    images = {"preproc_bold": np.float32(900 + 9 * noise), "brain_mask": np.ones(SHAPE, "u1")}
    for name, values in images.items():
        image = nib.Nifti1Image(values, np.diag([4.0, 4, 4, 1]))
        image.header["pixdim"][4] = 2
        image.to_filename(f"{stem}_space-X_desc-{name}.nii.gz")
    confounds = pd.DataFrame(random.normal(0, 1e-4, (VOLUMES, 8)), columns=CONFOUNDS)
    confounds["framewise_displacement"] = np.where(np.arange(VOLUMES) == 40 + number, 0.9, 0.1)
    confounds.to_csv(f"{stem}_desc-confounds_timeseries.tsv", sep="\t", index=False)
    second = "W" if number == 9 else "N2"
    Path(f"{stem}_events.tsv").write_text(
        f"onset\tduration\tstage\n0\t300\tW\n300\t300\t{second}\n"
    )


def main(scratch, archive):
    for number in range(1, 10):
        write_participant(scratch / "bids", number)
    out = scratch / "out"
    subprocess.run([sys.executable, "-m", "vga_fmri", scratch / "bids", out, "all"], check=True)
    for picture in (path for kind in ("html", "png", "svg") for path in out.rglob(f"*.{kind}")):
        picture.write_bytes(b"")  # large, and nothing reads them
    with tarfile.open(archive, "w:xz") as stored:
        for path in sorted(out.iterdir()):
            if path.name not in (".work", "logs"):
                stored.add(path, path.name)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
