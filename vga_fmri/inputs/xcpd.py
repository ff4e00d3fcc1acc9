"""XCP-D's output: denoised volumes or region series, and what it did to their time axis."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from vga_fmri.errors import InputError
from vga_fmri.images import open_image
from vga_fmri.inputs.confounds import DISPLACEMENT, Confounds
from vga_fmri.inputs.files import DENOISED, NIFTI, BidsFile, Dataset, Filter, parse_name
from vga_fmri.inputs.fmriprep import already_warped, in_standard_space
from vga_fmri.inputs.runs import Preprocessed, Recording, Scrubbing, Source
from vga_fmri.inputs.scrubbing import fit_rows
from vga_fmri.inputs.variants import by_acquisition, choose_reconstruction, with_originals
from vga_fmri.tables import read_json, read_text

_OWN_ENTITIES = ("atlas", "seg", "stat", "hash")  # they tell no run from another
_JOINED_OVER = ("run", "dir")


@dataclass(frozen=True)
class XcpdSource(Source):
    siblings: tuple[BidsFile, ...] = ()  # XCP-D's other files of this run

    def metadata(self) -> dict[str, Any]:
        """A region series' sidecar has no repetition time; that of the volumes behind it has."""
        sidecars = [f for f in self._siblings("bold", ".json") if f.has(desc="denoised")]
        behind = read_json(sidecars[0].path) if sidecars else {}
        return (
            super().metadata()
            | behind
            | self.dataset.metadata(parse_name(self.bold.path) or self.bold)
        )

    def confound_tables(self) -> tuple[Path, ...]:
        return tuple(file.path for file in self._siblings("motion", ".tsv")[:1])

    def scrubbing(self, data: Recording, notes: list[str]) -> Scrubbing:
        """XCP-D's own tables begin after the dummy scans, and have a row for every later volume."""
        outliers = [file.path for file in self._siblings("outliers", ".tsv")[:1]]
        n_acquired = self._n_acquired()
        if tables := outliers or self.confound_tables():  # without censoring, it has no outliers
            flags = Confounds(tables, data.path)
            flags.select([DISPLACEMENT] if outliers else [])
            gaps = flags.flagged(DISPLACEMENT) if outliers else np.array([], int)
            if not outliers and len(flags.tables[0]) > data.n_volumes:
                raise _lacks_outliers(data.path)
            fitted = fit_rows(data, tables[0], len(flags.tables[0]), gaps)
        elif n_acquired == data.n_volumes and "_outliers" not in str(self.metadata()):
            fitted = Scrubbing()
        else:
            raise _lacks_outliers(data.path)
        n_listed = fitted.n_volumes(data.n_volumes)
        n_dummies = self._n_dummies(None if n_acquired is None else n_acquired - n_listed, notes)
        if n_dummies < 0 or n_acquired not in (None, n_dummies + n_listed):
            raise InputError(
                f"{data.path}: with {max(n_dummies, 0)} dummy scans it accounts for "
                f"{max(n_dummies, 0) + n_listed} volumes, and {self.raw.path.name} has "
                f"{n_acquired}. Give the dataset that XCP-D's output was made from."
            )
        shifted = tuple(gap + n_dummies for gap in fitted.gaps)
        return replace(fitted, n_dummies=n_dummies, gaps=shifted)

    def _siblings(self, suffix: str, *extensions: str) -> list[BidsFile]:
        return [f for f in self.siblings if f.suffix == suffix and f.extension in extensions]

    def _n_acquired(self) -> int | None:
        is_there = self.raw_dataset is not self.dataset and self.raw.path.exists()
        return open_image(self.raw.path).n_volumes if is_there else None

    def _n_dummies(self, beyond_tables: int | None, notes: list[str]) -> int:
        """By XCP-D's table of quality, else by the raw run's length, else by its settings."""
        for file in self._siblings("qc", ".tsv", ".csv"):
            quality = Confounds([file.path], file.path)
            if quality.names("num_dummy_volumes"):
                return int(quality.select(["num_dummy_volumes"])[0][0])
        if beyond_tables is not None:
            return beyond_tables
        home = self.dataset.root / f"sub-{self.bold.entities['sub']}"
        stated = {_stated_dummies(path) for path in home.glob("log/*/xcp_d.toml")}
        if not stated:
            notes.append("nothing says whether XCP-D dropped dummy scans; by default it drops none")
        elif len(stated) > 1 or not str(*stated).isdigit():
            raise InputError(
                f"{self.bold.path}: XCP-D dropped dummy scans, and no desc-linc_qc.tsv says how "
                "many, so the labels cannot be placed. Give the raw data as BIDS_DIR, and this "
                "folder with -d."
            )
        return int(str(*stated) or 0)


def is_denoised_volume(file: BidsFile) -> bool:
    return (
        file.suffix == "bold" and file.extension in NIFTI and file.entities.get("desc") in DENOISED
    )


def atlas_of(file: BidsFile) -> str | None:
    """The atlas, if the file is a region series."""
    if (file.suffix, file.extension) != ("timeseries", ".tsv"):
        return None
    return file.entities.get("atlas") or file.entities.get("seg")


def xcpd_sources(
    derived: Dataset,
    raw: Dataset,
    subject: str,
    wanted: Filter,
    regions: str | None,
    notes: list[str],
) -> list[Source]:
    """One file per run: the series of the atlas `regions`, else volumes, else the only atlas's."""
    everything = derived.files(subject, "func")
    usable = [f for f in everything if (is_denoised_volume(f) or atlas_of(f)) and f.passes(wanted)]
    usable = list(_single_runs(usable, derived, notes))
    if not usable:
        return []
    atlas = _choose_atlas(usable, regions, notes)
    files = [file for file in usable if atlas_of(file) == atlas]
    if len(hashes := {file.entities.get("hash", "none") for file in files}) > 1:
        raise InputError(
            f"{files[0].path.parent}: XCP-D wrote here with {len(hashes)} sets of settings. Choose "
            f'one with --bids-filter-file: {{"bold": {{"hash": "{min(hashes)}"}}}}.'
        )
    runs = by_acquisition(map(_as_run, files))
    runs = [choose_reconstruction(variants, derived, raw, notes) for variants in runs]
    if atlas:
        chosen = [min(run, key=lambda file: file.entities.get("space", "")) for run in runs]
    elif standard := in_standard_space(runs):
        chosen = [min(run, key=lambda f: DENOISED.index(f.entities["desc"])) for run in standard]
    else:
        raise InputError(
            f"{files[0].path}: this participant's denoised runs share no standard space. Run XCP-D "
            "in one, or list runs that are in one space with --runs."
        )
    taken = {file.acquisition for file in chosen}
    notes += [
        f"{run[0].path.name} is left out: its run has no {atlas or 'denoised volumes'}"
        for run in by_acquisition(map(_as_run, usable))
        if run[0].acquisition not in taken
    ]
    same_settings = [_as_run(f) for f in everything if f.has(hash=files[0].entities.get("hash"))]
    sources = [
        XcpdSource(
            bold=file,
            dataset=derived,
            raw=file,
            raw_dataset=derived,
            preprocessed=Preprocessed(atlas) if atlas else already_warped(file),
            siblings=tuple(
                f
                for f in same_settings
                if f.goes_with(file) and f.has(rec=file.entities.get("rec"))
            ),
        )
        for file in chosen
    ]
    return with_originals(sources, raw, subject, wanted, notes)


def _as_run(file: BidsFile) -> BidsFile:
    return replace(
        file, entities={k: v for k, v in file.entities.items() if k not in _OWN_ENTITIES}
    )


def _single_runs(files: list[BidsFile], dataset: Dataset, notes: list[str]) -> Iterator[BidsFile]:
    """Without what --combine-runs joins: those volumes would count twice, across a break."""
    runs = {_as_run(file).acquisition for file in files}
    joined = {
        tuple(entity for entity in run if entity[0] not in dropped)
        for run in runs
        for dropped in (_JOINED_OVER, _JOINED_OVER[:1])
        if any(entity[0] in dropped for entity in run)
    }
    for file in files:
        if _as_run(file).acquisition in joined:
            continue
        if "run" not in file.entities:
            sources = str(dataset.metadata(file).get("Sources"))
            if len(set(re.findall(r"_run-(\d+)", sources))) > 1:
                notes.append(f"{file.path.name} is left out: it joins several runs")
                continue
        yield file


def _choose_atlas(files: list[BidsFile], asked: str | None, notes: list[str]) -> str | None:
    """None for the volumes."""
    atlases = sorted({atlas for file in files if (atlas := atlas_of(file))})
    if asked in atlases:
        return asked
    if not asked and any(map(is_denoised_volume, files)):
        if atlases:
            notes.append(f"the volumes are used; --regions chooses among {', '.join(atlases)}")
        return None
    if not asked and len(atlases) == 1:
        return atlases[0]
    finding = f"no region series of the atlas {asked}" if asked else "series of several atlases"
    raise InputError(
        f"{files[0].path.parent}: there are {finding}. Choose with --regions among: "
        f"{', '.join(atlases) or 'none'}."
    )


def _stated_dummies(config: Path) -> str:
    try:
        return str(tomllib.loads(read_text(config)).get("workflow", {}).get("dummy_scans", 0))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{config}: {error}. Get the file again.") from None


def _lacks_outliers(path: Path) -> InputError:
    return InputError(
        f"{path}: its _outliers.tsv is missing, so it is unknown which volumes XCP-D removed. Get "
        "that and _motion.tsv from XCP-D's output; list other programs' runs with --runs."
    )
