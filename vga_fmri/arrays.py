"""Array types, and work on arrays split over threads."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DEPENDENT = 1e-8  # of a column's length: what is left beyond the others is rounding error


def chunks(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` items that cover `length`."""
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def along_axes(volume: Array, matrices: Iterable[Array]) -> Array:
    """Apply one matrix (old positions, new ones) along each axis."""
    for matrix in matrices:  # each product moves its axis to the end
        volume = np.tensordot(volume, matrix, (0, 0))
    return volume


def without(values: Array, basis: Array) -> Array:
    """What is left of each column of `values` beyond the orthonormal columns of `basis`."""
    return np.asarray(values - basis @ (basis.T @ values)) if basis.size else values


def orthonormal(columns: Array, beyond: Array | None = None) -> Array:
    """A basis of what `columns` span, outside the basis `beyond`. A lone one keeps its sign."""
    lengths = np.linalg.norm(columns, axis=0)
    columns = columns[:, lengths > 0] / lengths[lengths > 0]  # a long run's drift is kept only once
    columns = columns if beyond is None else without(columns, beyond)
    vectors, strengths, right_vectors = np.linalg.svd(columns, full_matrices=False)
    signs = np.where(right_vectors[:, :1].sum(axis=1) < 0, -1, 1)
    return np.asarray((vectors * signs)[:, strengths > DEPENDENT])


def is_blank(rows: Array) -> Array:
    """Which rows hold nothing but zeros and NaN."""
    return np.asarray(~(np.abs(rows) > 0).any(axis=1))


def known_mean(values: Array) -> Array:
    """Over the first axis, of what is not NaN. `nanmean` would copy all the values, and warn."""
    mean: Array = values.mean(axis=0, dtype=np.float64)
    gaps = np.isnan(mean)
    lacking = values[:, gaps]
    with np.errstate(invalid="ignore"):
        mean[gaps] = np.nansum(lacking, axis=0, dtype=np.float64) / (~np.isnan(lacking)).sum(axis=0)
    return mean


def thread_map[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], n_jobs: int
) -> list[Result]:
    """`work` applied to each item, in joblib threads that share memory."""
    if n_jobs == 1:
        return [work(item) for item in items]
    from joblib import Parallel, delayed  # slow to import, and one thread has no use for it

    return list(Parallel(n_jobs, require="sharedmem")(delayed(work)(item) for item in items))


def read_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """A second thread fetches the next item while this one is worked on."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(lambda: next(items, None))
        while (item := coming.result()) is not None:
            coming = pool.submit(lambda: next(items, None))
            yield item
