"""Connected clusters among the voxels of a mask."""

import threading
from collections.abc import Callable

import numpy as np

from vga_fmri.arrays import Array, thread_map
from vga_fmri.jit import compiled

_SCAN = 64


def face_neighbours(mask: Array) -> Array:
    """For each voxel of `mask` in C order, its six neighbours; itself where there is none."""
    index = np.full(mask.shape, -1, np.int32)
    numbers = np.arange(mask.sum(), dtype=np.int32)
    index[mask] = numbers
    padded = np.pad(index, 1, constant_values=-1)
    shifted = [np.roll(padded, step, axis)[padded >= 0] for axis in range(3) for step in (-1, 1)]
    return np.column_stack([np.where(side < 0, numbers, side) for side in shifted])


@compiled
def take_clusters(marks: Array, neighbours: Array, members: Array, clusters: Array) -> int:
    """Join neighbours whose marks have one sign, clearing `marks`; returns how many clusters.

    `members` receives the voxels, one cluster after another, and `clusters` each one's size and
    mass, which is the sum of its marks without their sign.
    """
    n_clusters = filled = 0
    for start in range(0, len(marks), _SCAN):
        stretch, any_mark = marks[start : start + _SCAN], np.int8(0)
        for offset in range(len(stretch)):  # few voxels are marked, and this loop is vectorised
            any_mark |= stretch[offset]
        for seed in range(start, start + len(stretch) * (any_mark != 0)):
            mark = np.intp(marks[seed])
            if mark == 0:
                continue
            first, visited, mass = filled, filled, mark
            members[filled], marks[seed] = seed, 0
            filled += 1
            while visited < filled:
                for side in range(neighbours.shape[1]):
                    neighbour = neighbours[members[visited], side]
                    if marks[neighbour] * mark > 0:
                        mass += marks[neighbour]
                        members[filled], marks[neighbour] = neighbour, 0
                        filled += 1
                visited += 1
            clusters[0, n_clusters], clusters[1, n_clusters] = filled - first, abs(mass)
            n_clusters += 1
    return n_clusters


def heaviest_clusters(
    mark: Callable[[slice, Array], None], blocks: list[slice], neighbours: Array, n_jobs: int
) -> Array:
    """The mass of each draw's heaviest cluster. `mark` fills in a block's int8 (draws, voxels)."""
    n_voxels, of_thread = len(neighbours), threading.local()

    def block_maxima(block: slice) -> list[int]:
        # Taking the clusters clears the marks, and new memory would cost as much as the marking.
        if not hasattr(of_thread, "marks"):
            of_thread.marks = np.zeros((blocks[0].stop, n_voxels), np.int8)
        marks = of_thread.marks[: block.stop - block.start]
        mark(block, marks)
        members, clusters = np.empty(n_voxels, np.int32), np.empty((2, n_voxels), np.int64)
        found = (clusters[1, : take_clusters(row, neighbours, members, clusters)] for row in marks)
        return [int(masses.max(initial=0)) for masses in found]

    return np.concatenate(thread_map(block_maxima, blocks, n_jobs))


def label_clusters(marks: Array, neighbours: Array) -> tuple[Array, Array, Array]:
    """Each voxel's cluster, numbered from 1 by falling mass, and their sizes and masses."""
    members, clusters = np.empty(len(marks), np.int32), np.empty((2, len(marks)), np.int64)
    n_clusters = take_clusters(marks.astype(np.int8), neighbours, members, clusters)
    sizes, masses = clusters[:, :n_clusters]
    order = np.argsort(-masses, kind="stable")
    labels = np.zeros(len(marks), np.int32)
    labels[members[: sizes.sum()]] = np.repeat(order.argsort() + 1, sizes)
    return labels, sizes[order], masses[order]
