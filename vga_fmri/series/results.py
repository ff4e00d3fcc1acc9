"""From a file of series to the files of results."""

from collections.abc import Callable
from dataclasses import asdict
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from vga_fmri import __version__
from vga_fmri.drawing.figures import image_bytes
from vga_fmri.errors import InputError
from vga_fmri.outputs.migration import FORMAT_VERSION
from vga_fmri.series import figures
from vga_fmri.series.measures import (
    ASYMMETRIES,
    MEASURES,
    MOMENTS,
    Components,
    Measures,
    correlation,
    for_comparing,
    measure,
    principal_components,
)
from vga_fmri.series.table import read_table
from vga_fmri.settings import SeriesSettings
from vga_fmri.storage import replacing, write_json
from vga_fmri.tables import read_json, tsv_text

if TYPE_CHECKING:
    from xarray import DataArray

_NETCDF = (".nc", ".nc4", ".cdf", ".netcdf")
_RECORD = "vga-series.json"
_Content = str | Figure | Callable[[Path], None]


def analyse(settings: SeriesSettings, n_jobs: int, note: Callable[[str], None]) -> list[str]:
    """Measure, and write the results. Returns the names of their files."""
    layout = None
    names: list[str] = []
    if settings.file.suffix.lower() in _NETCDF:
        try:
            from vga_fmri.series.grid import read_grid
        except ImportError:
            raise InputError(
                f"{settings.file}: NetCDF needs an extra. In the checkout: pip install '.[netcdf]'"
            ) from None
        source, layout = read_grid(settings)
    else:
        source, names = read_table(settings, note)
    windows = source.windows(settings.window)
    measures, labels = measure(source, list(windows.values()), settings, n_jobs), list(windows)
    missing = np.isnan(measures["mean"])
    if missing.any():
        note(
            f"{missing.sum()} of {missing.size} results are missing: they have under "
            f"{settings.min_samples} samples in stretches of {settings.min_segment} "
            "(--min-samples, --min-segment)"
        )
    sizes = for_comparing(measures) | {"ava": np.abs(measures["ava"])}
    components = {
        name: found
        for name in ASYMMETRIES
        if (found := principal_components(sizes[name], layout is not None))
    }
    files: dict[str, _Content] = {
        "correlations.tsv": _correlations(for_comparing(measures), labels)
    }
    if components:
        rows = (
            (name, w, *pcs, *found.explained)
            for name, found in components.items()
            for w, pcs in zip(labels, found.windows, strict=True)
        )
        files["pca.tsv"] = tsv_text(
            ("measure", "window", "pc1", "pc2", "pc1_explained", "pc2_explained"), rows
        )
    elif len(labels) > 1:
        note("no PCA: it needs three windows, and two series that all of them have")
    if layout is None:
        files |= _table_files(measures, components, labels, names)
    else:
        files |= _grid_files(measures, components, labels, layout)
    _write(settings, files)
    return list(files)


def _correlations(measures: Measures, labels: list[str]) -> str:
    scopes = {"all": slice(None)} | (
        {label: slice(i, i + 1) for i, label in enumerate(labels)} if len(labels) > 1 else {}
    )
    rows = (
        (label, first, second, *correlation(measures[first][scope], measures[second][scope]))
        for label, scope in scopes.items()
        for first, second in combinations((*ASYMMETRIES, *MOMENTS), 2)
        if first in ASYMMETRIES
    )
    return tsv_text(("window", "measure", "other", "r", "n"), rows)


def _table_files(
    measures: Measures, components: dict[str, Components], labels: list[str], names: list[str]
) -> dict[str, _Content]:
    rows = (
        (name, label, int(measures["n_samples"][w, s]), *(measures[m][w, s] for m in MEASURES))
        for s, name in enumerate(names)
        for w, label in enumerate(labels)
    )
    files: dict[str, _Content] = {
        "measures.tsv": tsv_text(("series", "window", "n_samples", *MEASURES), rows),
        "scatter.png": figures.scatter_figure(for_comparing(measures)),
    }
    if components:
        loadings = (
            (m, name, *pcs)
            for m, found in components.items()
            for name, pcs in zip(names, found.series, strict=True)
        )
        files["pca_loadings.tsv"] = tsv_text(("measure", "series", "pc1", "pc2"), loadings)
        files["pca.png"] = figures.plane_figure(components, labels)
    return files


def _grid_files(
    measures: Measures, components: dict[str, Components], labels: list[str], layout: DataArray
) -> dict[str, _Content]:
    from vga_fmri.series.grid import write_grid

    variables = {name: ("window", values) for name, values in measures.items()}
    variables |= {
        f"pca_{name}": ("component", found.series.T) for name, found in components.items()
    }
    coordinates = {"window": labels, "component": ["pc1", "pc2"]}
    files: dict[str, _Content] = {
        "measures.nc": lambda path: write_grid(path, layout, variables, coordinates)
    }
    if layout.ndim == 2 and min(layout.shape) > 1 and np.isfinite(measures["mean"]).any():
        files["maps.png"] = figures.maps_figure(for_comparing(measures), labels, layout)
        for name, found in components.items():
            files[f"pca_{name}.png"] = figures.components_figure(name, found, labels, layout)
    return files


def _write(settings: SeriesSettings, files: dict[str, _Content]) -> None:
    """Replace an earlier run's files, and no others."""
    record = settings.out_dir / _RECORD
    earlier = {Path(name).name for name in read_json(record)["files"]} if record.exists() else set()
    for name in files:
        path = settings.out_dir / name
        if path == settings.file or (path.exists() and name not in earlier):
            raise InputError(f"{path}: a result would overwrite this file. Choose another OUT_DIR.")
    write_json(record, {"files": sorted({*earlier, *files}), "finished": False})
    for name in earlier - {settings.file.name}:
        (settings.out_dir / name).unlink(missing_ok=True)
    for name, content in files.items():
        with replacing(settings.out_dir / name) as partial:
            if callable(content):
                content(partial)
            else:
                partial.write_bytes(
                    content.encode() if isinstance(content, str) else image_bytes(content)
                )
    about = {"FormatVersion": FORMAT_VERSION, "Version": __version__, "Settings": asdict(settings)}
    write_json(record, {**about, "files": list(files), "finished": True})
