"""The `check` level's account of a study."""

from collections import Counter
from contextlib import suppress

from filelock import Timeout

from vga_fmri.analysis.cohort import too_few
from vga_fmri.analysis.plan import Plan
from vga_fmri.bids.outputs import Outputs
from vga_fmri.cli.console import print_table
from vga_fmri.settings import Settings
from vga_fmri.stages.matching import contrast_name, contrast_pairs, draw_samples
from vga_fmri.stages.segments import segments_table, used_volumes
from vga_fmri.stages.vocabulary import in_order
from vga_fmri.storage import write_text


def possible_tests(plans: list[Plan]) -> dict[str, int]:
    """How many participants each test has, before censoring."""
    conditions = in_order(s.stage for plan in plans for s in plan.segments if s.stage)
    pairs = contrast_pairs(plans[0].mapping.contrast, conditions)
    counts = Counter(
        contrast_name(stages)
        for plan in plans
        if not plan.problems
        for stages in {
            s.pair or (s.stage,) for s in draw_samples(plan.usable_segments, plan.mapping)
        }
    )
    return {name: counts[name] for name in [*conditions, *map(contrast_name, pairs)]}


def print_check(plans: list[Plan]) -> None:
    conditions = in_order(s.stage for plan in plans for s in plan.segments if s.stage)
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
