"""NIfTI files: headers that are checked, runs that are streamed, and maps that are written fast."""

import gzip
import math
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from vga_fmri import filling
from vga_fmri.arrays import Array, chunks, is_blank
from vga_fmri.errors import InputError
from vga_fmri.grids import Grid
from vga_fmri.settings import MAX_VOLUMES
from vga_fmri.storage import require_content

MAX_VOXELS = 2**28
SURFACES = (".dtseries.nii", ".ptseries.nii", ".gii", ".gii.gz")
_BLOCK_BYTES = 2**22  # a block is still in the cache when it is masked
_DAMAGE = (EOFError, zlib.error, cast(type[Exception], isal_zlib.error), gzip.BadGzipFile)
_TIME_BITS = 0x38
_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}


@dataclass(frozen=True)
class Image:
    """A file's header. `time_step` is in seconds, or None if the header has none."""

    path: Path
    grid: Grid
    n_volumes: int
    dtype: str
    offset: int
    slope: float
    intercept: float
    time_step: float | None
    holds_voxels = True

    @property
    def shape(self) -> tuple[int, ...]:
        return self.grid.shape

    @property
    def volume_bytes(self) -> int:
        return self.grid.size * np.dtype(self.dtype).itemsize

    def stored_blocks(self, volumes_per_block: int | None = None) -> Iterator[tuple[slice, Array]]:
        """Unscaled values, a few volumes at a time, as (volumes, voxels in Fortran order)."""
        with _reading(self.path) as stream:
            stream.read(self.offset)
            for block in chunks(
                self.n_volumes, volumes_per_block or _BLOCK_BYTES // self.volume_bytes
            ):
                wanted = (block.stop - block.start) * self.volume_bytes
                content = stream.read(wanted)
                if len(content) < wanted:
                    raise EOFError
                yield block, np.frombuffer(content, self.dtype).reshape(-1, self.grid.size)
            stream.read(1)  # at the stream's end, gzip verifies its checksum

    def values_at(self, voxels: Array) -> Array:
        """Scaled values (volumes, voxels) at some `fortran_indices`, as float32."""
        stored = [block.take(voxels, axis=1) for _, block in self.stored_blocks()]
        return self._scaled(np.concatenate(stored))

    def filled_volumes(self) -> list[int]:
        """The volumes that were not measured. Only some voxels are kept in memory to tell."""
        voxels, probed = np.empty(0, np.intp), np.empty((self.n_volumes, 0))
        for volumes, stored in self.stored_blocks():
            if not len(voxels):
                voxels = filling.probe(np.flatnonzero(~is_blank(stored.T)))
                probed = np.zeros((self.n_volumes, len(voxels)), np.float32)
            probed[volumes] = stored.take(voxels, axis=1)
        return filling.filled_volumes(probed)

    def blocks(self, volumes_per_block: int | None = None) -> Iterator[Array]:
        """Scaled values, a few volumes at a time, as float32 (x, y, z, volumes)."""
        for _, stored in self.stored_blocks(volumes_per_block):
            yield self._scaled(stored).T.reshape(*self.grid.shape, -1, order="F")

    def read(self) -> Array:
        """All values, as float32 (x, y, z, volumes)."""
        (values,) = self.blocks(self.n_volumes)
        return values

    def mean(self) -> Array:
        """The mean volume; 0 where it is not finite."""
        total = np.zeros(self.grid.shape, order="F")
        for block in self.blocks():
            total += block.sum(axis=-1, dtype=np.float64)
        total[~np.isfinite(total)] = 0
        return (total / self.n_volumes).astype(np.float32)

    def _scaled(self, stored: Array) -> Array:
        values = stored.astype(np.float32)
        if (self.slope, self.intercept) != (1, 0):
            values *= np.float32(self.slope)
            values += np.float32(self.intercept)
        return values


def surface_error(path: Path) -> InputError:
    return InputError(
        f"{path}: CIFTI and GIFTI files are not read. Give NIfTI volumes, or region series as a "
        "table of volumes × regions, such as XCP-D's _timeseries.tsv."
    )


def open_image(path: Path) -> Image:
    """Read a header, and make sure that the file holds what it promises."""
    size = require_content(path)
    try:
        loaded = nib.load(path)
    except (ImageFileError, HeaderDataError, OSError, ValueError, *_DAMAGE):
        loaded = None
    if isinstance(loaded, nib.Cifti2Image | nib.GiftiImage):
        raise surface_error(path)
    if not isinstance(loaded, nib.Nifti1Image):
        raise InputError(f"{path}: this is not a NIfTI image, or it is cut short. Get it again.")
    header, proxy = loaded.header, cast(nib.arrayproxy.ArrayProxy, loaded.dataobj)
    shape = (*loaded.shape, 1, 1, 1)
    if math.prod(shape[:3]) > MAX_VOXELS or shape[3] > MAX_VOLUMES or math.prod(shape[4:]) != 1:
        raise InputError(
            f"{path}: the header claims {' × '.join(map(str, loaded.shape))} values "
            f"({math.prod(shape) * proxy.dtype.itemsize / 1e9:,.1f} GB), past the limits of "
            f"{MAX_VOXELS:,} voxels, {MAX_VOLUMES:,} volumes and 4 axes. Convert the image again."
        )
    if proxy.dtype.kind not in "iuf" or min(shape) < 1:
        raise InputError(f"{path}: the image holds no real values. Give the magnitude image.")
    affine = header.get_best_affine()
    oriented = header["sform_code"] or header["qform_code"]
    if not oriented or not np.isfinite(affine).all() or np.linalg.det(affine) == 0:
        raise InputError(
            f"{path}: the header has no usable sform or qform, so left and right are unknown. "
            "Convert the image again."
        )
    scaling = float(proxy.slope), float(proxy.inter)
    grid = Grid.of(shape, affine)
    image = Image(path, grid, shape[3], proxy.dtype.str, proxy.offset, *scaling, _time_step(header))
    _check_length(image, size)
    return image


def write_image(
    path: Path,
    values: Array,
    grid: Grid,
    time_step: float | None = None,
    slope: float | None = None,
) -> Path:
    """Write a .nii or .nii.gz. The same values give the same bytes."""
    header = _header(grid, values.shape, values.dtype, time_step)
    header.set_slope_inter(slope or 1, 0)
    with path.open("wb") as file:
        packed = igzip.IGzipFile("", "wb", 1, file, mtime=0) if ".gz" in path.suffixes else file
        with packed as stream:
            header.write_to(stream)
            stream.write(values.ravel(order="F").data)  # nibabel would copy them twice
    return path


@contextmanager
def writing_run(path: Path, grid: Grid, n_volumes: int) -> Iterator[BinaryIO]:
    """Yield a stream that takes float32 volumes in Fortran order, one after another."""
    with path.open("wb") as stream:
        _header(grid, (*grid.shape, n_volumes), np.dtype(np.float32), None).write_to(stream)
        yield stream


def _header(
    grid: Grid, shape: tuple[int, ...], dtype: np.dtype, step: float | None
) -> nib.Nifti1Header:
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    header.set_data_dtype(dtype)
    header.set_qform(grid.affine, "aligned")
    header.set_sform(grid.affine, "aligned")
    header.set_xyzt_units("mm", "sec" if step else None)
    header["pixdim"][4] = step or 1
    return header


def _time_step(header: nib.Nifti1Header) -> float | None:
    step = float(str(header["pixdim"][4]))  # the float32's shortest decimal: 2.1, not 2.0999999
    unit = str(nib.nifti1.unit_codes.label.get(int(header["xyzt_units"]) & _TIME_BITS))
    if not step > 0 or (unit not in _SECONDS and step == 1):  # 1 is what writers leave there
        return None
    seconds = step * _SECONDS.get(unit, 1.0)
    return round(seconds / 1000 if seconds >= 100 else seconds, 9)  # milliseconds, mislabelled


@contextmanager
def _reading(path: Path) -> Iterator[BinaryIO]:
    try:
        with igzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            yield cast(BinaryIO, stream)
    except _DAMAGE:
        raise InputError(
            f"{path}: the file is truncated or damaged. Copy or download it again."
        ) from None


def _check_length(image: Image, size: int) -> None:
    expected = image.offset + image.n_volumes * image.volume_bytes
    if image.path.suffix == ".gz":
        with image.path.open("rb") as stream:
            stream.seek(-4, os.SEEK_END)
            if int.from_bytes(stream.read(), "little") == expected % 2**32:
                return  # gzip's trailer agrees, so there is no need to inflate
    with _reading(image.path) as stream:
        reached = stream.seek(expected) if image.path.suffix == ".gz" else size
    if reached < expected:
        raise InputError(
            f"{image.path}: the file is truncated: its header promises {expected:,} bytes, and it "
            f"holds {reached:,}. Copy or download it again."
        )
