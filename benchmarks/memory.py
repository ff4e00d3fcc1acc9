"""A participant's peak memory beside its estimate, for long runs and for many conditions.

python -m benchmarks.memory
"""

import tempfile
from pathlib import Path

import numpy as np

from vga_fmri import costs
from vga_fmri.cli.arguments import parse_settings
from vga_fmri.grids import Grid
from vga_fmri.images import write_image
from vga_fmri.inputs.confounds import MOTION
from vga_fmri.inputs.study import Study

# Voxels along an edge, volumes, and conditions.
CASES = (40, 2400, 2), (40, 2400, 20), (8, 30_000, 2), (8, 30_000, 20)
REPETITION_TIME = 2


def write_study(folder: Path, edge: int, n_volumes: int, n_conditions: int) -> list[str]:
    random, stem = np.random.default_rng(0), folder / "in/sub-01/func/sub-01_task-a"
    stem.parent.mkdir(parents=True)
    grid = Grid.of((edge,) * 3, np.diag([3.0, 3, 3, 1]))
    values = random.integers(950, 1050, (*grid.shape, n_volumes), np.int16)
    write_image(Path(f"{stem}_space-X_desc-preproc_bold.nii"), values, grid)
    write_image(Path(f"{stem}_space-X_desc-brain_mask.nii"), np.ones(grid.shape, np.uint8), grid)
    (folder / "in/bold.json").write_text(f'{{"RepetitionTime": {REPETITION_TIME}}}')
    header, noise = "\t".join([*MOTION, "white_matter", "csf"]), random.random((n_volumes, 8))
    table = f"{stem}_desc-confounds_timeseries.tsv"
    np.savetxt(table, noise / 1e4, delimiter="\t", header=header, comments="")
    length = REPETITION_TIME * n_volumes // n_conditions
    names = ["W", *(f"dose{number}" for number in range(1, n_conditions))]
    rows = (f"{index * length}\t{length}\t{name}\n" for index, name in enumerate(names))
    Path(f"{stem}_events.tsv").write_text("onset\tduration\tstage\n" + "".join(rows))
    return [str(folder / "in"), str(folder / "out"), "participant", "--nprocs=1"]


def main() -> None:
    from benchmarks.speed.tools import APP, watch  # needs the extra `bench`, which tests lack

    print("| voxels | volumes | conditions | peak, MB | estimate, MB |\n|---|---|---|---|---|")
    for edge, n_volumes, n_conditions in CASES:
        with tempfile.TemporaryDirectory() as folder:
            arguments = write_study(Path(folder), edge, n_volumes, n_conditions)
            estimate = costs.participant_mb(Study(parse_settings(arguments)).plan("01"))
            peak = watch([*APP, *arguments])[1] * 1e9 / 2**20
        print(f"| {edge**3} | {n_volumes} | {n_conditions} | {peak:.0f} | {estimate:.0f} |")


if __name__ == "__main__":
    main()
