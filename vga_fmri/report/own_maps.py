"""A participant's registration, and their own maps."""

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.denoise import SD_PER_MAD
from vga_fmri.domains import Domain, Voxels
from vga_fmri.registration.template import brain_mask, mni_grid, template
from vga_fmri.report.page import SIDE_COLOURS, render
from vga_fmri.report.pictures import grey, outline, paint, png
from vga_fmri.report.slices import Mosaic
from vga_fmri.settings import COMBINED_FWHM

_MOSAIC = Mosaic([(2, -20), (2, 8), (2, 30), (2, 55), (1, -20), (0, -6)])
_USUAL_SD = 2.0  # values within so many robust SD of 0 are not painted


def overlay(picture: Array, domain: Domain) -> str:
    assert isinstance(domain, Voxels)
    drawn, standard = grey(_MOSAIC.smooth(picture, domain.grid)), mni_grid(2)
    if domain.in_mni:
        outline(drawn, _MOSAIC.smooth(template("wm", standard), standard) > 0.5, (1, 0.3, 0.3))
        outline(drawn, _MOSAIC.nearest(brain_mask(standard), standard) > 0.5, (1, 0.85, 0))
    return _captioned(drawn)


def own_map(
    values: Array, mask: Array, domain: Domain, background: Array | None
) -> tuple[str, str]:
    """The asymmetry at the places of `mask` as an SVG, and how to read it."""
    if not isinstance(domain, Voxels) or background is None:
        largest = float(np.abs(values).max()) or 1.0
        shares = domain.expand(values / largest, mask).round(3).tolist()
        names = [domain.locate(index, 1)["region"] for index in (0, len(shares) - 1)]
        chart = render(
            "regions.svg", shares=shares, largest=largest, names=names, colours=SIDE_COLOURS
        )
        return chart, "each region in the atlas's order; upwards is towards peaks"
    smoothed = values[:, None].astype(np.float32)
    domain.smooth(smoothed, mask, COMBINED_FWHM)
    least = float(_USUAL_SD * SD_PER_MAD * np.median(np.abs(smoothed)))
    shown = _MOSAIC.nearest(domain.expand(smoothed[:, 0], mask), domain.grid)
    drawn = grey(_MOSAIC.smooth(background, domain.grid))
    chart = _captioned(paint(drawn, shown * (np.abs(shown) > least), (least, 3 * least)))
    return chart, (
        f"smoothed by {COMBINED_FWHM:g} mm. Orange is towards peaks and blue towards pits, from "
        f"{least:.2g} to {3 * least:.2g}. That is no test: noise alone paints one voxel in twenty"
    )


def _captioned(picture: Array) -> str:
    return render("mosaic.svg", image=png(picture), shape=picture.shape, mosaic=_MOSAIC)
