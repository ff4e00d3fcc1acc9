"""Who is compared, with which weights, and how the null is drawn."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.outputs.names import MapNames
from vga_fmri.settings import MIN_PARTICIPANTS
from vga_fmri.stages.matching import contrast_name
from vga_fmri.stages.windows import Cell

if TYPE_CHECKING:
    from vga_fmri.stats.linear import Model

ALL_STAGES = "all"
WINDOWS, SHORT_WINDOWS, SEGMENTS = "windows", "short windows", "segments"


@dataclass(frozen=True)
class SegmentMaps:
    """One participant's maps of a stage's segments, or of a contrast's matched pieces."""

    names: MapNames
    details: dict[str, dict[str, Any]]  # what the measures noted of them


@dataclass(frozen=True)
class Participant:
    """Someone in the study. One who is `barred` from the tests has no cells and no maps."""

    names: MapNames
    flip_column: int | None  # the same in every design, so that their nulls can be read together
    volumes: dict[str, int]  # usable, in each stage that was scored; 0 below the minimum
    min_volumes: int
    cells: tuple[Cell, ...] = ()
    segment_maps: tuple[SegmentMaps, ...] = ()
    unlike_pairs: tuple[Sequence[str], ...] = ()  # contrasts that repetition times prevent
    barred: str | None = None
    record_path: Path | None = None  # its date tells a finished analysis that the maps were redone

    @property
    def name(self) -> str:
        return self.names.participant

    def why_lacking(self, stage: str) -> str | None:
        """Why they can be in no test of this stage."""
        if self.barred or self.volumes.get(stage):
            return self.barred
        if stage in self.volumes:
            return f"fewer than {self.min_volumes} usable volumes in {stage}"
        return f"no {stage}"


@dataclass(frozen=True)
class Member:
    """A participant in a test. `cell_weights` (rows, cells) make a model's rows of their cells."""

    participant: Participant
    cells: tuple[Cell, ...]
    cell_weights: Array


@dataclass(frozen=True)
class Term:
    """A term of --model. Its columns have a row for each of the members' rows."""

    name: str
    label: str  # for file names
    formula: str  # its name without the levels of any --compare
    comparison: str | None = None  # what its effect is, in words; None if it has several
    tested: Array = field(default_factory=lambda: np.empty((0, 0)))
    nuisance: Array = field(default_factory=lambda: np.empty((0, 0)))
    levels: tuple[str | float, ...] = ()  # its value in each of the members' cells
    level_order: tuple[str | float, ...] = ()
    p_factor: float = 1.0  # keeps its error rate where a small group varies more


@dataclass(frozen=True)
class Design:
    """A stage, a contrast of two or, with a `term`, a model.

    The ANOVAs take `segments`. All other tests take the windows of `members` or, if the design
    `uses_segments`, those too. `left_out` says why each other participant is not in them.
    """

    stages: tuple[str, ...]
    members: tuple[Member, ...]
    everyone: tuple[Participant, ...]
    left_out: dict[str, str]
    segments: tuple[SegmentMaps, ...] = ()
    left_out_of_anovas: dict[str, str] = field(default_factory=dict)
    uses_segments: bool = False
    term: Term | None = None
    fault: str | None = None  # of the model, among these members

    @property
    def name(self) -> str:
        return ALL_STAGES if self.term and len(self.stages) > 1 else contrast_name(self.stages)

    @property
    def title(self) -> str:
        if not self.term:
            return self.name
        return self.term.name if len(self.stages) > 1 else f"{self.term.name} in {self.name}"

    @property
    def is_contrast(self) -> bool:
        return len(self.stages) == 2 and not self.term

    @property
    def why_skipped(self) -> str | None:
        return self.fault or too_few(len(self.measured))

    @property
    def has_anovas(self) -> bool:
        return not too_few(len(self.segments))

    @property
    def in_anovas(self) -> list[str]:
        return [maps.names.participant for maps in self.segments]

    @property
    def measured(self) -> list[str]:
        """Who is in the other tests."""
        return self.in_anovas if self.uses_segments else [m.participant.name for m in self.members]

    @property
    def entered(self) -> list[str]:
        """Who is in any."""
        return sorted({*self.in_anovas, *self.measured})

    @property
    def cells(self) -> list[Cell]:
        return [cell for member in self.members for cell in member.cells]

    @property
    def measured_on(self) -> str:
        if self.uses_segments:
            return SEGMENTS
        return SHORT_WINDOWS if any(cell.is_short for cell in self.cells) else WINDOWS

    @property
    def size(self) -> int:
        """The rows that a test holds in memory."""
        return max(len(self.segments), sum(len(m.cell_weights) for m in self.members))

    @cached_property
    def model(self) -> Model:
        """Of all tests but the ANOVAs. On segments, participants count alike."""
        from vga_fmri.stats.linear import Model  # the commands' own process needs no numba

        if self.uses_segments:
            return Model.of_mean(np.ones(len(self.segments)))
        weights = [member.cell_weights for member in self.members]
        if not self.term:
            return Model.of_mean(np.array([own.clip(0).sum() for own in weights]))
        owners = np.repeat(np.arange(len(weights)), list(map(len, weights)))
        return Model(self.term.tested, self.term.nuisance, owners)

    def held(self, p: Array) -> Array:
        """Corrected p-values, made large enough to hold their error rate in this design."""
        if not self.term or self.term.p_factor == 1:
            return p
        return np.minimum(p * self.term.p_factor, 1).round(12)

    def rows(self, by_cell: Array) -> Array:
        """The model's rows (rows, ...), from values (cells, ...)."""
        parts = np.split(by_cell, np.cumsum([len(member.cells) for member in self.members])[:-1])
        pairs = zip(self.members, parts, strict=True)
        return np.concatenate([np.tensordot(m.cell_weights, part, 1) for m, part in pairs])


def keeps_enough(n_kept: int, n_possible: int) -> bool:
    """Longer windows see more of an effect, which pays for the loss of up to a third."""
    return 3 * n_kept >= 2 * n_possible


def too_few(n: int) -> str | None:
    if n >= MIN_PARTICIPANTS:
        return None
    return (
        f"{n} with enough data; below {MIN_PARTICIPANTS} participants no sign-flip p can reach 0.05"
    )


def too_few_in_windows(stage: str) -> str:
    return f"too few volumes of {stage} in stretches that hold a window"


def pooling_note(participants: Iterable[Participant]) -> tuple[str, ...]:
    sessions = [{cell.session for cell in participant.cells} for participant in participants]
    n_pooled = sum(len(labels) > 1 for labels in sessions)
    note = f"sessions are pooled in {n_pooled} participants; --model session compares them."
    return (note,) if n_pooled else ()


def by_estimator(designs: Iterable[Design]) -> dict[str, list[Design]]:
    """Those that can be tested, by what they are `measured_on`."""
    found = defaultdict(list)
    for design in (design for design in designs if not design.why_skipped):
        found[design.measured_on].append(design)
    return dict(found)


def estimator_notes(designs: Iterable[Design]) -> list[str]:
    """Which tests could not take the usual windows. Their sizes do not compare with others'."""
    reasons = {
        SHORT_WINDOWS: "too few participants have stretches that hold the usual windows",
        SEGMENTS: "too few participants have windows",
    }
    titles = {kind: [d.title for d in some] for kind, some in by_estimator(designs).items()}
    return [
        f"for {', '.join(titles[kind])}, everyone's asymmetry is measured on {kind}, since {why}."
        for kind, why in reasons.items()
        if kind in titles
    ]
