"""Joining the columns that blocks of places give, in whatever order threads finish them."""

from collections import defaultdict
from collections.abc import Sequence
from threading import Lock

import numpy as np
from scipy import sparse

from vga_fmri.arrays import Array
from vga_fmri.measures.base import Measure

Columns = dict[Measure, Array]  # each is (places, columns)


class Gatherer:
    """Dense columns go straight to their place, so that a run's are in memory only once."""

    def __init__(self, n_places: int) -> None:
        self._n_places, self._lock = n_places, Lock()
        self._sets: dict[int, Columns] = defaultdict(dict)
        self._sparse: dict[tuple[int, Measure], dict[int, Array]] = defaultdict(dict)

    def add(self, part: slice, sets: Sequence[Columns]) -> None:
        with self._lock:
            for index, columns in enumerate(sets):
                whole = self._sets[index]
                for measure, block in columns.items():
                    if sparse.issparse(block):
                        whole[measure] = self._sparse[index, measure][part.start] = block
                        continue
                    if measure not in whole:
                        shape = self._n_places, block.shape[1]
                        whole[measure] = np.empty(shape, block.dtype, order="F")
                    whole[measure][part] = block

    def sets(self) -> list[Columns]:
        for (index, measure), blocks in self._sparse.items():
            self._sets[index][measure] = sparse.vstack([blocks[start] for start in sorted(blocks)])
        return list(self._sets.values())
