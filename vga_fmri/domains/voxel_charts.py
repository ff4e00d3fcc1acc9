"""A participant's registration, and their own maps, as SVG."""

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.denoise import SD_PER_MAD
from vga_fmri.domains.slices import Mosaic
from vga_fmri.drawing.page import render
from vga_fmri.drawing.pictures import grey, outline, paint, png
from vga_fmri.grids import Grid, unmask
from vga_fmri.registration.template import brain_mask, mni_grid, template
from vga_fmri.settings import COMBINED_FWHM

_MOSAIC = Mosaic([(2, -20), (2, 8), (2, 30), (2, 55), (1, -20), (0, -6)])
_USUAL_SD = 2.0  # values within so many robust SD of 0 are not painted


def overlay(picture: Array, grid: Grid, in_mni: bool) -> str:
    drawn, standard = grey(_MOSAIC.smooth(picture, grid)), mni_grid(2)
    if in_mni:
        outline(drawn, _MOSAIC.smooth(template("wm", standard), standard) > 0.5, (1, 0.3, 0.3))
        outline(drawn, _MOSAIC.nearest(brain_mask(standard), standard) > 0.5, (1, 0.85, 0))
    return _captioned(drawn)


def own_map(smoothed: Array, mask: Array, grid: Grid, background: Array) -> tuple[str, str]:
    least = float(_USUAL_SD * SD_PER_MAD * np.median(np.abs(smoothed)))
    shown = _MOSAIC.nearest(unmask(smoothed, mask), grid)
    drawn = grey(_MOSAIC.smooth(background, grid))
    chart = _captioned(paint(drawn, shown * (np.abs(shown) > least), (least, 3 * least)))
    return chart, (
        f"smoothed by {COMBINED_FWHM:g} mm. Orange is towards peaks and blue towards pits, from "
        f"{least:.2g} to {3 * least:.2g}. That is no test: noise alone paints one voxel in twenty"
    )


def _captioned(picture: Array) -> str:
    return render("mosaic.svg", image=png(picture), shape=picture.shape, mosaic=_MOSAIC)
