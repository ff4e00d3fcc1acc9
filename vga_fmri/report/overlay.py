"""A participant's image under the template's outlines."""

from vga_fmri.arrays import Array
from vga_fmri.domains import Voxels
from vga_fmri.registration.template import brain_mask, mni_grid, template
from vga_fmri.report.figures import image_bytes, new_figure
from vga_fmri.report.slices import Mosaic

_CUTS = (2, -20), (2, 8), (2, 30), (2, 55), (1, -20), (0, -6)


def overlay(picture: Array, domain: Voxels) -> bytes:
    figure, mosaic, standard = new_figure(2.2), Mosaic(_CUTS), mni_grid(2)
    axes = figure.subplots()
    mosaic.draw_background(axes, picture, domain.grid)
    if domain.in_mni:
        outlines = {"#ff4d4d": template("wm", standard), "#ffd500": brain_mask(standard)}
        for colour, volume in outlines.items():
            axes.contour(mosaic.of(volume, standard), [0.5], colors=colour, linewidths=0.5)
    return image_bytes(figure)
