"""Series from the points of a NetCDF grid, and results back on that grid."""

from pathlib import Path

import numpy as np
import xarray as xr

from vga_fmri.arrays import Array, chunks
from vga_fmri.errors import InputError
from vga_fmri.series.source import Source
from vga_fmri.settings import SeriesSettings
from vga_fmri.storage import require_content

MAX_WINDOW_SAMPLES = 2**30
_SAMPLES_PER_READ = 2**23


def read_grid(settings: SeriesSettings) -> tuple[Source, xr.DataArray]:
    """The points' series in C order, and one time step that holds their coordinates."""
    path = settings.file
    require_content(path)
    try:
        dataset = xr.open_dataset(path, engine="netcdf4", mask_and_scale=False, cache=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path}: this is no readable NetCDF file ({error}). Get it again."
        ) from None
    variable, time = _variable(dataset, settings)
    variable = variable.squeeze(
        [d for d in variable.dims if d != time and variable.sizes[d] == 1 and variable.ndim > 3]
    )
    variable = (
        variable.sortby(time) if not dataset.indexes[time].is_monotonic_increasing else variable
    )
    stamps = variable.indexes[time]
    if not stamps.is_unique:
        raise InputError(f"{path}: a time step occurs twice. Remove the repeated ones.")
    layout = variable.isel({time: 0}, drop=True)
    stated = (
        np.atleast_1d(variable.attrs.get(name, [])) for name in ("_FillValue", "missing_value")
    )
    missing = np.concatenate([*stated, settings.missing])
    unsigned = variable.attrs.get("_Unsigned") == "true"

    def read(window: slice) -> Array:
        length = window.stop - window.start
        if layout.size * length > MAX_WINDOW_SAMPLES:
            raise InputError(
                f"{path}: a window holds {layout.size * length:,} samples, past the limit of "
                f"{MAX_WINDOW_SAMPLES:,}. Choose a shorter --window."
            )
        series = np.empty((layout.size, length), np.promote_types(variable.dtype, np.float32))
        for part in chunks(length, _SAMPLES_PER_READ // layout.size):
            stored = variable.isel(
                {time: slice(window.start + part.start, window.start + part.stop)}
            )
            values = np.moveaxis(stored.values, stored.get_axis_num(time), -1).reshape(
                layout.size, -1
            )
            absent = np.isin(values, missing.astype(values.dtype))
            series[:, part] = np.where(
                absent, np.nan, values.view(f"u{values.itemsize}") if unsigned else values
            )
        return series

    days = np.asarray((stamps - stamps[0]).total_seconds()) / 86_400
    scaling = (
        float(variable.attrs.get(*default)) for default in (("scale_factor", 1), ("add_offset", 0))
    )
    return Source(path, read, len(stamps), days, np.asarray(stamps.year), *scaling), layout


def write_grid(
    path: Path,
    layout: xr.DataArray,
    variables: dict[str, tuple[str, Array]],
    labels: dict[str, list[str]],
) -> None:
    """Write `variables`, each a leading dimension's name and values (that dimension, points)."""
    fields = {
        name: ((leading, *layout.dims), values.astype(np.float32).reshape(-1, *layout.shape))
        for name, (leading, values) in variables.items()
    }
    xr.Dataset(fields, {**layout.coords, **labels}).to_netcdf(path, engine="netcdf4")


def _variable(dataset: xr.Dataset, settings: SeriesSettings) -> tuple[xr.DataArray, str]:
    times = [str(name) for name, index in dataset.indexes.items() if hasattr(index, "year")]
    fields = [
        str(name)
        for name, field in dataset.data_vars.items()
        if field.ndim > 1
        and field.dtype.kind in "iuf"
        and field.size
        and set(times) & set(field.dims)
    ]
    if settings.variable in fields or (len(fields) == 1 and not settings.variable):
        field = dataset[settings.variable or fields[0]]
        return field, next(name for name in times if name in field.dims)
    raise InputError(
        f"{settings.file}: the variables with dates and places are: {', '.join(fields) or 'none'}. "
        "Name one with --variable; its time needs units such as 'days since 2000-01-01'."
    )
