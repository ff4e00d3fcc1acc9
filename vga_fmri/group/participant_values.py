"""Each participant's own values: by region, over the whole brain, and how reliable they are."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from vga_fmri.arrays import Array, known_mean, thread_map
from vga_fmri.group.design import Participant, keeps_enough
from vga_fmri.group.order import Order
from vga_fmri.group.scales import Scale, scales_of, testable
from vga_fmri.group.store import Store, stage_maps
from vga_fmri.measures.degrees import halves
from vga_fmri.settings import MIN_PARTICIPANTS
from vga_fmri.stages.windows import Cell

SPLIT_HALF, TEST_RETEST = "split-half", "test-retest"
_MOST_PLACES = 10_000


class Mean(NamedTuple):
    """A cell's asymmetry over the whole brain or a network."""

    cell: Cell
    region: str
    asymmetry: float


class Reliability(NamedTuple):
    """Of the differences between participants. With several places, it is their median."""

    stage: str
    kind: str
    scale: str
    n: int
    reliability: float
    ci_low: float | None = None  # for one place only
    ci_high: float | None = None


@dataclass(frozen=True)
class ParticipantValues:
    means: list[Mean]
    reliabilities: list[Reliability]


def takes_short_windows(participants: Sequence[Participant]) -> bool:
    """Values are compared on one length of window: the short one, if the other loses too many."""
    cells = [cell for participant in participants for cell in participant.cells]
    n_short = sum(cell.is_short for cell in cells)
    return not keeps_enough(len(cells) - n_short, n_short)


def participant_values(
    store: Store, participants: Sequence[Participant], score: str, order: Order, n_jobs: int = 1
) -> ParticipantValues:
    """Each stage is taken at the places that a test of it would take."""
    is_short, by_stage = takes_short_windows(participants), defaultdict(list)
    for participant in participants:
        for cell in (cell for cell in participant.cells if cell.is_short == is_short):
            by_stage[cell.stage].append((participant, cell))
    values, scores = ParticipantValues([], []), (score, *halves(score))
    for stage in order.sorted(by_stage):
        items = by_stage[stage]
        having = (p for p in participants if p.volumes.get(stage))
        covered = np.array([store.coverage(stage_maps(p, stage)) for p in having])
        scales = scales_of(store.layers, testable(store.layers, covered))
        cells = [cell for _, cell in items]
        read = thread_map(partial(_sampled, store, scales, scores), items, n_jobs)
        for scale, by_cell in zip(scales, map(np.array, zip(*read, strict=True)), strict=True):
            values.means.extend(_means(scale, cells, by_cell[:, 0]))
            values.reliabilities.extend(_reliabilities(stage, scale, cells, by_cell))
    return values


def _sampled(
    store: Store, scales: list[Scale], scores: Sequence[str], item: tuple[Participant, Cell]
) -> list[Array]:
    """A cell's scores at each scale. A median needs only some evenly spaced places."""
    stored = store.scores(*item, scores)
    at_scales = (scale(stored) for scale in scales)
    return [values[:, :: 1 + values.shape[1] // _MOST_PLACES].copy() for values in at_scales]


def _means(scale: Scale, cells: list[Cell], asymmetries: Array) -> Iterator[Mean]:
    for cell, own in zip(cells, asymmetries, strict=True) if scale.is_summary else ():
        for index, value in enumerate(own.tolist()):
            yield Mean(cell, scale.domain.locate(index, 1)["region"], value)


def _reliabilities(
    stage: str, scale: Scale, cells: list[Cell], by_cell: Array
) -> Iterator[Reliability]:
    """`by_cell` is (cells, the whole and its two halves, places)."""
    indices: dict[str, dict[str | None, int]] = defaultdict(dict)
    for index, cell in enumerate(cells):
        indices[cell.participant][cell.session] = index
    weights = np.array([cell.n_volumes for cell in cells], np.float32)
    has_halves = [np.isfinite(own[1:]).any() for own in by_cell]
    halved = ([i for i in own.values() if has_halves[i]] for own in indices.values())
    pooled = [np.average(by_cell[own, 1:], 0, weights[own]) for own in halved if own]
    if np.isfinite(r := _median_correlation(pooled)):
        found = _with_interval(r, len(pooled), scale)
        stepped_up = 2 * found / (1 + abs(found))  # to the whole length, by Spearman and Brown
        yield Reliability(stage, SPLIT_HALF, scale.name, len(pooled), *stepped_up.tolist())
    retested, correlations = set(), []
    for both in combinations(dict.fromkeys(cell.session for cell in cells), 2):
        names = [name for name, own in indices.items() if set(both) <= own.keys()]
        pairs = [by_cell[[indices[name][session] for session in both], 0] for name in names]
        if np.isfinite(r := _median_correlation(pairs)):
            retested.update(names)
            correlations.append(r)
    if correlations:
        found = _with_interval(float(np.mean(correlations)), len(retested), scale)
        yield Reliability(stage, TEST_RETEST, scale.name, len(retested), *found.tolist())


def _with_interval(r: float, n: int, scale: Scale) -> Array:
    """By Fisher's z. A median over several places gets none."""
    steps = np.array([0, -1.96, 1.96] if scale.mask.sum() == 1 else [0])
    return np.asarray(np.tanh(np.arctanh(np.clip(r, -0.9999, 0.9999)) + steps / np.sqrt(n - 3)))


def _median_correlation(pairs: Sequence[Array]) -> float:
    """Over the places, of each participant's two values (2, places)."""
    if len(pairs) < MIN_PARTICIPANTS:
        return np.nan
    values = np.array(pairs)
    values = np.where(np.isfinite(values).all(axis=1, keepdims=True), values, np.nan)
    n_known = np.isfinite(values[:, 0]).sum(axis=0)
    first, second = np.nan_to_num(values - known_mean(values).astype(values.dtype)).swapaxes(0, 1)
    norms = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    usable = (n_known >= MIN_PARTICIPANTS) & (norms > 0)
    products = np.einsum("pv,pv->v", first, second)
    return float(np.median(products[usable] / norms[usable])) if usable.any() else np.nan
