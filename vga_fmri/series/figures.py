"""The paper's Figure 7 for tables, and its Figure 8 for grids."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vga_fmri.arrays import Array
from vga_fmri.drawing.figures import new_figure
from vga_fmri.series.measures import Components, Measures, correlation

if TYPE_CHECKING:
    from xarray import DataArray

_TITLES = {
    "delta_vga_vg": "excess ΔVGA (VG)",
    "delta_vga_hvg": "excess ΔVGA (HVG)",
    "ava": "|AVA|",
}
_MOST_LABELS = 60


def scatter_figure(measures: Measures) -> Figure:
    figure = new_figure(6)
    others = {"AVA": measures["ava"], "SD": measures["sd"], "skewness": measures["skewness"]}
    for row, name in zip(
        figure.subplots(2, 3, sharey="row"), ("delta_vga_hvg", "delta_vga_vg"), strict=True
    ):
        row[0].set_ylabel(_TITLES[name])
        for axes, (label, other) in zip(row, others.items(), strict=True):
            axes.plot(other.ravel(), measures[name].ravel(), ".", markersize=4, alpha=0.6)
            axes.set(
                xlabel=label, title="r = {:.2f}, n = {}".format(*correlation(other, measures[name]))
            )
    return figure


def plane_figure(components: dict[str, Components], windows: list[str]) -> Figure:
    figure = new_figure(4)
    for axes, (name, found) in zip(
        figure.subplots(1, len(components), squeeze=False)[0], components.items(), strict=True
    ):
        axes.scatter(*found.windows.T, c=np.arange(len(windows)), s=18)
        for label, point in zip(
            windows if len(windows) <= _MOST_LABELS else (), found.windows, strict=False
        ):
            axes.annotate(label, point, xytext=(3, 3), textcoords="offset points", size=7)
        axes.set(title=_TITLES[name], xlabel=_component(found, 0), ylabel=_component(found, 1))
        axes.margins(0.12)
    return figure


def maps_figure(measures: Measures, windows: list[str], layout: DataArray) -> Figure:
    """The last of the windows that have the most data."""
    filled = np.isfinite(measures["delta_vga_hvg"]).sum(axis=1)
    shown = np.flatnonzero(2 * filled >= filled.max())[-1]
    figure = new_figure(3.2)
    for axes, name in zip(figure.subplots(1, 2), ("delta_vga_vg", "delta_vga_hvg"), strict=True):
        _draw_map(axes, layout, measures[name][shown], f"{_TITLES[name]}, {windows[shown]}")
    return figure


def components_figure(
    name: str, found: Components, windows: list[str], layout: DataArray
) -> Figure:
    figure = new_figure(5.5)
    maps, loadings = figure.subplots(2, 2, height_ratios=[3, 2])
    ticks = range(0, len(windows), len(windows) // 7 + 1)
    for index in range(2):
        _draw_map(
            maps[index],
            layout,
            found.series[:, index],
            f"{_TITLES[name]}, {_component(found, index)}",
        )
        loadings[index].axhline(0, color="grey", linewidth=0.5)
        loadings[index].plot(found.windows[:, index], "o-", markersize=4)
        loadings[index].set_xticks(ticks, [windows[tick] for tick in ticks])
        loadings[index].set_ylabel("loading")
    return figure


def _component(found: Components, index: int) -> str:
    return f"PC{index + 1} ({found.explained[index]:.0%})"


def _draw_map(axes: Axes, layout: DataArray, values: Array, title: str) -> None:
    field = layout.copy(data=values.reshape(layout.shape)).drop_attrs(deep=False).rename("")
    upright = next(
        (d for d in field.dims if str(d).lower().startswith(("lat", "y", "rlat"))), field.dims[0]
    )
    field.plot.pcolormesh(ax=axes, y=upright, robust=True)
    axes.set_title(title)
