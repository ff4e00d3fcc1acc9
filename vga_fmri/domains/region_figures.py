"""Maps of regions, by network."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vga_fmri.arrays import Array
from vga_fmri.domains.figures import Figures, ShownMap
from vga_fmri.drawing.figures import new_figure
from vga_fmri.drawing.page import SIDE_COLOURS, VIEW_COLOURS

_MOST_GROUPS = 36
_SIDE_OR_NUMBER = re.compile(r"\d+|[lr]h?|left|right|ctx", re.IGNORECASE)


@dataclass(frozen=True)
class RegionFigures(Figures):
    names: Sequence[str]
    networks: Sequence[str | None]

    def maps(self, maps: Sequence[ShownMap], criterion: str) -> Figure:
        return _strips(maps, criterion, self.groups)

    def headline_maps(self, maps: Sequence[ShownMap]) -> dict[str, tuple[Figure, str]]:
        return {"networks": (self.maps(maps, "p_study"), "The combined test in each region.")}

    def null(self, axes: Axes, null: Array, found: Array) -> None:
        axes.hist(null[1:], 40, color="#999999", histtype="stepfilled")
        for z in found:
            axes.axvline(z, color=VIEW_COLOURS["top"], linewidth=1)
        axes.set_xlabel("largest z")

    @property
    def groups(self) -> list[str]:
        """The label under which each region is drawn: its network, or else part of its name."""
        names = self.names
        if 0 < len(set(self.networks) - {None}) < _MOST_GROUPS:
            return [network or "other" for network in self.networks]
        words = (
            [w for w in re.split(r"[\W_]+", name) if w and not _SIDE_OR_NUMBER.fullmatch(w)]
            for name in names
        )
        groups = [found[0] if found else name for found, name in zip(words, names, strict=True)]
        if 1 < len(set(groups)) <= _MOST_GROUPS and len(names) > _MOST_GROUPS / 2:
            return groups
        step = -(-len(names) // _MOST_GROUPS)
        return [names[index // step * step] + " …" * (step > 1) for index in range(len(names))]


def _strips(maps: Sequence[ShownMap], criterion: str, groups: list[str]) -> Figure:
    """Each region's z above its group, in colour where it survives."""
    order = list(dict.fromkeys(groups))
    positions = np.array([order.index(group) for group in groups], float)
    for index in range(len(order)):
        members = np.flatnonzero(positions.round() == index)
        positions[members] += np.linspace(-0.4, 0.4, len(members) + 2)[1:-1]
    names = [name[:30] for name in order]
    is_crowded = len(names) * max(map(len, names)) > 100
    bottom = 0.4 + is_crowded * 0.065 * max(map(len, names))
    height = 1.45 * len(maps) + bottom + 0.3
    figure = new_figure(height, automatic=False)
    margins = {"left": 0.17, "right": 0.99, "top": 1 - 0.3 / height, "bottom": bottom / height}
    rows = figure.subplots(len(maps), sharey=True, squeeze=False, gridspec_kw=margins)[:, 0]
    for axes, shown in zip(rows, maps, strict=True):
        by_side = np.where(shown.z > 0, SIDE_COLOURS["peaks"], SIDE_COLOURS["pits"])
        found = by_side if shown.is_signed else SIDE_COLOURS[None]
        axes.axhline(0, color="black", linewidth=0.5)
        colours = np.where(shown.survives, found, "#aaaaaa").tolist()
        axes.scatter(positions, shown.z, 16, colours, linewidths=0)
        n_found = len(shown.locations)
        count = f"{n_found or 'no'} region{'s' * (n_found != 1)}"
        label = f"{shown.heading}, n = {shown.n_participants}, {count}"
        axes.text(
            -0.2,
            0.5,
            label.replace(", ", "\n"),
            size=10,
            va="center",
            transform=axes.transAxes,
            parse_math=False,
        )
        axes.set(xlim=(-0.5, len(order) - 0.5), xticks=[], ylabel="z")
        axes.spines[["top", "right"]].set_visible(False)
    sides = "Above 0: towards peaks. Below: towards pits. " * any(m.is_signed for m in maps)
    coloured = "In colour:" if any(shown.locations for shown in maps) else "No region has"
    rows[0].set_title(f"{sides}{coloured} {criterion} ≤ 0.05.", size=10)
    rotation = 90 * is_crowded
    rows[-1].set_xticks(range(len(order)), names, rotation=rotation, size=9, parse_math=False)
    return figure
