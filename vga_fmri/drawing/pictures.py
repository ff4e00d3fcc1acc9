"""Pictures (rows, columns, RGB) from arrays. matplotlib would cost more than the maps."""

import io

import numpy as np
from PIL import Image

from vga_fmri.arrays import Array

# From faint to strong. Orange and blue stay apart for the colour-blind, and green has no side.
RAMPS = {
    "peaks": ((0.84, 0.30, 0.0), (1.0, 0.85, 0.35)),
    "pits": ((0.0, 0.40, 0.75), (0.55, 0.9, 1.0)),
    None: ((0.0, 0.55, 0.40), (0.7, 1.0, 0.75)),
}


def grey(values: Array) -> Array:
    brightest = np.percentile(values, 99.5) or 1
    return np.repeat((values / brightest).clip(0, 1)[..., None], 3, axis=-1)


def paint(picture: Array, values: Array, limits: tuple[float, float], signed: bool = True) -> Array:
    """The picture, with the `values` other than 0 in the colour of their side and size."""
    painted = picture.copy()
    for side, where in (("peaks", values > 0), ("pits", values < 0)):
        faint, strong = np.array(RAMPS[side if signed else None])
        shares = np.interp(np.abs(values[where]), limits, (0, 1))[:, None]
        painted[where] = faint + shares * (strong - faint)
    return painted


def outline(picture: Array, inside: Array, colour: tuple[float, float, float]) -> None:
    edges = np.diff(inside, axis=0, prepend=False) | np.diff(inside, axis=1, prepend=False)
    picture[edges] = colour


def png(picture: Array) -> bytes:
    content = io.BytesIO()
    Image.fromarray((255 * picture).astype(np.uint8)).save(content, "png", compress_level=1)
    return content.getvalue()
