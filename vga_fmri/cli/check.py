"""The `check` level's account of a study."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import Timeout

from vga_fmri.cli.console import print_table, warn
from vga_fmri.domains import shared_domain
from vga_fmri.group.design import Design, Participant, too_few
from vga_fmri.group.order import Order
from vga_fmri.inputs.atlases import open_atlas
from vga_fmri.inputs.plan import Plan, conditions_of, possible_tests
from vga_fmri.outputs.names import MapNames, segments_name
from vga_fmri.outputs.records import Outputs
from vga_fmri.settings import Settings
from vga_fmri.stages.segments import segments_table, used_volumes
from vga_fmri.stages.timeline import IGNORED
from vga_fmri.stages.vocabulary import UNCERTAIN, UNSCORED
from vga_fmri.storage import write_text

_MOST_EVENTS = 20


def check_question(settings: Settings, plans: list[Plan]) -> tuple[Design, ...]:
    """Raise for an atlas or a model that the group level would refuse. Returns any model's."""
    analysis, usable = settings.analysis, [plan for plan in plans if plan.runs]
    if settings.level == "participant" or not usable or any(plan.problems for plan in plans):
        return ()
    if analysis.atlas:
        open_atlas(analysis.atlas, shared_domain({plan.name: plan.domain for plan in usable}))
    if not analysis.model:
        sessions = (run.session for plan in plans for run in plan.runs if run.session)
        Order(analysis.order).require_known([*conditions_of(plans), *sessions])
        return ()
    from vga_fmri.group.models import model_designs  # slow to import

    random, participants = np.random.default_rng(0), []  # motion is not known yet: any will do
    for column, plan in enumerate(usable):
        cells = map(plan.cell, plan.window_sets(plan.usable_segments, {}))
        moving = tuple(replace(cell, mean_fd=random.random()) for cell in cells)
        names, volumes = MapNames(plan.name, plan.domain), used_volumes(plan.usable_segments)
        least = plan.method.mapping.min_volumes
        participants.append(Participant(names, column, volumes, least, moving))
    designs, notes = model_designs(settings, tuple(participants))
    for note in notes if settings.level == "check" else ():
        warn(f"note: {note}")
    return designs


def print_check(plans: list[Plan], designs: Sequence[Design]) -> None:
    _print_readings(plans)
    conditions = conditions_of(plans)
    scored_names = [f"scored {stage}" for stage in conditions]
    rows: list[list[object]] = [
        ["participant", *conditions, "uncertain", "unscored", *scored_names]
    ]
    for plan in plans:
        used, scored = used_volumes(plan.usable_segments), Counter[str | None]()
        for segment in plan.segments:
            scored[segment.stage or f"({segment.reason})"] += segment.n_volumes
        volumes = [
            *(used.get(stage, 0) for stage in conditions),
            *(scored[label] for label in (UNCERTAIN, UNSCORED, *conditions)),
        ]
        rows.append([plan.name, *(["?"] * len(volumes) if plan.problems else volumes)])
    print("Usable volumes per stage, before censoring; those left out for their label; all scored:")
    print_table(rows)
    possible = [(d.title, len(d.members), d.why_skipped) for d in designs] or [
        (name, n, too_few(n)) for name, n in possible_tests(plans).items()
    ]
    tests = [[name, n, f"skipped: {why}" if why else "can be run"] for name, n, why in possible]
    print_table([["test", "participants", ""], *tests])


def write_segments(settings: Settings, plans: list[Plan]) -> None:
    """A table that describes finished maps, or is being written by a job, is left as it is."""
    for plan in plans:
        outputs = Outputs(settings.out_dir, plan.name)
        with suppress(Timeout), outputs.lock().acquire(blocking=False):
            if not plan.problems and not outputs.record_path.exists():
                path = settings.out_dir / f"{segments_name(plan.name)}.tsv"
                write_text(path, segments_table(plan.usable_segments))


def _print_readings(plans: list[Plan]) -> None:
    """What each label was taken to mean, on which clock, and in what unit."""
    meanings, clocks = Counter[tuple[str, str]](), defaultdict(list)
    for run, reading in (item for plan in plans for item in plan.readings.items()):
        meanings.update(reading.meanings.items())
        clocks[reading.unit, reading.clock].append(Path(run).name)
    if not meanings:
        return
    # Stages first. A task can have hundreds of other events.
    ordered = sorted(
        meanings, key=lambda item: (item[1] == IGNORED, item[1].startswith("("), item[::-1])
    )
    shown = [item for item in ordered if item[1] != IGNORED]
    shown += ordered[len(shown) :][:_MOST_EVENTS]
    rows: list[list[object]] = [[repr(label), name, meanings[label, name]] for label, name in shown]
    if more := len(ordered) - len(shown):
        rows.append([f"{more} others", IGNORED, ""])
    print_table([["label", "read as", "runs"], *rows])
    rows = [[*how, runs[0] if len(runs) == 1 else len(runs)] for how, runs in clocks.items()]
    print_table([["times in", "clock", "runs"], *rows])
