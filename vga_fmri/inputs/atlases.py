"""An atlas: an image of labels, and the table of their names beside it."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from vga_fmri.arrays import Array
from vga_fmri.domains import Domain, Regions, Voxels
from vga_fmri.domains.networks import network_name
from vga_fmri.errors import InputError
from vga_fmri.grids import Grid, nearest_voxels
from vga_fmri.images import open_image
from vga_fmri.inputs.files import entities_in
from vga_fmri.inputs.listed import UNNAMED_SPACE
from vga_fmri.inputs.region_tables import MAX_REGIONS
from vga_fmri.registration.template import brain_mask, mni_grid
from vga_fmri.tables import column_key, read_json, read_rows, to_number

_TABLES = ".tsv", ".csv", ".txt", ".lut"
_INDEX_COLUMNS = "index", "id", "roilabel", "value", "label"
_NAME_COLUMNS = "name", "roiname", "labelname", "region", "label"
_NETWORK_COLUMNS = "network", "networklabel", "networkname"
_OF_THE_GRID = {"tpl", "space", "res", "den", "cohort"}
_LEAST_IN_BRAIN = 0.9


@dataclass(frozen=True)
class Atlas:
    path: Path
    grid: Grid  # of the maps
    regions: Regions
    labels: tuple[int, ...]  # of the regions, rising

    @property
    def volume(self) -> Array:
        """Each voxel's region on the maps' grid, numbered from 0; -1 where there is none."""
        return _volume(self, self.path.stat().st_mtime_ns)

    def name_of(self, voxels: Array) -> str | None:
        """The region that holds most of these voxels, which are flat indices."""
        held = self.volume.take(voxels)
        held = held[held >= 0]
        return self.regions.names[np.bincount(held).argmax()] if len(held) else None


def open_atlas(path: Path, domain: Domain) -> Atlas:
    if not isinstance(domain, Voxels):
        raise InputError("--atlas: the input is region series, and has no voxels. Drop the option.")
    values, grid = _read(path)
    labels = tuple(np.unique(values[values > 0]).tolist())
    if not 0 < len(labels) <= MAX_REGIONS:
        raise InputError(
            f"{path}: it has {len(labels):,} labels, and an atlas needs 1 to {MAX_REGIONS:,}. Give "
            "an image of region numbers."
        )
    stem, entities = re.sub(r"\.nii(\.gz)?$", "", path.name), entities_in(path.name)
    title = entities.get("atlas") or entities.get("seg") or stem.split("_")[0]
    name = re.sub("[^A-Za-z0-9]", "", title) or "atlas"
    regions = Regions(name, *_names_and_networks(path, stem, labels))
    atlas = Atlas(path, domain.grid, regions, labels)
    _require_space(atlas, domain, stem, values > 0, grid)
    return atlas


def _read(path: Path) -> tuple[Array, Grid]:
    image = open_image(path)
    values = image.mean()
    if image.n_volumes > 1 or np.abs(values - values.round()).max() > 0.01:
        raise InputError(
            f"{path}: an atlas is one volume of whole numbers, and this is not. Threshold a map of "
            "probabilities, and resample labels by the nearest voxel."
        )
    return values.round().astype(np.int64), image.grid


@lru_cache(1)
def _volume(atlas: Atlas, _changed: int) -> Array:
    values, grid = _read(atlas.path)
    inside, nearest = nearest_voxels(grid, atlas.grid, np.ones(atlas.grid.shape, bool))
    labels = np.zeros(atlas.grid.size, np.int64)
    labels[inside] = values[tuple(nearest)]
    numbers = np.where(labels > 0, np.searchsorted(atlas.labels, labels), -1)
    return numbers.reshape(atlas.grid.shape)


def _require_space(atlas: Atlas, domain: Voxels, stem: str, labelled: Array, grid: Grid) -> None:
    entities, sidecar = entities_in(stem), atlas.path.with_name(f"{stem}.json")
    stated = entities.get("space") or entities.get("tpl")
    stated = stated or (read_json(sidecar).get("Space") if sidecar.exists() else None)
    remedy = f"Give one in the maps' space, {domain.space}."
    if stated and domain.space not in (stated, UNNAMED_SPACE):
        raise InputError(f"{atlas.path}: this atlas is in another space, {stated}. {remedy}")
    if (atlas.volume < 0).all():
        raise InputError(f"{atlas.path}: no region of this atlas lies within the maps. {remedy}")
    if not domain.in_mni:
        return
    standard = mni_grid(2)
    brain = ndimage.binary_dilation(brain_mask(standard), iterations=3)
    inside, nearest = nearest_voxels(standard, grid, labelled)
    share = brain[tuple(nearest)].sum() / len(inside)
    if share < _LEAST_IN_BRAIN:
        raise InputError(
            f"{atlas.path}: {1 - share:.0%} of this atlas lies outside the template's brain, so it "
            f"seems to be in another space. {remedy}"
        )


def _names_and_networks(
    path: Path, stem: str, labels: tuple[int, ...]
) -> tuple[tuple[str, ...], tuple[str | None, ...]]:
    table = _table_beside(path, stem)
    named, networks = _read_names(table) if table else ({}, {})
    if len(labels) == 1 and labels[0] not in named:
        return (entities_in(stem).get("label", stem),), ()
    if not table:
        raise InputError(
            f"{path}: its regions' names are not beside it. Put them in {stem}.tsv, under the "
            "columns index and name."
        )
    if unnamed := set(labels) - set(named):
        raise InputError(f"{table}: the label {min(unnamed)} of {path.name} has no name. Add it.")
    uses = Counter(named[label] for label in labels)
    names = tuple(named[n] if uses[named[n]] == 1 else f"{named[n]} ({n})" for n in labels)
    return names, tuple(map(networks.get, labels)) if any(networks.values()) else ()


def _table_beside(path: Path, stem: str) -> Path | None:
    """The table with the image's name, or with the most of it: atlases add their grid to theirs."""

    def words(name: str) -> list[str]:
        return [w for w in name.split("_") if w.partition("-")[0] not in _OF_THE_GRID]

    def shared(table: Path) -> int:
        name = table.stem.removesuffix(".nii")
        is_part = set(words(name)) - {"labels", "order", "lut", "LUT"} <= set(words(stem))
        return is_part * (1 + len(set(name.split("_")) & set(stem.split("_"))) + (name == stem))

    tables = (table for table in sorted(path.parent.iterdir()) if table.suffix.lower() in _TABLES)
    return max(filter(shared, tables), key=shared, default=None)


def _read_names(path: Path) -> tuple[dict[int, str], dict[int, str | None]]:
    """Each label's name, and any network.

    They come from the columns that a header names or, as in FreeSurfer's tables, the first two.
    """
    rows = [row for row in read_rows(path) if row.cells]
    header = next(
        (row for row in rows if set(map(column_key, row.cells)) & {*_INDEX_COLUMNS}), None
    )
    index, name, network = 0, 1, None
    if header:
        keys = list(map(column_key, header.cells))
        index = next(keys.index(key) for key in _INDEX_COLUMNS if key in keys)
        others = (keys.index(key) for key in _NAME_COLUMNS if key in keys and key != keys[index])
        name, rows = next(others, 1 - min(index, 1)), [r for r in rows if r.line > header.line]
        network = next((keys.index(key) for key in _NETWORK_COLUMNS if key in keys), None)
    named: dict[int, str] = {}
    networks: dict[int, str | None] = {}
    for line, cells in rows:
        number = to_number(cells[index]) if len(cells) > max(index, name) else None
        if number is None or not cells[name] or named.get(int(number), cells[name]) != cells[name]:
            raise InputError(
                f"{path}, line {line}: this is not a new label with its name. Give a row for each "
                "label, under the columns index and name."
            )
        named[int(number)] = cells[name]
        if network is not None and network < len(cells):
            networks[int(number)] = network_name(" ".join(cells[network].split()))
    return {label: " ".join(text.split()) for label, text in named.items()}, networks
