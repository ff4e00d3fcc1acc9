"""A finding's participants, and the four controls."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vga_fmri.arrays import Array
from vga_fmri.group.controls import Control
from vga_fmri.group.headlines import Headline
from vga_fmri.report.figures import new_figure
from vga_fmri.report.page import SIDE_COLOURS

# They differ in shape as well, and are not the colours of the two sides.
_LEVELS = ("#000000", "o"), ("#cc79a7", "^"), ("#009e73", "s"), ("#999999", "D"), ("#e6c300", "v")
_TITLES = "only skewness?", "head motion?", "global signal?", "in each half?"


def controls_figure(headline: Headline, controls: Sequence[Control]) -> Figure:
    figure, term = new_figure(2.35, automatic=False), headline.design.term
    margins = {"left": 0.065, "right": 0.99, "top": 0.88, "bottom": 0.2, "wspace": 0.2}
    first, *others = figure.subplots(1, 5, sharey=True, gridspec_kw=margins)
    levels = np.array(term.levels if term else [])
    names = list(dict.fromkeys(levels.tolist()))
    is_grouped = bool(term) and (levels.dtype.kind == "U" or len(names) <= len(_LEVELS))
    groups = [levels == name for name in names] if is_grouped else []
    colour = SIDE_COLOURS[headline.side]

    def scatter(axes: Axes, x: Array, y: Array) -> None:
        axes.axhline(0, color="black", linewidth=0.5)
        for index, in_group in enumerate(groups):
            tint, marker = _LEVELS[index % len(_LEVELS)]
            axes.plot(x[in_group], y[in_group], marker, color=tint, markersize=3.5)
        if not groups:
            axes.plot(x, y, "o", color=colour, markersize=3.5)
        axes.locator_params("x", nbins=2)
        axes.locator_params("y", nbins=4)
        axes.tick_params(labelsize=9)

    if term and controls:
        y = controls[0].y
        x = np.array([names.index(level) for level in levels.tolist()]) if is_grouped else levels
        scatter(first, x + is_grouped * _spread(len(x)), y)
        first.set_xlabel(term.name, parse_math=False)
        if is_grouped:
            first.set_xticks(range(len(names)), list(map(str, names)), parse_math=False)
    elif not term:
        effect, margin, _ = headline.estimate
        values = headline.rows / headline.finding.model.tested[:, 0]
        scatter(first, _spread(len(values)), values)
        first.errorbar(0.45, effect, margin, fmt="s", color="black", capsize=3, markersize=4)
        first.set_xticks([0, 0.45], ["each", "mean"])
        first.set(xlim=(-0.3, 0.7), xlabel=" − ".join(headline.design.stages))
    first.set_title("participants", size=10)
    first.set_ylabel("asymmetry")
    for axes, title, control in zip(others, _TITLES, controls, strict=False):
        scatter(axes, control.x, control.y)
        axes.set(xlabel=control.x_name, ylabel=control.y_name * (control.y_name != "asymmetry"))
        axes.set_title(title if np.isfinite(control.x).any() else "not measured", size=10)
    for axes in others[len(controls) :]:
        axes.remove()
    return figure


def _spread(n: int) -> Array:
    """Offsets that keep the points of one group apart."""
    return 0.4 * (np.arange(n) * 0.618 % 1 - 0.5)
