"""Who is compared, with which weights, and how the null is drawn."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.outputs.names import MapNames
from vga_fmri.settings import MIN_PARTICIPANTS, Inference
from vga_fmri.stages.matching import contrast_name
from vga_fmri.stages.windows import Cell

ALL_STAGES = "all"
WINDOWS, SHORT_WINDOWS, SEGMENTS = "windows", "short windows", "segments"


@dataclass(frozen=True)
class Participant:
    """Someone whose maps the group level may use."""

    names: MapNames
    seat: int  # among all who are in any design
    record_path: Path  # its date tells a cached test that the maps were redone
    cells: tuple[Cell, ...]

    @property
    def name(self) -> str:
        return self.names.participant

    @property
    def record_name(self) -> str:
        return f"{self.name}/{self.record_path.name}"


@dataclass(frozen=True)
class Member:
    """A participant in a test. `mixtures` (rows, cells) turns their cells into a model's rows."""

    participant: Participant
    names: MapNames  # of the maps that the paper's tests read
    cells: tuple[Cell, ...] = ()
    mixtures: Array = field(default_factory=lambda: np.empty((0, 0)))
    n_volumes: int = 0  # behind those maps
    details: dict[str, dict[str, Any]] = field(default_factory=dict)  # what measures noted of them


@dataclass(frozen=True)
class Term:
    """A term of --model. Its columns have a row for each of the members' rows."""

    name: str
    label: str  # for file names
    comparison: str | None  # what its effect is, in words; None if it has several
    is_within: bool  # participants, and not between them
    tested: Array
    nuisance: Array
    levels: tuple[str | float, ...]  # its value in each of the members' cells


@dataclass(frozen=True)
class Design:
    """The paper's tests of a stage or a contrast or, with a `term`, a model's test of that."""

    stages: tuple[str, ...]
    members: tuple[Member, ...]
    absent: dict[str, str]  # why each other participant is not in it
    n_seats: int
    term: Term | None = None
    fault: str | None = None  # of the model, among these members
    on_windows: "Design | None" = None  # the same stage or contrast, in those who have windows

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
        return self.fault or too_few(len(self.members))

    @property
    def cells(self) -> list[Cell]:
        return [cell for member in self.members for cell in member.cells]

    @property
    def scored(self) -> "Design":
        """The design of every test but the ANOVAs."""
        return self.on_windows if self.on_windows and self.may_use(self.on_windows) else self

    @property
    def measured_on(self) -> str:
        """What the asymmetry of those tests comes from."""
        cells = self.scored.cells
        return SEGMENTS if not cells else SHORT_WINDOWS if cells[0].is_short else WINDOWS

    def may_use(self, smaller: "Design") -> bool:
        return not smaller.why_skipped and keeps_enough(len(smaller.members), len(self.members))

    @property
    def scales(self) -> Array:
        """Of a stage or contrast: what each member's value is multiplied by, for equal variance."""
        if not self.cells:
            return np.sqrt([member.n_volumes for member in self.members])
        return np.array([member.mixtures.clip(0).sum() for member in self.members])

    @property
    def size(self) -> int:
        """The rows that a test holds in memory."""
        return len(self.owners if self.term else self.members)

    @property
    def owners(self) -> Array:
        """The member that each row belongs to."""
        return np.repeat(np.arange(len(self.members)), [len(m.mixtures) for m in self.members])

    def effect(self, per_stage: Array) -> Array:
        """(members, places), from (members, stages, places)."""
        return np.asarray((stage_weights(self.stages)[:, None] * per_stage).sum(axis=1))

    def flips(self, inference: Inference) -> tuple[Array, Array]:
        """The null's signs (draws, members), and which draw each of the whole study's is.

        Draw 0 is the observed data, and has no signs. A participant has the same sign in every
        design, so that the nulls of all maps can be read together.
        """
        from vga_fmri.stats.flips import shared_flips  # the commands' own process needs no numba

        seats = [member.participant.seat for member in self.members]
        return shared_flips(self.n_seats, seats, inference.n_permutations, inference.random_seed)


def stage_weights(stages: tuple[str, ...]) -> Array:
    return np.array([1, -1][: len(stages)], np.float32)


def keeps_enough(n_kept: int, n_possible: int) -> bool:
    """Longer windows see more of an effect, which pays for the loss of up to a third."""
    return 3 * n_kept >= 2 * n_possible


def too_few(n: int) -> str | None:
    if n >= MIN_PARTICIPANTS:
        return None
    return (
        f"{n} with enough data; below {MIN_PARTICIPANTS} participants no sign-flip p can reach 0.05"
    )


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
