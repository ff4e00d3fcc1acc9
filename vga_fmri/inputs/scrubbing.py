"""Which volumes the maker of a denoised run removed or interpolated."""

from pathlib import Path

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.inputs.region_tables import RegionTable, transposed_error
from vga_fmri.inputs.runs import Recording, Scrubbing


def fit_rows(data: Recording, table: Path, n_rows: int, gaps: Array) -> Scrubbing:
    """The scrubbing by which `data` fits a table with `n_rows` volumes, among them these `gaps`."""
    fitting = n_rows, n_rows - len(gaps)
    if data.n_volumes in fitting:
        return Scrubbing(gaps=tuple(gaps.tolist()), gaps_removed=data.n_volumes < n_rows)
    if isinstance(data, RegionTable) and len(data.regions) in fitting:
        raise transposed_error(data.path, f"its {len(data.regions)} columns fit {table.name}")
    raise InputError(
        f"{data.path}: its {data.n_volumes} volumes fit neither the {n_rows} of {table.name} nor "
        f"the {fitting[1]} that are kept there, so their times are unknown. Give the two files "
        "that one and the same denoising wrote."
    )
