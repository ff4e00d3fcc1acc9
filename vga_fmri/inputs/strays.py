"""Files and folders that look like a study's runs, and that BIDS gives no meaning."""

import re
from pathlib import Path

from vga_fmri.inputs.files import Dataset

_IMAGE = re.compile(r".*\.nii(\.gz)?", re.IGNORECASE)
_BOLD = re.compile(r"(?<![a-z])bold(?![a-z])", re.IGNORECASE)


def stray_folders(dataset: Dataset) -> list[str]:
    valid = {f"sub-{subject}" for subject in dataset.subjects()}
    folders = (path for path in dataset.root.glob("[Ss][Uu][Bb]*") if path.is_dir())
    return [
        f"{path} is left out: a participant's folder is sub- and then only letters and digits"
        for path in sorted(folders)
        if path.name not in valid
    ]


def stray_runs(dataset: Dataset, subject: str) -> list[str]:
    home = dataset.root / f"sub-{subject}"
    files = dataset.files(subject, "func")
    known = {f.path for f in files if f.suffix == "bold" or not _BOLD.search(f.path.name)}
    images = (path for depth in ("*", "*/*", "*/*/*") for path in home.glob(depth))
    return [
        f"{path} is left out: a run is named "
        f"[ses-*/]func/sub-{subject}_task-*_bold.nii[.gz], with only letters and digits in a label"
        for path in sorted(filter(_looks_like_a_run, images))
        if path not in known
    ]


def _looks_like_a_run(path: Path) -> bool:
    is_image = _IMAGE.fullmatch(path.name) and not path.name.startswith(".")
    return bool(is_image and (path.parent.name == "func" or _BOLD.search(path.name)))
