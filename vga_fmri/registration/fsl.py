"""The FSL route: finding FSL, and what its programs need before and after them."""

import os
import shutil
from pathlib import Path

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.grids import Grid
from vga_fmri.images import Image, open_image, write_image
from vga_fmri.registration import motion
from vga_fmri.registration.template import at_resolution, regrid
from vga_fmri.registration.tissues import Tissues

SPACE = "MNI152NLin6Asym"
HEAD, BRAIN = "data/standard/MNI152_T1_2mm.nii.gz", "data/standard/MNI152_T1_2mm_brain.nii.gz"
FNIRT_CONFIG = "T1_2_MNI152_2mm"
_STANDARD = Grid.of(
    (91, 109, 91), np.array([[-2.0, 0, 0, 90], [0, 2, 0, -126], [0, 0, 2, -72], [0, 0, 0, 1]])
)
_PROGRAMS = (
    *("applywarp", "bet", "convertwarp", "epi_reg", "fast", "flirt", "fnirt", "mcflirt"),
    *("bet2", "convert_xfm", "dc", "fslmaths", "fslstats"),  # the scripts call these
)
_FILES = (
    HEAD,
    BRAIN,
    "data/standard/MNI152_T1_2mm_brain_mask_dil.nii.gz",
    f"etc/flirtsch/{FNIRT_CONFIG}.cnf",
    "etc/flirtsch/bbr.sch",
)


def home() -> Path:
    return Path(os.environ.get("FSLDIR", ""))


def is_named() -> bool:
    return bool(os.environ.get("FSLDIR"))


def missing() -> list[str]:
    """What this route lacks here. FSL can be installed in parts, so each one is looked for."""
    if not is_named():
        return ["the variable FSLDIR"]
    search = os.pathsep.join([str(home() / "bin"), os.environ.get("PATH", "")])
    programs = [name for name in _PROGRAMS if not shutil.which(name, path=search)]
    return programs + [str(home() / name) for name in _FILES if not (home() / name).is_file()]


def version() -> str:
    path = home() / "etc" / "fslversion"
    return path.read_text().strip().partition(":")[0] if path.is_file() else "unknown"


def standard_grid(resolution: float) -> Grid:
    return at_resolution(_STANDARD, resolution)


def write_target(resolution: float, folder: Path) -> Path:
    """An image on the maps' grid. FSL measures from the first voxel, which this grid keeps."""
    standard = open_image(home() / HEAD)
    grid = standard_grid(resolution)
    return write_image(folder / "target.nii", regrid(standard.mean(), standard.grid, grid), grid)


def split_run(image: Image, folder: Path) -> tuple[Path, list[Path]]:
    """MCFLIRT's reference and inputs, on a grid where FSL's coordinates are plain voxels × mm."""
    reference = motion.write_reference(
        image, motion.padded_grid(image.grid, x_sign=-1), folder / "reference.nii"
    )
    return reference, list(motion.write_chunks(image, reference, folder))


def join_run(
    image: Image, reference: Path, chunks: list[Path], matrices: list[list[Path]], folder: Path
) -> tuple[Path, Path, motion.Motion]:
    poses = (np.linalg.inv([np.loadtxt(path) for path in paths]) for paths in matrices)
    return motion.join_chunks(image, zip(chunks, poses, strict=True), reference.parent, folder)


def collect_tissues(brain: Path, partial_volumes: list[Path], folder: Path) -> tuple[Tissues, Path]:
    """FAST's tissues, and the white-matter mask that BBR needs."""
    image = open_image(brain)
    csf, _, white = (open_image(path).mean() for path in partial_volumes)
    if not white.any():  # BET can exit with 0 after it failed
        raise InputError(f"{brain}: FSL found no brain in the T1w image. Look at the image.")
    mask = write_image(folder / "white_matter.nii.gz", (white >= 0.5).astype(np.uint8), image.grid)
    inside = (image.mean() != 0).astype(np.float32)
    return Tissues.with_deep_csf(image.grid, inside, white, csf), mask


def run_tissues(tissues: Tissues, boldref: Path, to_anatomy: Path) -> Tissues:
    """The tissues on a run's grid, from epi_reg's matrix."""
    grid = open_image(boldref).grid
    return tissues.on(
        grid, np.linalg.solve(_from_mm(tissues.grid), np.loadtxt(to_anatomy) @ _from_mm(grid))
    )


def _from_mm(grid: Grid) -> Array:
    """From scanner mm to FSL's coordinates: scaled voxels, x reversed in right-handed grids."""
    scaled = np.diag([*grid.zooms, 1])
    if np.linalg.det(grid.affine) > 0:
        scaled[0] = -grid.zooms[0], 0, 0, (grid.shape[0] - 1) * grid.zooms[0]
    matrix: Array = scaled @ np.linalg.inv(grid.affine)
    return matrix
