"""Series from the points of a NetCDF grid, and results back on that grid."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import netCDF4
import numpy as np
import xarray as xr
from scipy.io import netcdf_file

from vga_fmri.arrays import Array, chunks
from vga_fmri.errors import InputError
from vga_fmri.series.source import Source
from vga_fmri.settings import SeriesSettings
from vga_fmri.storage import require_content

MAX_WINDOW_SAMPLES = 2**30
_SAMPLES_PER_READ = 2**23
_UNSCALED = {"scale_factor": 1, "add_offset": 0}
_UNCHECKED_FORMATS = ("NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET")


def read_grid(settings: SeriesSettings) -> tuple[Source, xr.DataArray]:
    """The points' series in C order, and one time step that holds their coordinates."""
    path = settings.file
    require_content(path)
    with _reading(path):
        dataset = xr.open_dataset(path, engine="netcdf4", mask_and_scale=False, cache=False)
        file = netCDF4.Dataset(path)
        if file.file_format in _UNCHECKED_FORMATS:
            netcdf_file(path).close()  # netCDF4 reads zeros past the end of such a file
    variable, time = _variable(dataset, settings)
    stamps, axis = variable.indexes[time], variable.get_axis_num(time)
    stored = file[str(variable.name)]
    if not stamps.is_unique:
        raise InputError(f"{path}: a time step occurs twice. Remove the repeated ones.")
    order = stamps.argsort()
    single = [
        d for d in variable.dims if d != time and variable.sizes[d] == 1 and variable.ndim > 3
    ]
    layout = variable.isel({time: 0}, drop=True).squeeze(single)
    scale, offset = (float(variable.attrs.get(*default)) for default in _UNSCALED.items())
    stored.set_auto_scale(False)  # it still masks fill values and whatever is out of range

    def read(window: slice) -> Array:
        length = window.stop - window.start
        if layout.size * length > MAX_WINDOW_SAMPLES:
            raise InputError(
                f"{path}: a window holds {layout.size * length:,} samples, past the limit of "
                f"{MAX_WINDOW_SAMPLES:,}. Choose a shorter --window."
            )
        series = np.empty((layout.size, length), np.promote_types(variable.dtype, np.float32))
        for part in chunks(length, _SAMPLES_PER_READ // layout.size):
            with _reading(path):
                values = stored[(slice(None),) * axis + (order[window][part],)]
            if variable.attrs.get("_Unsigned") == "true":
                values = values.view(f"u{values.itemsize}")
            values = np.ma.filled(values.astype(series.dtype), np.nan)
            series[:, part] = np.moveaxis(values, axis, -1).reshape(layout.size, -1)
        # A value may be typed as users see it, or as it is stored.
        seen = (np.array(settings.missing) - offset) / scale
        packed = np.rint(seen) if variable.dtype.kind != "f" and scale != 1 else seen
        series[np.isin(series, np.append(settings.missing, packed).astype(series.dtype))] = np.nan
        return series

    days = np.asarray((stamps - stamps.min()).total_seconds())[order] / 86_400
    years = np.asarray(stamps.year)[order]
    return Source(path, read, len(stamps), days, years, scale, offset), layout


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RuntimeError, IndexError) as error:
        raise InputError(
            f"{path}: this NetCDF file is truncated, damaged or none ({error}). Get it again."
        ) from None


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
