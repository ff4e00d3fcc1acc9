"""Images and tables as a notebook has them, turned into a plan and back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vga_fmri.arrays import Array, is_blank
from vga_fmri.filling import filled_volumes
from vga_fmri.grids import Grid, unmask
from vga_fmri.inputs.confounds import Confounds
from vga_fmri.inputs.plan import Plan
from vga_fmri.inputs.region_tables import RegionTable
from vga_fmri.inputs.runs import Preprocessed, Run, Scrubbing
from vga_fmri.numeric import from_frame
from vga_fmri.options import checked_options
from vga_fmri.participant.screening import Screening, screen
from vga_fmri.settings import (
    DEGREES,
    LISTED,
    MAX_VOLUMES,
    Mapping,
    Method,
    with_options,
)
from vga_fmri.stages.sampling import is_repetition_time
from vga_fmri.stages.segments import cut
from vga_fmri.stages.vocabulary import UNSCORED


@dataclass(frozen=True)
class InMemory(RegionTable):
    """`values` is (places, volumes)."""

    values: Array = field(compare=False)
    holds_voxels: bool = False

    def stored_blocks(self) -> Iterator[tuple[slice, Array]]:
        yield slice(0, self.n_volumes), self.values.T


class Given:
    """The runs as (places, volumes), and the way back to their form."""

    def __init__(self, bold: Any, mask: Any) -> None:
        self.is_list = isinstance(bold, list | tuple)
        runs = list(bold) if self.is_list else [bold]
        self._image = runs[0] if isinstance(runs[0], nib.spatialimages.SpatialImage) else None
        if self._image is None:
            tables = [pd.DataFrame(run) for run in runs]
            self.places: pd.Index[Any] = tables[0].columns
            if mask is not None or any(set(t.columns) != set(self.places) for t in tables):
                raise ValueError("tables need the same regions in every run, and take no mask")
            self._values = [table[self.places].to_numpy(float).T for table in tables]
            return
        grid = Grid.of(self._image.shape, self._image.affine)
        grids = [Grid.of(image.shape, image.affine) for image in (*runs, mask) if image is not None]
        if not all(map(grid.matches, grids)) or any(len(run.shape) != 4 for run in runs):
            raise ValueError("runs must be 4-D, and on one grid with each other and the mask")
        volumes = [np.asarray(run.dataobj) for run in runs]
        if mask is None:
            self._mask = ~is_blank(volumes[0].reshape(grid.size, -1)).reshape(grid.shape)
        else:
            self._mask = np.asarray(mask.dataobj).reshape(grid.shape) > 0
        self._values = [values[self._mask] for values in volumes]
        self.places = pd.RangeIndex(self._mask.sum())

    def screen(
        self,
        stages: Any,
        seconds: float,
        censored: Any,
        confounds: Any,
        subject: str,
        options: dict[str, Any],
    ) -> tuple[Plan, Screening]:
        method = _method(options)
        if not is_repetition_time(seconds):
            raise ValueError(f"repetition_time must be in seconds, and {seconds} is not")
        per_run = zip(self._values, *map(self._per_run, (stages, censored, confounds)), strict=True)
        runs, segments = [], []
        for number, (values, labels, flags, table) in enumerate(per_run, 1):
            name, n_volumes = f"run-{number}", values.shape[1]
            tables = () if table is None else (from_frame(table, Path(f"confounds of {name}")),)
            data = self._recording(name, values)
            flagged = Confounds(tables, data.path, n_rows=n_volumes).gaps().tolist()
            scrubbing = Scrubbing(gaps=tuple(sorted({*_gaps(flags, n_volumes), *flagged})))
            runs.append(Run(name, data, seconds, tables, Preprocessed(LISTED), scrubbing))
            segments += cut(name, _labels(labels, n_volumes))
        plan = Plan(subject.removeprefix("sub-"), method, tuple(runs), tuple(segments))
        return plan, screen(plan)

    def output(self, values: Array, covered: Array) -> Any:
        whole = np.full((len(covered), *values.shape[1:]), 0 if self._image else np.nan, np.float32)
        whole[covered] = values
        if self._image:
            return nib.Nifti1Image(unmask(whole, self._mask), self._image.affine)
        if whole.ndim == 1:
            return pd.Series(whole, self.places)
        return pd.DataFrame(whole, self.places, list(DEGREES))

    def series(self, values: Array, seconds: float) -> Any:
        if not self._image:
            return pd.DataFrame(values.T, columns=self.places)
        image = nib.Nifti1Image(unmask(values, self._mask), self._image.affine)
        image.header.set_xyzt_units("mm", "sec")
        image.header["pixdim"][4] = seconds
        return image

    def _recording(self, name: str, values: Array) -> InMemory:
        if (n_volumes := values.shape[1]) > MAX_VOLUMES:
            raise ValueError(
                f"{name} has {n_volumes:,} volumes, past the limit of {MAX_VOLUMES:,}. Give it as "
                "a list of shorter runs"
            )
        places, filled = tuple(map(str, self.places)), tuple(filled_volumes(values.T))
        return InMemory(Path(name), places, n_volumes, filled, values, bool(self._image))

    def _per_run(self, given: Any) -> Sequence[Any]:
        if not self.is_list or given is None or isinstance(given, str):
            return [given] * len(self._values)
        if len(given) != len(self._values):
            raise ValueError(f"{len(self._values)} runs need as many stages, censored or confounds")
        return list(given)


def _method(options: dict[str, Any]) -> Method:
    checked = checked_options(options)
    if checked.get("denoise", "auto") == "auto":
        checked["denoise"] = "censor"
    return with_options(Method(mapping=Mapping(registration=LISTED)), checked)


def _labels(stages: ArrayLike, n_volumes: int) -> list[str]:
    labels = [stages] * n_volumes if isinstance(stages, str) else list(np.asarray(stages, object))
    if len(labels) != n_volumes:
        raise ValueError(
            f"there are {len(labels)} stages for {n_volumes} volumes. Give one for each; in a "
            "table, time comes first"
        )
    return [UNSCORED if pd.isna(label) or label == "n/a" else str(label) for label in labels]


def _gaps(censored: ArrayLike | None, n_volumes: int) -> tuple[int, ...]:
    flags = np.zeros(n_volumes) if censored is None else np.asarray(censored)
    if flags.shape != (n_volumes,) or not np.isin(flags, (0, 1)).all():
        raise ValueError(f"censored needs True or False for each of the {n_volumes} volumes")
    return tuple(np.flatnonzero(flags).tolist())
