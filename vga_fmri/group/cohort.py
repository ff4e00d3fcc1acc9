"""Who may enter the group level, and which tests they allow. Reads OUT_DIR only."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vga_fmri.domains import Domain, domain_from_json, shared_domain
from vga_fmri.errors import InputError, require_agreement, spoken
from vga_fmri.group.design import Design, Participant, SegmentMaps
from vga_fmri.group.order import Order
from vga_fmri.group.questions import designs_for
from vga_fmri.inputs.atlases import Atlas, open_atlas
from vga_fmri.outputs.names import MapNames
from vga_fmri.outputs.records import Outputs
from vga_fmri.settings import (
    Analysis,
    Inference,
    Method,
    Settings,
    option_name,
    options_of,
    with_options,
)
from vga_fmri.stages.windows import Cell

Records = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Cohort:
    out_dir: Path
    method: Method
    inference: Inference
    analysis: Analysis
    graphs: tuple[str, ...]
    domain: Domain
    atlas: Atlas | None
    participants: tuple[Participant, ...]
    designs: tuple[Design, ...]
    usage: dict[str, dict[str, dict[str, Any]]]  # by participant and stage; format 1 has none
    misregistered: dict[str, str]  # and what became of them
    repetition_times: dict[str, list[float]]
    excluded: tuple[str, ...]
    version: str  # that made the maps
    format_version: int
    physio: dict[str, list[str]]  # the kinds of recording that were regressed
    notes: tuple[str, ...]

    @property
    def order(self) -> Order:
        return Order(self.analysis.order)

    @property
    def admitted(self) -> list[Participant]:
        """Who may enter a test."""
        return [participant for participant in self.participants if participant.segment_maps]


def gather_cohort(settings: Settings) -> Cohort:
    records = _finished_records(settings)
    domains = {name: domain_from_json(r["domain"]) for name, r in records.items() if r["maps"]}
    if not domains:
        raise InputError(
            f"{settings.out_dir}: no participant has enough usable volumes in any stage. See the "
            "reasons in sub-*/sub-*_segments.tsv; --min-volumes and --min-segment set the minimums."
        )
    method, domain = _agreed_method(records, settings), shared_domain(domains)
    require_agreement("version", {name: record["version"] for name, record in records.items()})
    domain.check_inference(settings.inference)

    # Another program's registration is its user's to accept; this tool answers for its own.
    stay = settings.inference.keep_misregistered or not method.is_raw
    fate = (
        "kept in the tests" if stay else "left out of every test (--keep-misregistered overrides)"
    )
    misregistered = {name: fate for name, record in records.items() if record["misregistered"]}
    excluded_runs = (text for record in records.values() for text in record["excluded"])
    admitted = [name for name in domains if stay or name not in misregistered]
    # Sign flips are dealt out by the data, so that no participant's label changes a p.
    admitted.sort(key=lambda name: records[name]["mean_asymmetry"])
    participants = tuple(
        _participant(settings, MapNames(name, domains.get(name, domain)), record, admitted)
        for name, record in records.items()
    )
    designs, notes = designs_for(settings, method, participants)
    atlas = settings.analysis.atlas
    return Cohort(
        out_dir=settings.out_dir,
        method=method,
        inference=settings.inference,
        analysis=settings.analysis,
        graphs=tuple(graph for graph in settings.mapping.graph if graph in method.mapping.graph),
        domain=domain,
        atlas=open_atlas(atlas, domain) if atlas else None,
        participants=participants,
        designs=designs,
        usage={name: record.get("usage", {}) for name, record in records.items()},
        misregistered=misregistered,
        repetition_times={name: records[name]["repetition_times"] for name in domains},
        excluded=tuple(sorted({*settings.selection.exclude, *excluded_runs})),
        version=next(iter(records.values()))["version"],
        format_version=next(iter(records.values()))["FormatVersion"],
        physio={name: records[name]["physio"] for name in domains},
        notes=notes,
    )


def _participant(
    settings: Settings, names: MapNames, record: dict[str, Any], admitted: list[str]
) -> Participant:
    name = names.participant
    participant = Participant(
        names=names,
        flip_column=None,
        volumes=record["volumes"],
        min_volumes=record["settings"]["min_volumes"],
        record_path=Outputs(settings.out_dir, name).record_path,
    )
    if name not in admitted:
        return replace(participant, barred="failed registration" if record["maps"] else None)
    return replace(
        participant,
        flip_column=admitted.index(name),
        cells=tuple(Cell(**cell) for cell in record["cells"]),
        segment_maps=tuple(
            SegmentMaps(replace(names, stages=tuple(maps["stages"])), maps["details"])
            for maps in record["maps"]
        ),
        unlike_pairs=tuple(record["unlike_times"]),
    )


def _finished_records(settings: Settings) -> Records:
    out_dir, labels = settings.out_dir, sorted(set(settings.selection.participant_label))
    owners = [Outputs(out_dir, f"sub-{label}") for label in labels] or Outputs.participants(out_dir)
    owners = [owner for owner in owners if owner.owner not in settings.selection.exclude]
    if not owners:
        raise InputError(
            f"{out_dir}: no participant's maps are there. Run the participant level first."
        )
    unfinished = {owner.owner: why for owner in owners if (why := owner.why_unfinished())}
    if unfinished:
        listed = "; ".join(f"{name} ({why.split('. ')[0]})" for name, why in unfinished.items())
        raise InputError(
            f"{out_dir}: unfinished participants: {listed}. Run the participant level again, or "
            "leave them out with --exclude or --participant-label."
        )
    return {owner.owner: owner.record() for owner in owners}


def _agreed_method(records: Records, settings: Settings) -> Method:
    """What all the maps were made with. An option that was typed must not say otherwise."""
    methods = {name: with_options(Method(), record["settings"]) for name, record in records.items()}
    options = {name: options_of(method) for name, method in methods.items()}
    method = next(iter(methods.values()))
    for key, stored in options_of(method).items():
        require_agreement(option_name(key), {name: values[key] for name, values in options.items()})
        asked = options_of(settings.method)[key]
        is_met = (
            key not in settings.typed
            or asked in (stored, "auto")
            or key == "bids_filter_file"  # its effect is judged with the inputs
            or key == "contrast"
            or (key == "registration" and not method.is_raw)
            or (key == "graph" and set(asked) <= set(stored))
        )
        if not is_met:
            raise InputError(
                f"{settings.out_dir}: the maps were made with {option_name(key)} {spoken(stored)}, "
                f"not {spoken(asked)}. Run the level 'all' with that setting, or drop the option."
            )
    return method
