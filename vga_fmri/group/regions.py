"""Each participant's measures by region, for other programs."""

import numpy as np

from vga_fmri.domains import Regions
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.design import SHORT_WINDOWS, WINDOWS, keeps_enough
from vga_fmri.group.reading import readers
from vga_fmri.measures import window_columns
from vga_fmri.outputs.staging import Writer
from vga_fmri.tables import tsv_text


def write_regions(writer: Writer, cohort: Cohort) -> None:
    """Nothing, unless there are regions and windows."""
    reader = readers(cohort)[-1]
    cells = [(person, cell) for person in cohort.participants for cell in person.cells]
    if not isinstance(reader.domain, Regions) or not cells:
        return
    # One length for the whole table, so that any two of its rows can be compared.
    n_short = sum(cell.is_short for _, cell in cells)
    is_short, regions = not keeps_enough(len(cells) - n_short, n_short), reader.domain.names
    columns = [column.name for column in window_columns(cohort.graphs) if not column.is_control]
    read = reader.cells_within(np.ones(reader.domain.shape, bool), columns)
    rows: dict[tuple[object, ...], tuple[object, ...]] = {}
    for participant, cell in cells:
        is_taken, where = cell.is_short == is_short, (cell.participant, cell.session, cell.stage)
        lacking = [[None] * len(columns)] * len(regions)
        values = read(participant, cell).T.tolist() if is_taken else lacking
        for region, scores in zip(regions, values, strict=True):
            if is_taken or (*where, region) not in rows:
                rows[*where, region] = cell.n_volumes * is_taken, cell.mean_fd, *scores
    header = "participant_id", "session", "stage", "region", "n_volumes", "mean_fd", *columns
    table = tsv_text(header, (where + values for where, values in rows.items()))
    source = "the mean of its voxels' graphs" if cohort.atlas else "the graphs of its own series"
    description = (
        f"Each region's measures on {SHORT_WINDOWS if is_short else WINDOWS}, from {source}"
    )
    writer.table(f"{cohort.analysis.folder}/regions", table, description)
