"""Connected clusters among the voxels of a mask."""

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.jit import compiled


def face_neighbours(mask: Array) -> Array:
    """For each voxel of `mask` in C order, its six neighbours; itself where there is none."""
    index = np.full(mask.shape, -1, np.int32)
    own = np.arange(mask.sum(), dtype=np.int32)
    index[mask] = own
    padded = np.pad(index, 1, constant_values=-1)
    shifted = [np.roll(padded, step, axis)[padded >= 0] for axis in range(3) for step in (-1, 1)]
    return np.column_stack([np.where(side < 0, own, side) for side in shifted])


@compiled
def take_clusters(marks: Array, neighbours: Array, members: Array, sizes: Array) -> int:
    """Join neighbours with the same non-zero mark, clearing `marks`; returns how many clusters.

    `members` receives the voxels, one cluster after another, and `sizes` the clusters' sizes.
    """
    n_clusters = filled = 0
    for seed in range(len(marks)):
        mark = marks[seed]
        if mark == 0:
            continue
        first = visited = filled
        members[filled], marks[seed] = seed, 0
        filled += 1
        while visited < filled:
            for neighbour in neighbours[members[visited]]:
                if marks[neighbour] == mark:
                    members[filled], marks[neighbour] = neighbour, 0
                    filled += 1
            visited += 1
        sizes[n_clusters] = filled - first
        n_clusters += 1
    return n_clusters


def largest_clusters(marks: Array, neighbours: Array) -> Array:
    """The size of the largest cluster in each row of int8 `marks`, which are cleared."""
    members, sizes = np.empty((2, marks.shape[1]), np.int32)
    found = (sizes[: take_clusters(row, neighbours, members, sizes)] for row in marks)
    return np.array([clusters.max(initial=0) for clusters in found])


def label_clusters(marks: Array, neighbours: Array) -> tuple[Array, Array]:
    """Each voxel's cluster, numbered from 1 by falling size, and the sizes."""
    members, sizes = np.empty((2, len(marks)), np.int32)
    sizes = sizes[: take_clusters(marks.astype(np.int8), neighbours, members, sizes)]
    order = np.argsort(-sizes, kind="stable")
    labels = np.zeros(len(marks), np.int32)
    labels[members[: sizes.sum()]] = np.repeat(order.argsort() + 1, sizes)
    return labels, sizes[order].astype(np.int64)
