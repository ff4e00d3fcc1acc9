"""The inflated cortex of fsaverage5, from the side and from the middle."""

from functools import cache

import nibabel as nib
import numpy as np
from PIL import Image, ImageDraw

from vga_fmri.arrays import Array
from vga_fmri.registration.template import nilearn_data

_PIXELS_PER_MM, _SIZE_MM = 2, (230, 160)
_VIEWS = ("left", -1), ("left", 1), ("right", -1), ("right", 1)  # and the x that it is seen from


@cache
def cortex() -> tuple[Array, Array]:
    """All four views in grey, and each pixel's position in mm; far off where there is none."""
    shades, positions = zip(*(_view(*view) for view in _VIEWS), strict=True)
    return np.repeat(np.hstack(shades)[..., None], 3, axis=-1), np.hstack(positions)


def _view(hemisphere: str, seen_from: int) -> tuple[Array, Array]:
    (inflated, faces), (pial, _), (white, _), (depth,) = (
        _arrays(kind, hemisphere) for kind in ("infl", "pial", "white", "sulc")
    )
    corners = inflated[faces] - (inflated.max(axis=0) + inflated.min(axis=0)) / 2
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facing = seen_from * normals[:, 0] / np.linalg.norm(normals, axis=1)
    flat = _PIXELS_PER_MM * (corners[..., 1:] * [seen_from, -1] + np.divide(_SIZE_MM, 2))
    width, height = (_PIXELS_PER_MM * size for size in _SIZE_MM)
    canvas = Image.new("I", (width, height), len(faces))
    draw, from_behind = ImageDraw.Draw(canvas), np.argsort(seen_from * corners[:, 0, 0])
    for face in from_behind[facing[from_behind] > 0].tolist():
        draw.polygon(flat[face].ravel().tolist(), face)
    shades = np.where(depth[faces].mean(axis=1) > 0, 0.62, 0.82) * (0.7 + 0.3 * facing)
    middles, seen = ((pial + white) / 2)[faces].mean(axis=1), np.asarray(canvas)
    return np.append(shades, 1)[seen], np.vstack([middles, np.full(3, 1e4)])[seen]


@cache
def _arrays(kind: str, hemisphere: str) -> list[Array]:
    path = nilearn_data() / "fsaverage5" / f"{kind}_{hemisphere}.gii.gz"
    return [array.data for array in nib.GiftiImage.from_filename(path).darrays]
