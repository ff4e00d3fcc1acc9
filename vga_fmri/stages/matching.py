"""Contrasts, and the equal lengths of segment that make their two sides comparable."""

import heapq
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from vga_fmri.errors import InputError
from vga_fmri.settings import Method
from vga_fmri.stages.sampling import distinct_times, shortest_segment, volumes_per_step
from vga_fmri.stages.segments import Piece, Segment, used_volumes
from vga_fmri.stages.vocabulary import WAKE, condition, in_order

Pair = tuple[str, str]
Shares = dict[tuple[str, int, int], float]  # by run, first volume and number of volumes


@dataclass(frozen=True)
class Sample:
    """The pieces behind one set of maps: a stage, or its share in a contrast.

    The pieces overlap, since they are cut at several widths of margin.
    """

    stage: str
    pieces: tuple[Piece, ...]
    lengths: tuple[int, ...]  # of the segments, or their matched parts, at the narrowest margins
    pair: Pair | None = None

    @property
    def stages(self) -> tuple[str, ...]:
        """Those of the set of maps that it belongs to."""
        return self.pair or (self.stage,)

    @property
    def n_volumes(self) -> int:
        return sum(self.lengths)

    @property
    def lengths_in_steps(self) -> tuple[int, ...]:
        averaged = max(piece.volumes_per_step for piece in self.pieces)
        return tuple(max(length // averaged, 2) for length in self.lengths)


def contrast_name(stages: Sequence[str]) -> str:
    return "vs".join(stages)


def contrast_pairs(requested: Iterable[str], conditions: Iterable[str]) -> list[Pair]:
    """The `A:B` pairs asked for; by default W against the rest, or every pair without W."""
    known = in_order(conditions)

    def resolve(name: str) -> str:
        return name if name in known else condition(name)

    pairs: dict[frozenset[str], Pair] = {}
    for first, second in (map(resolve, text.split(":")) for text in requested):
        if first == second:
            raise InputError(f"--contrast: both sides are {first}. Name two conditions.")
        pairs.setdefault(frozenset((first, second)), (first, second))
    default = [pair for pair in combinations(known, 2) if WAKE in pair or WAKE not in known]
    return list(pairs.values()) or default


class _Unmatched:
    """What is left of one side, the longest first, and of equals the earliest in its run.

    Stretches that tie in both share every turn, so that the runs' names and order decide nothing.
    """

    def __init__(self, segments: Iterable[Segment]) -> None:
        self.order: list[tuple[int, int]] = []
        self._runs: dict[tuple[int, int], dict[str, float]] = defaultdict(dict)
        for segment in segments:
            self._add(segment.n_volumes, segment.first_volume, {segment.bold: 1.0})

    @property
    def longest(self) -> int:
        return -self.order[0][0]

    def take(self, length: int, min_segment: int, taken: Shares) -> None:
        """Move the start of the longest stretch to `taken`, and keep a rest that is long enough."""
        rest, first = self.longest - length, self.order[0][1]
        runs = self._runs[heapq.heappop(self.order)]
        n_tied = round(sum(runs.values()))
        shares = {run: amount / n_tied for run, amount in runs.items()}
        for run, share in shares.items():
            runs[run] -= share
            taken[run, first, length] = taken.get((run, first, length), 0) + share
        if rest >= min_segment:
            self._add(rest, first + length, shares)

    def _add(self, n_volumes: int, first: int, shares: Mapping[str, float]) -> None:
        heapq.heappush(self.order, (-n_volumes, first))
        runs = self._runs[-n_volumes, first]
        runs |= {run: runs.get(run, 0) + share for run, share in shares.items()}


def match_lengths(
    first: Iterable[Segment], second: Iterable[Segment], min_segment: int
) -> tuple[list[int], tuple[Shares, Shares]]:
    """Pair longest with longest, trim the longer, and reuse a remainder that is long enough.

    Returns the pairs' lengths, and each side's pieces.
    """
    sides, lengths = (_Unmatched(first), _Unmatched(second)), []
    taken: tuple[Shares, Shares] = {}, {}
    while all(side.order for side in sides):
        lengths.append(min(side.longest for side in sides))
        for side, pieces in zip(sides, taken, strict=True):
            side.take(lengths[-1], min_segment, pieces)
    return lengths, taken


def draw_samples(
    segments: Sequence[Segment],
    method: Method,
    repetition_times: Mapping[str, float],
    wider: Iterable[tuple[Sequence[Segment], int]] = (),
) -> list[Sample]:
    """A participant's samples: each stage in use, then both sides of each possible contrast.

    `wider` holds the segments that wider margins leave, each set with its weight. They join a
    sample however little of them is left.
    """
    narrowest = _draw(segments, method, repetition_times)
    draws = [(narrowest, 1), *((_draw(cut, method, repetition_times), w) for cut, w in wider)]
    return [
        replace(sample, pieces=_merged((drawn[key], w) for drawn, w in draws if key in drawn))
        for key, sample in narrowest.items()
        if sample.n_volumes >= method.mapping.min_volumes
    ]


def _draw(
    segments: Sequence[Segment], method: Method, times: Mapping[str, float]
) -> dict[tuple[str, Pair | None], Sample]:
    """The samples at one width of margin, whatever their size."""
    steps = {run: volumes_per_step(method, time) for run, time in times.items()}
    distinct = distinct_times(times.values())
    kinds = {run: (bisect_right(distinct, time), steps[run]) for run, time in times.items()}
    shortest = {kinds[run]: shortest_segment(method, time) for run, time in times.items()}

    def sample(stage: str, shares: Shares, lengths: list[int], pair: Pair | None = None) -> Sample:
        pieces = (Piece(*where, steps[where[0]], share) for where, share in shares.items())
        return Sample(stage, tuple(pieces), tuple(lengths), pair)

    used = {
        stage: [s for s in segments if s.stage == stage and not s.reason]
        for stage in used_volumes(segments)
    }
    samples = []
    for stage, own in used.items():
        whole = {(s.bold, s.first_volume, s.n_volumes): 1.0 for s in own}
        samples.append(sample(stage, whole, [s.n_volumes for s in own]))
    for pair in contrast_pairs(method.mapping.contrast, used):
        lengths: list[int] = []
        sides: tuple[Shares, Shares] = {}, {}
        for kind, min_segment in shortest.items():
            first, second = ([s for s in used.get(st, ()) if kinds[s.bold] == kind] for st in pair)
            matched, taken = match_lengths(first, second, min_segment)
            lengths += matched
            sides = sides[0] | taken[0], sides[1] | taken[1]
        samples += [sample(*side, lengths, pair) for side in zip(pair, sides, strict=True)]
    return {(sample.stage, sample.pair): sample for sample in samples}


def _merged(weighted: Iterable[tuple[Sample, int]]) -> tuple[Piece, ...]:
    """All their pieces, with one that several hold given their weights together."""
    weights: dict[Piece, float] = defaultdict(float)
    for sample, weight in weighted:
        for piece in sample.pieces:
            weights[replace(piece, weight=0)] += weight * piece.weight
    return tuple(replace(p, weight=round(weight, 9)) for p, weight in weights.items() if weight)
