"""Studies that go through the package's own counting, designs and tests, without files."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from vga_fmri.domains import Regions
from vga_fmri.group.analysis import correct_across, run_design
from vga_fmri.group.data import DesignData
from vga_fmri.group.design import Participant, SegmentMaps
from vga_fmri.group.stage_designs import stage_design
from vga_fmri.group.store import Store
from vga_fmri.inputs.confounds import MOTION
from vga_fmri.inputs.plan import Plan
from vga_fmri.inputs.runs import Preprocessed, Run
from vga_fmri.measures.degrees import SCORES
from vga_fmri.measures.driving import NULL_DEGREE, DrivingDegree
from vga_fmri.notebook.given import InMemory
from vga_fmri.numeric import from_frame
from vga_fmri.outputs.names import MapNames, windows_name
from vga_fmri.participant.counting import count_run
from vga_fmri.participant.pooling import map_sets, place_run, pooled_windows
from vga_fmri.participant.screening import screen
from vga_fmri.registration.warp import SameGrid
from vga_fmri.settings import FAMILY_P, GRAPHS, Inference
from vga_fmri.stages.segments import cut, used_volumes

DRAWS = 500
TITLES = {
    "combined": "combined",
    "anova-vg": "VG F",
    "signed-vg": "VG t",
    "anova-hvg": "HVG F",
    "signed-hvg": "HVG t",
    "ava": "AVA t",
}
_DETAILS = {f"graph-{graph}_drivingdegree": {NULL_DEGREE: 0} for graph in GRAPHS}
_ANY_DOMAIN = Regions("", ())  # it only names the maps


@dataclass(frozen=True)
class Recording:
    subject: str
    series: np.ndarray  # (places, volumes)
    stages: np.ndarray
    moved: np.ndarray | None = None
    repetition_time: float = 2.0
    white_matter: np.ndarray | None = None
    session: str | None = None

    @property
    def times(self):
        return np.arange(len(self.stages)) * self.repetition_time


@dataclass(frozen=True)
class Person:
    """`maps` holds what would be their files, as (columns, places). A test reads `places`."""

    names: MapNames
    volumes: dict
    sets: list  # the stages and the pairs of stages that have maps
    cells: tuple
    maps: dict
    places: np.ndarray

    def at(self, places):
        return replace(self, places=self.places[places])


def regions(n, n_networks=0):
    """The networks are stretches of consecutive regions."""
    networks = tuple(str(index * n_networks // n) for index in range(n)) if n_networks else ()
    return Regions("", tuple(map(str, range(n))), networks)


def screened(recordings, method):
    """One participant's plan, and its screening."""
    runs = [_as_run(recording, str(index)) for index, recording in enumerate(recordings)]
    cuts = (cut(run.name, r.stages) for run, r in zip(runs, recordings, strict=True))
    segments = tuple(segment for segments in cuts for segment in segments)
    plan = Plan(recordings[0].subject, method, tuple(runs), segments)
    return plan, screen(plan)


def measured(recordings, method):
    plan, screening = screened(recordings, method)
    return pooled(plan, screening, [count_run(run, method, screening) for run in plan.runs])


def pooled(plan, screening, counts):
    """No test depends on the driving degrees, and their nulls are slow, so they are left at 0."""
    runs = [place_run(run, SameGrid(), run.mask.shape) for run in counts if run]
    domain, maps, sets, cells = regions(np.prod(plan.runs[0].data.shape)), {}, [], []

    def store(name, values, mask):
        maps[name] = np.atleast_2d(domain.expand(values, mask.ravel()).T)

    for found in map_sets(runs, screening.samples):
        first, ones = found.samples[0], np.ones(found.mask.sum())
        names = MapNames(plan.name, _ANY_DOMAIN, first.stages)
        store(names("mask"), ones, found.mask)
        for measure in found.sides[0]:
            if isinstance(measure, DrivingDegree):
                store(names("drivingdegree", graph=measure.graph), 0 * ones, found.mask)
                continue
            for own in measure.maps([side[measure] for side in found.sides]):
                store(names(own.suffix, own.stage, **own.entities), own.values, found.mask)
        sets.append(first.stages)
    for windows, shares in pooled_windows(runs, screening.window_sets):
        values = shares.window_values()
        cells.append(replace(plan.cell(windows), columns=tuple(values)))
        columns = np.column_stack(list(values.values()))
        store(windows_name(cells[-1], _ANY_DOMAIN), columns, shares.mask)
    names, volumes = MapNames(plan.name, _ANY_DOMAIN), used_volumes(screening.segments)
    return Person(names, volumes, sets, tuple(cells), maps, np.arange(len(domain.names)))


def participants(people):
    def participant(column, person):
        sets = tuple(SegmentMaps(replace(person.names, stages=s), _DETAILS) for s in person.sets)
        return Participant(person.names, column, person.volumes, 0, person.cells, sets)

    return tuple(participant(*both) for both in enumerate(people))


def stage_designs(people, wanted=None):
    """Of these stages and pairs of stages, or of all that enough people have."""
    everyone = participants(people)
    wanted = wanted or sorted({stages for person in people for stages in person.sets})
    designs = (stage_design(stages, everyone) for stages in wanted)
    return [design for design in designs if not design.why_skipped]


def store_of(people, domain):
    by_name = {person.names.participant: person for person in people}

    def within(mask):
        def read(names, name):
            person = by_name[names.participant]
            return person.maps[name].take(person.places[mask.ravel()], axis=1)

        return read

    sets = (replace(person.names, stages=stages) for person in people for stages in person.sets)
    return Store(within, domain, sets)


def rows_of(people, design, domain):
    """The model's rows of the VG's asymmetry: over the whole brain, and at each place."""
    data = DesignData(store_of(people, domain), design, Inference())
    brain, *_, places = data.rows(SCORES["vg"][0]).values()
    return brain, places


def outcomes_of(store, designs, seed=0, draws=DRAWS, inference="permutation", graphs=GRAPHS):
    options = Inference(inference, draws, random_seed=int(seed))
    outcomes = [run_design(store, design, graphs, options) for design in designs]
    correct_across(outcomes, options)
    return outcomes


def analyse(people, designs, domain, *how):
    """The maps of all the designs, corrected across them. `how` is as for `outcomes_of`."""
    outcomes = outcomes_of(store_of(people, domain), designs, *how)
    return [tested for outcome in outcomes for tested in outcome.maps]


def of_places(maps):
    return [tested for tested in maps if not tested.scale.is_summary]


def detected(tested, p="p_fwe"):
    """Which of the domain's places lie in what survives."""
    found = [result for result in tested.results if getattr(result, p) <= FAMILY_P]
    return tested.labels(found).ravel() > 0


def _as_run(recording, name):
    (n_places, n), columns = recording.series.shape, {}
    if recording.moved is not None:
        columns["framewise_displacement"] = 0.05 + recording.moved
    if recording.white_matter is not None:
        still = np.random.default_rng(n).normal(0, 1e-5, (len(MOTION) + 1, n))
        columns |= dict(zip((*MOTION, "csf"), still, strict=True))
        columns["white_matter"] = recording.white_matter
    tables = (from_frame(pd.DataFrame(columns), Path(name)),) if columns else ()
    data = InMemory(Path(name), regions(n_places).names, n, (), recording.series)
    seconds = recording.repetition_time
    return Run(name, data, seconds, tables, Preprocessed("atlas"), session=recording.session)
