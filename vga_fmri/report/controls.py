"""A finding's participants, and what its controls leave of it."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vga_fmri.arrays import Array
from vga_fmri.drawing.figures import new_figure
from vga_fmri.drawing.page import SIDE_COLOURS
from vga_fmri.group.controls import Checks
from vga_fmri.group.design import Term
from vga_fmri.group.findings import Finding
from vga_fmri.report.summary import draw_interval, spread

CONTROL_TITLES = {
    "skewness": "on ranks, without skewness",
    "global": "without the global signal",
    "motion": "beyond head motion",
    "halves": "in the weaker half of the data",
}
_MOST_GROUPS = 5


def controls_figure(finding: Finding) -> Figure:
    """Of its strongest result."""
    result, checks, design = finding.results[0], finding.checks[0], finding.tested.design
    figure, colour = new_figure(2.5, automatic=False), SIDE_COLOURS[finding.side]
    people = figure.add_axes((0.07, 0.2, 0.3, 0.68))
    people.axhline(0, color="black", linewidth=0.5)
    if design.term:
        _draw_cells(people, design.term, checks.by_cell, colour)
    else:
        values = result.rows / design.model.tested[:, 0]
        people.plot(spread(len(values)), values, "o", color=colour, markersize=3.5)
        draw_interval(people, 0.45, result.estimate)
        people.set_xticks([0, 0.45], ["each participant", "mean"])
        people.set(xlim=(-0.3, 0.7), xlabel=" − ".join(design.stages))
    where = finding.where if len(finding.results) == 1 else result.location["region"]
    people.set_title(
        textwrap.shorten(where, 48, placeholder=" …") if " " in where else where,
        size=10,
        parse_math=False,
    )
    people.set_ylabel("asymmetry")
    people.locator_params("y", nbins=4)
    _draw_controls(figure.add_axes((0.59, 0.2, 0.28, 0.68)), checks, colour)
    return figure


def _draw_cells(axes: Axes, term: Term, values: Array, colour: str) -> None:
    x: Array = np.array(term.levels)
    if x.dtype.kind == "U" or len(term.level_order) <= _MOST_GROUPS:
        x = np.array([term.level_order.index(level) for level in term.levels]) + spread(len(x))
        labels = [f"{v:g}" if isinstance(v, float) else v for v in term.level_order]
        axes.set_xticks(range(len(labels)), labels, parse_math=False)
        axes.set_xlim(-0.6, len(labels) - 0.4)
    axes.plot(x, values, "o", color=colour, markersize=3.5)
    axes.set_xlabel(term.name, parse_math=False)


def _draw_controls(axes: Axes, checks: Checks, colour: str) -> None:
    axes.axvline(0, color="black", linewidth=0.5)
    axes.axvline(checks.effect.effect / 2, color="#777777", linewidth=0.8, linestyle="--")
    draw_interval(axes, 0, checks.effect, colour, is_upright=False)
    for row, control in enumerate(checks.controls.values(), 1):
        draw_interval(axes, row, control.remains, is_upright=False)
        axes.text(1.03, row, control.verdict, va="center", transform=axes.get_yaxis_transform())
    labels = ["as found", *map(CONTROL_TITLES.__getitem__, checks.controls)]
    axes.set_yticks(range(len(labels)), labels)
    axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel="effect, with its 95 % interval")
    axes.set_title("controls; the dashed line is half the effect", size=10)
    axes.locator_params("x", nbins=3)
