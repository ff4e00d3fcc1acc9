"""One design's values at every scale, as the tests ask for them."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from vga_fmri.arrays import Array, thread_map
from vga_fmri.group.design import Design, Member, SegmentMaps
from vga_fmri.group.scales import Scale, scales_of, testable
from vga_fmri.group.store import Store, stage_maps
from vga_fmri.measures.base import Score
from vga_fmri.measures.degrees import SCORES
from vga_fmri.settings import VIEWS, Inference
from vga_fmri.stats.flips import shared_flips

ByScale = dict[Scale, Array]


class DesignData:
    """`segment_scales` are those of the ANOVAs, and `scales` those of the other tests."""

    def __init__(self, store: Store, design: Design, inference: Inference, n_jobs: int = 1) -> None:
        self.store, self.design, self.inference, self.n_jobs = store, design, inference, n_jobs
        self._rows: dict[str, ByScale] = {}
        self._flips: dict[tuple[int, ...], tuple[Array, Array]] = {}
        self.covered = (
            np.array([store.coverage(maps.names) for maps in design.segments])
            if design.has_anovas
            else self._covered_by_members()
        )
        is_tested = testable(store.layers, self.covered)
        self.segment_scales = self.scales = scales_of(store.layers, is_tested)
        if design.is_contrast and not design.uses_segments:
            # Its windows can come from runs that its matched pieces do not need.
            in_windows = testable(store.layers, self._covered_by_members())
            if (is_tested > in_windows).any():
                self.scales = scales_of(store.layers, is_tested & in_windows)

    def rows(self, score: Score) -> ByScale:
        """The model's rows (rows, places)."""
        if score.name in self._rows:
            return self._rows[score.name]
        if not self.design.uses_segments:
            self._rows[score.name] = self._rows_on_windows(score)
        elif score.graph:
            self.curves(score.graph)
        else:
            by_stage = self._by_stage(score.name).items()
            self._rows[score.name] = {s: v[:, 0] - v[:, 1:].sum(axis=1) for s, v in by_stage}
        return self._rows[score.name]

    def curves(self, graph: str) -> ByScale:
        """(participants, 2, degrees, places): a stage's two CDFs, or a contrast's two AoVHs."""
        if self.design.is_contrast:
            sides = [{"graph": graph, "stage": stage} for stage in self.design.stages]
            curves = self.segment_maps("aovh", sides)
        else:
            curves = self.segment_maps("cdf", [{"graph": graph, "view": view} for view in VIEWS])
        for score in SCORES[graph] if self.design.uses_segments else ():
            self._rows[score.name] = {s: scored(score, values) for s, values in curves.items()}
        return curves

    def segment_maps(self, suffix: str, levels: Sequence[dict[str, str]]) -> ByScale:
        """(participants, levels, columns, places), for the entities of each level.

        The ANOVAs test no summaries, so those are made only where segments stand in for windows.
        """

        def read(index: int) -> Array:
            names = self.design.segments[index].names
            return np.array([[self.store.maps(names, names(suffix, **at)) for at in levels]])

        scales = [s for s in self.segment_scales if self.design.uses_segments or not s.is_summary]
        return self._stacked(scales, read, [1] * len(self.design.segments))

    def sd_ratio(self, sources: Array) -> float | None:
        """The first stage's SD over the second's at some places, as a geometric mean."""
        if not self.design.has_anovas:
            return None
        first, second = self._sd[:, :, sources].mean(axis=-1).T
        return float(np.exp(np.nanmean(np.log(first / second))))

    def flips(self, names: Sequence[str]) -> tuple[Array, Array]:
        """The null's signs (draws, participants), and which draw each of the whole study's is.

        Draw 0 is the observed data, and has no signs.
        """
        everyone, options = self.design.everyone, self.inference
        columns = {p.name: p.flip_column for p in everyone if p.flip_column is not None}
        if (chosen := tuple(columns[name] for name in names)) not in self._flips:
            how = options.n_permutations, options.random_seed
            self._flips[chosen] = shared_flips(len(columns), list(chosen), *how)
        return self._flips[chosen]

    @cached_property
    def _sd(self) -> Array:
        """(participants, stages, the store's places)."""

        def read(maps: SegmentMaps) -> list[Array]:
            names = maps.names
            return [self.store.maps(names, names("sd", stage))[0] for stage in self.design.stages]

        return np.array(thread_map(read, self.design.segments, self.n_jobs))

    def _by_stage(self, suffix: str) -> ByScale:
        """(participants, stages, places)."""
        maps = self.segment_maps(suffix, [{"stage": stage} for stage in self.design.stages])
        return {scale: values[:, :, 0] for scale, values in maps.items()}

    def _rows_on_windows(self, score: Score) -> ByScale:
        members = self.design.members

        def read(index: int) -> Array:
            member = members[index]
            cells = [
                self.store.scores(member.participant, c, [score.name])[0] for c in member.cells
            ]
            return np.asarray(member.cell_weights.astype(np.float32) @ cells)

        return self._stacked(self.scales, read, [len(member.cell_weights) for member in members])

    def _stacked(
        self, scales: Sequence[Scale], read: Callable[[int], Array], n_rows: Sequence[int]
    ) -> ByScale:
        """Each participant's rows go straight into their places, so that no copy of all is made."""
        starts, first = np.cumsum([0, *n_rows]), read(0)
        empty = {scale: scale(first) for scale in scales}
        stacked = {s: np.empty((starts[-1], *v.shape[1:]), v.dtype) for s, v in empty.items()}

        def fill(index: int) -> None:
            stored = read(index) if index else first
            for scale, values in stacked.items():
                values[starts[index] : starts[index + 1]] = scale(stored)

        thread_map(fill, range(len(n_rows)), self.n_jobs)
        return stacked

    def _covered_by_members(self) -> Array:
        def covered(member: Member) -> Array:
            sets = {stage_maps(member.participant, cell.stage) for cell in member.cells}
            return np.asarray(np.all([self.store.coverage(names) for names in sets], axis=0))

        return np.array(list(map(covered, self.design.members)))


def scored(score: Score, curves: Array) -> Array:
    """(participants, places). By participant, so that no second copy of the curves is made."""
    weights = np.array(score.weight_per_degree, np.float32)
    return np.array([weights @ (first - second) for first, second in curves])
