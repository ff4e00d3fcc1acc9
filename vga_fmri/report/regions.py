"""Thresholded maps of regions."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from vga_fmri.domains import Regions
from vga_fmri.group.findings import Finding
from vga_fmri.report.figures import new_figure
from vga_fmri.report.findings import heading
from vga_fmri.settings import FAMILY_P

_MOST_NAMES = 30
_FOUND, _NOT_FOUND = "#d55e00", "#999999"


def regions_figure(findings: Sequence[Finding], domain: Regions) -> Figure:
    """A row per map: each region's z in the atlas's order, and the family-wise threshold."""
    step = -(-len(domain.names) // _MOST_NAMES)
    figure = new_figure(1.3 * len(findings) + 0.4 + 0.05 * min(40, max(map(len, domain.names))))
    rows = figure.subplots(len(findings), sharex=True, sharey=True, squeeze=False)[:, 0]
    for axes, finding in zip(rows, findings, strict=True):
        found = {row["region"] for row in finding.rows}
        colours = [_FOUND if domain.names[i] in found else _NOT_FOUND for i in finding.places]
        axes.scatter(finding.places, finding.z.clip(-4), 9, colours)
        axes.axhline(np.quantile(finding.null, 1 - FAMILY_P), color=_FOUND, ls=":", linewidth=1)
        count = f"{len(found) or 'no'} region{'' if len(found) == 1 else 's'}"
        axes.set_ylabel(f"{heading(finding)}\nn = {finding.n_participants}\n{count}", size=9)
    rows[0].set_title(f"z of each region; dotted: family-wise p = {FAMILY_P}", size=9)
    names = [name[:40] for name in domain.names[::step]]
    ticks = range(0, len(domain.names), step)
    rows[-1].set_xticks(ticks, names, rotation=90, size=7, parse_math=False)
    return figure
