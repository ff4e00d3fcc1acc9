"""The scales at which a design is tested: the whole brain, networks, and regions or voxels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.domains import Domain, Networks, Regions
from vga_fmri.group.store import Layer

BRAIN = "brain"


@dataclass(frozen=True)
class Averages:
    """Means over groups of the store's places, each of those that a participant has."""

    sources: Array  # the groups, one after another
    starts: Array

    @classmethod
    def over(cls, groups: Sequence[Array]) -> Averages:
        return cls(np.concatenate(groups), np.cumsum([0, *map(len, groups[:-1])]))

    def __call__(self, stored: Array) -> Array:
        """From (..., the store's places) to (..., groups)."""
        values = stored.take(self.sources, axis=-1)
        totals = np.add.reduceat(values, self.starts, axis=-1, dtype=np.float64)
        counts = np.diff(self.starts, append=len(self.sources))
        if np.isnan(totals).any():
            totals = np.add.reduceat(np.nan_to_num(values), self.starts, -1, np.float64)
            counts = np.add.reduceat(~np.isnan(values), self.starts, -1, np.int64)
        with np.errstate(invalid="ignore"):
            return np.asarray(totals / counts)


@dataclass(frozen=True, eq=False)
class Scale:
    """The places of `mask`. Each is one of the store's or, in a summary, the mean of several."""

    domain: Domain
    mask: Array
    sources: Array  # among the store's places
    averages: Averages | None = None

    @classmethod
    def of_means(cls, domain: Domain, groups: Sequence[Array]) -> Scale:
        averages = Averages.over(groups)
        return cls(domain, np.ones(domain.shape, bool), averages.sources, averages)

    @property
    def is_summary(self) -> bool:
        return self.averages is not None

    @property
    def is_brain(self) -> bool:
        return self.domain == _WHOLE_BRAIN

    @property
    def name(self) -> str:
        return BRAIN if self.is_brain else self.domain.noun

    def __call__(self, stored: Array) -> Array:
        """From (..., the store's places) to (..., its own)."""
        return self.averages(stored) if self.averages else stored.take(self.sources, axis=-1)

    def mask_of(self, places: Array) -> Array:
        mask = np.zeros(self.mask.shape, bool)
        mask.put(np.flatnonzero(self.mask)[places], True)
        return mask

    def sources_of(self, places: Array) -> Array:
        """The store's places that make up these."""
        if not self.averages:
            return np.asarray(self.sources[places])
        groups = np.split(self.sources, self.averages.starts[1:])
        return np.concatenate([groups[place] for place in places])


_WHOLE_BRAIN = Regions("the whole", (BRAIN,))  # no atlas has a space in its name


def testable(layers: Sequence[Layer], covered: Array) -> Array:
    """Which of the store's places get a test, given who covers each: (participants, places)."""
    return np.concatenate([layer.domain.testable(covered[:, layer.part]) for layer in layers])


def scales_of(layers: Sequence[Layer], is_tested: Array) -> list[Scale]:
    """From the whole brain down. None of them is empty."""
    numbers, places, networks = np.arange(len(is_tested)), [], {}
    for layer in layers:
        mask, sources = layer.mask.copy(), numbers[layer.part][is_tested[layer.part]]
        mask[layer.mask] = is_tested[layer.part]
        places.append(Scale(layer.domain, mask, sources))
        for name, members in layer.domain.networks.items():
            if len(tested := sources[np.isin(np.flatnonzero(mask), members)]):
                networks[f"{name} (network)" if name == BRAIN else name] = tested
    if not len(places[0].sources):
        return []
    summaries = [Scale.of_means(_WHOLE_BRAIN, [places[0].sources])]
    if networks:
        domain = Networks("networks", tuple(networks))
        summaries.append(Scale.of_means(domain, list(networks.values())))
    return [*summaries, *(scale for scale in places if len(scale.sources))]
