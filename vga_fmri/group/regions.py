"""Each participant's measures by region, for other programs."""

import numpy as np

from vga_fmri.domains import Regions
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.reading import readers
from vga_fmri.measures import window_columns
from vga_fmri.outputs.staging import Writer
from vga_fmri.tables import tsv_text


def write_regions(writer: Writer, cohort: Cohort) -> None:
    """Nothing, unless there are regions and comparable windows."""
    reader = readers(cohort)[-1]
    cells = [
        (participant, cell) for participant in cohort.participants for cell in participant.cells
    ]
    if not isinstance(reader.domain, Regions) or not cells:
        return
    columns = [column.name for column in window_columns(cohort.graphs)]
    read = reader.cells_within(np.ones(reader.domain.shape, bool), columns)
    rows = (
        (cell.participant, cell.session, cell.stage, region, cell.n_volumes, cell.mean_fd, *values)
        for participant, cell in cells
        for region, values in zip(
            reader.domain.names, read(participant, cell).T.tolist(), strict=True
        )
    )
    header = "participant_id", "session", "stage", "region", "n_volumes", "mean_fd", *columns
    source = "the mean of its voxels' graphs" if cohort.atlas else "the graphs of its own series"
    description = f"Each region's measures on comparable windows, from {source}"
    writer.table(f"{cohort.analysis.folder}/regions", tsv_text(header, rows), description)
