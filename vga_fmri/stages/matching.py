"""Contrasts, and the equal lengths of segment that make their two sides comparable."""

import heapq
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from vga_fmri.errors import InputError
from vga_fmri.settings import Method
from vga_fmri.stages.sampling import distinct_times
from vga_fmri.stages.segments import Segment, used_volumes
from vga_fmri.stages.vocabulary import WAKE, condition, in_order

Pair = tuple[str, str]


@dataclass(frozen=True)
class Sample:
    """The pieces behind one set of maps: a stage, its share in a contrast, or its windows."""

    stage: str
    pieces: tuple[Segment, ...]
    pair: Pair | None = None
    is_windowed: bool = False
    session: str | None = None  # only windows keep sessions apart

    @property
    def stages(self) -> tuple[str, ...]:
        """Those of the set of maps that it belongs to."""
        return self.pair or (self.stage,)

    @property
    def is_whole_stage(self) -> bool:
        return not self.pair and not self.is_windowed

    @property
    def n_volumes(self) -> int:
        return round(sum(piece.counted for piece in self.pieces))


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


def match_lengths(
    first: Iterable[Segment], second: Iterable[Segment], min_segment: int
) -> tuple[list[Segment], list[Segment]]:
    """Pair longest with longest, trim the longer, and reuse a remainder that is long enough."""

    def entry(segment: Segment) -> tuple[int, str, int, Segment]:
        return -segment.n_volumes, segment.bold, segment.first_volume, segment

    heaps = sorted(map(entry, first)), sorted(map(entry, second))
    pieces: tuple[list[Segment], list[Segment]] = [], []
    while all(heaps):
        longest = [heapq.heappop(heap)[-1] for heap in heaps]
        length = min(segment.n_volumes for segment in longest)
        for segment, heap, side in zip(longest, heaps, pieces, strict=True):
            side.append(replace(segment, n_volumes=length))
            rest = segment.n_volumes - length
            if rest >= min_segment:
                remainder = replace(
                    segment, first_volume=segment.first_volume + length, n_volumes=rest
                )
                heapq.heappush(heap, entry(remainder))
    return pieces


def draw_samples(
    segments: Sequence[Segment], method: Method, repetition_times: Mapping[str, float]
) -> list[Sample]:
    """A participant's samples: each stage in use, then both sides of each possible contrast."""
    used = {
        stage: tuple(s for s in segments if s.stage == stage and not s.reason)
        for stage in used_volumes(segments)
    }
    samples = [Sample(stage, pieces) for stage, pieces in used.items() if pieces]
    distinct = distinct_times(repetition_times.values())
    kinds = {run: bisect_right(distinct, time) for run, time in repetition_times.items()}
    for pair in contrast_pairs(method.mapping.contrast, used):
        sides: tuple[list[Segment], list[Segment]] = [], []
        for kind in sorted(set(kinds.values())):
            first, second = ([s for s in used.get(st, ()) if kinds[s.bold] == kind] for st in pair)
            for side, pieces in zip(
                sides, match_lengths(first, second, method.min_segment), strict=True
            ):
                side.extend(pieces)
        matched = [
            Sample(stage, tuple(side), pair) for stage, side in zip(pair, sides, strict=True)
        ]
        if matched[0].n_volumes >= method.mapping.min_volumes:
            samples += matched
    return samples
