"""`vga-fmri-demo`: simulate a sleep study, analyse it, and compare with what was planted."""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from vga_fmri.cli import app
from vga_fmri.cli.console import print_table, progress, run_command
from vga_fmri.cli.parser import path
from vga_fmri.errors import InputError
from vga_fmri.options import number
from vga_fmri.settings import GRAPHS, Analysis, Execution

_PARTICIPANTS = 10
_ANALYSIS = "patients"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(
        "vga-fmri-demo", description="Simulate a sleep study with known effects, and analyse it."
    )
    parser.add_argument(
        "out_dir", type=path, metavar="OUT_DIR", help="gets the folders bids and results"
    )
    parser.add_argument("--nprocs", type=number(int, 1), metavar="N")
    given = parser.parse_args(arguments)

    def command() -> int:
        bids, results = given.out_dir / "bids", given.out_dir / "results"
        _simulate(bids, given.nprocs)
        from vga_fmri.demo.study import ATLAS

        folders, options = [str(bids), str(results)], [f"--atlas={bids / ATLAS}"]
        if given.nprocs:
            options.append(f"--nprocs={given.nprocs}")
        return (
            app.main([*folders, "all", "--registration=builtin", "--resolution=4", *options])
            or app.main([*folders, "group", "--model=group", f"--name={_ANALYSIS}", *options])
            or _judge(results)
        )

    return run_command(command)


def _simulate(bids: Path, nprocs: int | None) -> None:
    from vga_fmri.arrays import thread_map
    from vga_fmri.demo import study
    from vga_fmri.execution.resources import processors
    from vga_fmri.tables import read_json

    description = bids / "dataset_description.json"
    ours = description.exists() and read_json(description).get("Name") == study.NAME
    if not ours and bids.exists() and any(bids.iterdir()):
        raise InputError(f"{bids}: this folder holds other data. Choose another OUT_DIR.")
    study.write_description(bids)
    study.write_tables(bids, _PARTICIPANTS)
    with progress("simulating", _PARTICIPANTS) as advance:

        def simulate(number: int) -> None:
            study.write_participant(bids, number)
            advance(1, f"sub-{number:02}")

        thread_map(simulate, range(1, _PARTICIPANTS + 1), processors(Execution(nprocs=nprocs)))


def _judge(results: Path) -> int:
    from vga_fmri.demo.recovery import group_difference_is_found, recover
    from vga_fmri.demo.study import BY_GROUP, REGIONS, STAGES

    print("\nPlanted:")
    for region in REGIONS:
        spikes = "upward" if region.sign > 0 else "downward"
        print(f"  {region.name} at {region.centre}: {spikes} spikes in {', '.join(region.stages)}")
    print(f"  {BY_GROUP.name} at {BY_GROUP.centre}: upward in patients, downward in controls")
    rows: list[list[object]] = [
        ["map", "region", "planted", "found", "off by", "towards", "stray voxels", ""]
    ]
    faults = 0
    for stages in [*((stage,) for stage in STAGES), *((STAGES[0], stage) for stage in STAGES[1:])]:
        for graph in GRAPHS:
            recoveries, stray = recover(results, stages, graph)
            for found in recoveries:
                faults += not found.as_planted
                offset = "" if found.offset_mm is None else f"{found.offset_mm:.1f} mm"
                rows.append([
                    f"{'vs'.join(stages)} {graph.upper()}",
                    found.region.name,
                    "yes" if found.planted else "no",
                    f"{found.covered:.0%}",
                    offset,
                    found.side or "",
                    stray,
                    "ok" if found.as_planted else "WRONG",
                ])  # fmt: skip
    print_table(rows)
    differs = group_difference_is_found(results / Analysis(name=_ANALYSIS).folder / "results.tsv")
    print(f"The difference between the groups was {'' if differs else 'NOT '}found as planted.")
    faults += not differs
    print(
        f"{faults} results differ from what was planted."
        if faults
        else "Both regions were recovered as planted."
    )
    return int(faults > 0)
