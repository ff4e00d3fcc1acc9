"""Who is compared, with which weights, and how the null is drawn."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.outputs.names import MapNames
from vga_fmri.settings import MIN_PARTICIPANTS, Inference
from vga_fmri.stages.matching import contrast_name


@dataclass(frozen=True)
class Member:
    """A participant in a test."""

    names: MapNames
    seat: int  # among all who are in any design
    details: dict[str, dict[str, Any]]  # what the measures noted of their maps
    record_path: Path  # its date tells a cached test that the maps were redone


@dataclass(frozen=True)
class Design:
    """Each member's effect is a weighted sum over `stages`; the null is that its sign is chance."""

    stages: tuple[str, ...]
    members: tuple[Member, ...]
    absent: dict[str, str]  # why each other participant is not in it
    n_seats: int

    @property
    def name(self) -> str:
        return contrast_name(self.stages)

    @property
    def is_contrast(self) -> bool:
        return len(self.stages) == 2

    @property
    def why_skipped(self) -> str | None:
        return too_few(len(self.members))

    def effect(self, per_stage: Array) -> Array:
        """(members, places), from (members, stages, places)."""
        weights = np.array([1, -1] if self.is_contrast else [1], np.float32)
        return np.asarray((weights[:, None] * per_stage).sum(axis=1))

    def flips(self, inference: Inference) -> tuple[Array, Array]:
        """The null's signs (draws, members), and which draw each of the whole study's is.

        Draw 0 is the observed data, and has no signs. A participant has the same sign in every
        design, so that the nulls of all maps can be read together.
        """
        from vga_fmri.stats.flips import shared_flips  # the commands' own process needs no numba

        seats = [member.seat for member in self.members]
        return shared_flips(self.n_seats, seats, inference.n_permutations, inference.random_seed)


def too_few(n: int) -> str | None:
    if n >= MIN_PARTICIPANTS:
        return None
    return (
        f"{n} with enough data; below {MIN_PARTICIPANTS} participants no sign-flip p can reach 0.05"
    )
