"""The files of one design: its maps, and its tables of clusters."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.domains import Domain
from vga_fmri.group.analysis import Outcome
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.results import TestedMap
from vga_fmri.group.store import Store
from vga_fmri.outputs.names import bids_name
from vga_fmri.outputs.records import Outputs
from vga_fmri.outputs.staging import Writer, provenance
from vga_fmri.tables import tsv_text

_LOCATION = ("cluster", "size_voxels", "size_mm3", "peak_x", "peak_y", "peak_z", "p_fwe")


def group_writer(cohort: Cohort, participants: Iterable[str], folder: Path) -> Writer:
    atlas = Path(cohort.atlas.path.name) if cohort.atlas else None
    sections = [cohort.method, cohort.inference, replace(cohort.analysis, atlas=atlas)]
    sources = [f"bids::{Outputs(Path(), name).record_path.as_posix()}" for name in participants]
    return Writer(folder, provenance(sources, sections, cohort.inference.random_seed))


class DesignFiles:
    """The whole brain and the networks have no files but summary.tsv."""

    def __init__(self, cohort: Cohort, outcome: Outcome, folder: Path) -> None:
        self._outcome, self._folder = outcome, cohort.analysis.folder
        self._writer = group_writer(cohort, outcome.design.entered, folder)
        self._maps = [tested for tested in outcome.maps if not tested.scale.is_summary]

    def write_maps(self, store: Store) -> None:
        """The statistics' images are dropped once they are written."""
        coverage = self._outcome.coverage
        for layer in store.layers if coverage is not None else ():
            assert coverage is not None
            counts = np.zeros(layer.mask.shape, np.int16)
            counts[layer.mask] = coverage[layer.part]
            description = f"Participants who cover the {layer.domain.noun}"
            self._write(layer.domain, "statmap", counts, description, stat="coverage")
        for scale in (scale for scale in self._outcome.scales if not scale.is_summary):
            mask = scale.mask.astype(np.uint8)
            self._write(scale.domain, "mask", mask, f"The {scale.domain.noun} tested")
        for tested in self._maps:
            domain, entities = tested.scale.domain, tested.files.entities
            for stat, (values, description) in tested.images.items():
                whole = tested.expand(values, outside=int(stat == "p"))
                self._write(domain, "statmap", whole, description, **entities, stat=stat)
            tested.images.clear()

    def write_results(self) -> None:
        """These wait for `p_study`."""
        writers = {"dseg": self._write_labels, "clusters": self._write_table}
        for tested in self._maps:
            for suffix in tested.scale.domain.result_files:
                writers[suffix](tested)

    def _write_labels(self, tested: TestedMap) -> None:
        entities = tested.files.entities | {"desc": f"{tested.files.tag}clusters"}
        labels, description = tested.labels(tested.kept), "Surviving clusters, strongest first"
        self._write(tested.scale.domain, "dseg", labels, description, **entities)

    def _write_table(self, tested: TestedMap) -> None:
        files, loudness = tested.files, ["sd_ratio"] * tested.design.is_contrast
        columns = *_LOCATION, *files.columns, *loudness, "p_study", "side", "region"
        rows = ({"cluster": n} | result.columns for n, result in enumerate(tested.kept, 1))
        name = self._name(tested.scale.domain, "clusters", **files.entities, desc=files.tag)
        table = tsv_text(columns, (map(row.get, columns) for row in rows))
        self._writer.table(name, table, "Surviving clusters, strongest first")

    def _write(
        self, domain: Domain, suffix: str, whole: Array, description: str, **entities: str
    ) -> None:
        self._writer.map(self._name(domain, suffix, **entities), whole, domain, description)

    def _name(self, domain: Domain, suffix: str, **entities: str) -> str:
        design = self._outcome.design
        term = design.term.label if design.term else None
        where = {**domain.entities, "contrast": design.name, "term": term}
        return f"{self._folder}/{bids_name(suffix, **where, **entities)}"
