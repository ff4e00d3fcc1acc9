"""Maps of regions, by network."""

import re
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from vga_fmri.domains import Regions
from vga_fmri.group.findings import Finding
from vga_fmri.report.figures import new_figure
from vga_fmri.report.page import SIDE_COLOURS

_MOST_GROUPS = 36
_NOT_A_NETWORK = re.compile(r"\d+(networks)?|[lr]h?|left|right|ctx", re.IGNORECASE)


def networks(names: Sequence[str]) -> list[str]:
    """Each region's first word that is no hemisphere or number, where that groups them well."""
    words = (
        [w for w in re.split(r"[\W_]+", name) if w and not _NOT_A_NETWORK.fullmatch(w)]
        for name in names
    )
    groups = [found[0] if found else name for found, name in zip(words, names, strict=True)]
    if 1 < len(set(groups)) <= _MOST_GROUPS and len(names) > _MOST_GROUPS / 2:
        return groups
    step = -(-len(names) // _MOST_GROUPS)
    return [names[index // step * step] + " …" * (step > 1) for index in range(len(names))]


def regions_figure(findings: Sequence[Finding], p: str = "p_fwe") -> Figure:
    """A row per map: each region's z by network, in colour where its `p` is small enough."""
    domain = findings[0].domain
    assert isinstance(domain, Regions)
    groups = networks(domain.names)
    order = list(dict.fromkeys(groups))
    positions = np.array([order.index(group) for group in groups], float)
    for index in range(len(order)):
        members = np.flatnonzero(positions.round() == index)
        positions[members] += np.linspace(-0.4, 0.4, len(members) + 2)[1:-1]
    names = [name[:30] for name in order]
    is_crowded = len(names) * max(map(len, names)) > 100
    bottom = 0.4 + is_crowded * 0.065 * max(map(len, names))
    height = 1.45 * len(findings) + bottom + 0.3
    figure = new_figure(height, automatic=False)
    margins = {"left": 0.17, "right": 0.99, "top": 1 - 0.3 / height, "bottom": bottom / height}
    rows = figure.subplots(len(findings), sharey=True, squeeze=False, gridspec_kw=margins)[:, 0]
    for axes, finding in zip(rows, findings, strict=True):
        n_found, z = len(finding.surviving(p)), finding.signed_z
        colours = [
            SIDE_COLOURS[finding.results[label - 1]["side"]] if label <= n_found else "#aaaaaa"
            for label in finding.labels
        ]
        axes.axhline(0, color="black", linewidth=0.5)
        axes.scatter(positions[finding.places], z, 16, colours, linewidths=0)
        count = f"{n_found or 'no'} region{'s' * (n_found != 1)}"
        label = f"{finding.heading}, n = {finding.n_participants}, {count}"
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
    sides = "Above 0: towards peaks. Below: towards pits. " * any(f.is_signed for f in findings)
    rows[0].set_title(f"{sides}In colour: {p} ≤ 0.05.", size=10)
    rotation = 90 * is_crowded
    rows[-1].set_xticks(range(len(order)), names, rotation=rotation, size=9, parse_math=False)
    return figure
