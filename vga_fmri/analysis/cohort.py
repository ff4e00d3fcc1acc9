"""Who may enter the group level, and which tests they allow. Reads OUT_DIR only."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vga_fmri.analysis.plan import FMRIPREP
from vga_fmri.bids.images import Grid
from vga_fmri.bids.names import MapNames
from vga_fmri.bids.outputs import Outputs
from vga_fmri.errors import InputError
from vga_fmri.settings import MIN_PARTICIPANTS, Inference, Settings, option_name
from vga_fmri.stages.matching import contrast_name, contrast_pairs
from vga_fmri.stages.vocabulary import in_order

Records = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Member:
    """A participant in a test."""

    names: MapNames
    null_degree: dict[str, float]
    record_path: Path  # its date tells a cached test that the maps were redone


@dataclass(frozen=True)
class Comparison:
    """View × Bin within one stage, or Condition × Bin between two."""

    stages: tuple[str, ...]
    members: tuple[Member, ...]
    absent: dict[str, str]  # why each other participant is not in it

    @property
    def name(self) -> str:
        return contrast_name(self.stages)

    @property
    def is_contrast(self) -> bool:
        return len(self.stages) == 2

    @property
    def why_skipped(self) -> str | None:
        return too_few(len(self.members))


@dataclass(frozen=True)
class Cohort:
    out_dir: Path
    method: dict[str, Any]
    inference: Inference
    graphs: tuple[str, ...]
    space: str
    grid: Grid
    comparisons: tuple[Comparison, ...]
    volumes: dict[str, dict[str, int]]
    misregistered: dict[str, str]  # and what became of them


def too_few(n: int) -> str | None:
    if n >= MIN_PARTICIPANTS:
        return None
    return (
        f"{n} with enough data; below {MIN_PARTICIPANTS} participants no sign-flip p can reach 0.05"
    )


def gather_cohort(settings: Settings) -> Cohort:
    records = _finished_records(settings)
    mapped = {name: record for name, record in records.items() if record["maps"]}
    if not mapped:
        raise InputError(
            f"{settings.out_dir}: no participant has enough usable volumes in any stage. See the "
            "reasons in sub-*/sub-*_segments.tsv; --min-volumes and --min-segment set the minimums."
        )
    method = _agreed_method(records, settings)
    space = _agreed(mapped, "space", lambda record: record["space"])
    grids = {
        name: Grid(**{k: _tuples(v) for k, v in r["grid"].items()}) for name, r in mapped.items()
    }
    distinct = list(grids.values())
    named = {
        name: {"grid": next(g for g in distinct if g.matches(grid))} for name, grid in grids.items()
    }
    _agreed(
        named, "grid", lambda r: f"{r['grid'].shape} from {r['grid'].affine[:3, 3].tolist()} mm"
    )

    # fMRIPrep's registration is its user's to accept; this tool answers for its own.
    stay = settings.inference.keep_misregistered or method["registration"] == FMRIPREP
    fate = (
        "kept in the tests" if stay else "left out of every test (--keep-misregistered overrides)"
    )
    misregistered = {name: fate for name, record in records.items() if record["misregistered"]}
    conditions = in_order(stage for record in records.values() for stage in record["volumes"])
    pairs = _pairs(settings, method, conditions)
    comparisons = tuple(
        _comparison(stages, records, settings.out_dir, () if stay else misregistered)
        for stages in [*((stage,) for stage in conditions), *pairs]
    )
    graphs = tuple(graph for graph in settings.mapping.graph if graph in method["graph"])
    volumes = {name: record["volumes"] for name, record in records.items()}
    how = method, settings.inference, graphs, space, distinct[0]
    return Cohort(settings.out_dir, *how, comparisons, volumes, misregistered)


def _finished_records(settings: Settings) -> Records:
    out_dir, labels = settings.out_dir, sorted(set(settings.selection.participant_label))
    owners = [Outputs(out_dir, f"sub-{label}") for label in labels] or Outputs.participants(out_dir)
    if not owners:
        raise InputError(
            f"{out_dir}: no participant's maps are there. Run the participant level first."
        )
    unfinished = {owner.owner: why for owner in owners if (why := owner.why_unfinished())}
    if unfinished:
        listed = "; ".join(f"{name} ({why.split('. ')[0]})" for name, why in unfinished.items())
        raise InputError(
            f"{out_dir}: unfinished participants: {listed}. Run the participant level again, or "
            "name the others with --participant-label."
        )
    return {owner.owner: owner.record() for owner in owners}


def _agreed(records: Records, what: str, read: Callable[[dict[str, Any]], Any]) -> Any:
    groups = defaultdict(list)
    for name, record in records.items():
        groups[str(read(record))].append(name)
    if len(groups) > 1:
        listed = "; ".join(f"{value} for {', '.join(names)}" for value, names in groups.items())
        raise InputError(
            f"participants differ in {what}: {listed}. Run the participant level for all with the "
            "same settings and inputs, or name one set with --participant-label."
        )
    return read(next(iter(records.values())))


def _agreed_method(records: Records, settings: Settings) -> dict[str, Any]:
    method = {
        key: _agreed(records, option_name(key), lambda record, key=key: record["settings"][key])  # type: ignore[misc]
        for key in next(iter(records.values()))["settings"]
    }
    defaults = Settings(settings.bids_dir, settings.out_dir).method()
    for key, asked in settings.method().items():
        stored = method[key]
        served = (
            key == "contrast"
            or stored == FMRIPREP
            or (key == "graph" and set(asked) <= set(stored))
        )
        if asked not in (defaults[key], stored) and not served:
            raise InputError(
                f"{settings.out_dir}: the maps were made with {option_name(key)} {stored}, not "
                f"{asked}. Run the level 'all' with the new setting, or drop the option."
            )
    return method


def _pairs(
    settings: Settings, method: dict[str, Any], conditions: list[str]
) -> list[tuple[str, str]]:
    matched = contrast_pairs(method["contrast"], conditions)
    pairs = contrast_pairs(settings.mapping.contrast or method["contrast"], conditions)
    for pair in pairs:
        if pair not in matched and pair[::-1] not in matched:
            wanted = " ".join(":".join(both) for both in [*matched, pair])
            raise InputError(
                f"{settings.out_dir}: {contrast_name(pair)} was not length-matched at the "
                f"participant level. Run the level 'all' with --contrast {wanted}."
            )
    return pairs


def _comparison(
    stages: tuple[str, ...], records: Records, out_dir: Path, barred: Iterable[str]
) -> Comparison:
    members, absent = [], {}
    for name, record in records.items():
        maps = next((m for m in record["maps"] if set(m["stages"]) == set(stages)), None)
        lacking = [stage for stage in stages if not record["volumes"].get(stage)]
        minimum = f"fewer than {record['settings']['min_volumes']} usable volumes"
        if name in barred:
            absent[name] = "failed registration"
        elif maps:
            names = MapNames(name, record["space"], tuple(maps["stages"]))
            members.append(Member(names, maps["null_degree"], Outputs(out_dir, name).record_path))
        elif lacking:
            absent[name] = (
                f"{minimum} in {lacking[0]}"
                if lacking[0] in record["volumes"]
                else f"no {lacking[0]}"
            )
        else:
            absent[name] = f"{minimum} after length matching"
    return Comparison(stages, tuple(members), absent)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
