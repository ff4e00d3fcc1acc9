"""The `check` level's account of a study."""

from collections import Counter
from contextlib import suppress

from filelock import Timeout

from vga_fmri.cli.console import print_table
from vga_fmri.group.design import too_few
from vga_fmri.inputs.plan import Plan, conditions_of, possible_tests
from vga_fmri.outputs.records import Outputs
from vga_fmri.settings import Settings
from vga_fmri.stages.segments import segments_table, used_volumes
from vga_fmri.storage import write_text


def print_check(plans: list[Plan]) -> None:
    conditions = conditions_of(plans)
    rows: list[list[object]] = [["participant", *conditions, "uncertain", "unscored"]]
    for plan in plans:
        used, unlabelled = used_volumes(plan.usable_segments), Counter[str | None]()
        for segment in plan.segments:
            unlabelled[segment.reason] += segment.n_volumes
        volumes = [
            *(used.get(stage, 0) for stage in conditions),
            unlabelled["uncertain"],
            unlabelled["unscored"],
        ]
        rows.append([plan.name, *(["?"] * len(volumes) if plan.problems else volumes)])
    print("Usable volumes per stage, before censoring, and volumes left out for their label:")
    print_table(rows)
    tests = [
        [name, n, f"skipped: {why}" if (why := too_few(n)) else "can be run"]
        for name, n in possible_tests(plans).items()
    ]
    print_table([["test", "participants", ""], *tests])


def write_segments(settings: Settings, plans: list[Plan]) -> None:
    """A table that describes finished maps, or is being written by a job, is left as it is."""
    for plan in plans:
        outputs = Outputs(settings.out_dir, plan.name)
        with suppress(Timeout), outputs.lock().acquire(blocking=False):
            if not plan.problems and not outputs.record_path.exists():
                path = settings.out_dir / plan.name / f"{plan.name}_segments.tsv"
                write_text(path, segments_table(plan.usable_segments))
