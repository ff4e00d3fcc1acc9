"""A map's null distribution, and the curves behind what it found."""

import numpy as np
from matplotlib.figure import Figure

from vga_fmri.domains.figures import Figures
from vga_fmri.drawing.figures import new_figure
from vga_fmri.drawing.page import VIEW_COLOURS
from vga_fmri.group.results import TestedMap
from vga_fmri.settings import DEGREES, VIEWS
from vga_fmri.stats.anova import mean_interval

_SHOWN = 3


def curves_figure(tested: TestedMap, figures: Figures) -> Figure:
    """The null distribution, then each cluster's or region's two curves with 95 % intervals."""
    curves, between = tested.curves[:_SHOWN], tested.design.is_contrast
    figure = new_figure(2.3, automatic=False)
    figure.subplots_adjust(left=0.06, right=0.99, top=0.88, bottom=0.2, wspace=0.5)
    null = figure.add_subplot(1, 1 + _SHOWN, 1, ylabel="draws")
    figures.null(null, tested.null, np.array([result.strength for result in tested.kept]))
    null.set_title(f"null, and the {tested.scale.domain.result_noun} found", size=9)
    for number, (result, levels) in enumerate(zip(tested.kept, curves, strict=False), 1):
        axes = figure.add_subplot(1, 1 + _SHOWN, number + 1)
        names = tested.design.stages if between else VIEWS
        for name, mean, margin, colour in zip(
            names, *mean_interval(levels), VIEW_COLOURS.values(), strict=True
        ):
            axes.fill_between(DEGREES, mean - margin, mean + margin, color=colour, alpha=0.25, lw=0)
            axes.plot(DEGREES, mean, color=colour, label=name)
        axes.set(xlabel="degree", ylabel="top − bottom CDF" if between else "CDF")
        axes.set_title(result.location["region"] or f"cluster {number}", size=9, parse_math=False)
        axes.legend(frameon=False, fontsize=8)
    return figure
