"""The whole brain and the networks, whether or not anything survives there."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vga_fmri.arrays import Array
from vga_fmri.drawing.figures import new_figure
from vga_fmri.drawing.page import SIDE_COLOURS
from vga_fmri.group.order import Order
from vga_fmri.group.participant_values import Mean
from vga_fmri.group.results import TestedMap
from vga_fmri.stats.estimates import Estimate
from vga_fmri.stats.linear import Model

_MOST_CONDITIONS, _PANELS_PER_ROW = 30, 5


def conditions_figure(means: Sequence[Mean], order: Order) -> Figure:
    """A line for each participant, across the stages and, unless they are many, the sessions."""
    stages = order.sorted(mean.cell.stage for mean in means)
    sessions = order.sorted(mean.cell.session or "" for mean in means)
    by_session = 1 < len(sessions) <= _MOST_CONDITIONS / len(stages)
    labels = [(stage, s) for stage in stages for s in (sessions if by_session else [""])]
    sums: dict[str, Array] = defaultdict(lambda: np.zeros((2, len(labels))))
    for cell, _, asymmetry in means:
        column = labels.index((cell.stage, (cell.session or "") * by_session))
        sums[cell.participant][:, column] += cell.n_volumes * np.array([1, asymmetry])
    volumes, totals = np.stack(list(sums.values()), axis=1)
    values = totals / np.where(volumes > 0, volumes, np.nan)

    figure = new_figure(3, automatic=False)
    width = min(0.15 + 0.12 * len(labels), 0.91)
    axes = figure.add_axes((0.535 - width / 2, 0.16, width, 0.8))
    axes.axhline(0, color="black", linewidth=0.5)
    for own, offset in zip(values, spread(len(values)) / 2, strict=True):
        had = np.flatnonzero(np.isfinite(own))
        axes.plot(had + offset, own[had], "o-", color="#999999", markersize=3, linewidth=0.5)
    for column, (own, scales) in enumerate(zip(values.T, np.sqrt(volumes.T), strict=True)):
        effect, margin, n = Model.of_mean(scales).estimate((own * scales)[:, None])[:, 0]
        draw_interval(axes, column + 0.22, Estimate(effect, effect - margin, effect + margin, n))
    names = [stage + f"\nses-{session}" * bool(session) for stage, session in labels]
    axes.set_xticks(range(len(names)), names, size=10 - 3 * (len(names) > 12), parse_math=False)
    axes.set(xlim=(-0.5, len(names) - 0.5), ylabel="asymmetry; up is towards peaks")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def networks_figure(maps: Sequence[TestedMap]) -> Figure:
    """A panel for each design, with each network's effect and its interval."""
    names = sorted({result.location["region"] for tested in maps for result in tested.results})
    n_rows, n_columns = -(-len(maps) // _PANELS_PER_ROW), min(len(maps), _PANELS_PER_ROW)
    height = n_rows * (0.2 * len(names) + 0.8)
    figure = new_figure(height, automatic=False)
    margins = {"left": 0.16, "right": min(0.16 + 0.3 * n_columns, 0.98), "wspace": 0.15}
    margins |= {"top": 1 - 0.3 / height, "bottom": 0.35 / height, "hspace": 3.5 / len(names)}
    panels = figure.subplots(
        n_rows,
        n_columns,
        sharex=not maps[0].design.term,
        sharey=True,
        squeeze=False,
        gridspec_kw=margins,
    )
    for axes, tested in zip(panels.flat, maps, strict=False):
        axes.axvline(0, color="black", linewidth=0.5)
        for result in tested.results:
            colour = SIDE_COLOURS[result.side] if result.survives_study else "#888888"
            row = names.index(result.location["region"])
            draw_interval(axes, row, result.estimate, colour, is_upright=False)
        axes.set_yticks(range(len(names)), [name[:22] for name in names], parse_math=False)
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.set_title(tested.heading, size=10, parse_math=False)
        axes.locator_params("x", nbins=3)
        axes.tick_params(labelsize=9)
    for axes in panels.flat[len(maps) :]:
        axes.remove()
    return figure


def draw_interval(
    axes: Axes, position: float, estimate: Estimate, colour: str = "black", is_upright: bool = True
) -> None:
    way = 1 if is_upright else -1
    axes.plot(*([position] * 2, [estimate.low, estimate.high])[::way], color=colour)
    axes.plot(*(position, estimate.effect)[::way], "s", color=colour, markersize=4)


def spread(n: int) -> Array:
    """Offsets that keep the points of one group apart."""
    return 0.4 * (np.arange(n) * 0.618 % 1 - 0.5)
