"""From arguments and a TOML file to settings, and back for the jobs of a scheduler."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from vga_fmri.cli.parser import build_parser
from vga_fmri.errors import InputError
from vga_fmri.settings import GRAPHS, Settings, option_name

_PATHS = ("bids_filter_file", "derivatives", "work_dir")
_SECTIONS: dict[str, Any] = {
    name: section
    for name, section in vars(Settings(Path(), Path())).items()
    if is_dataclass(section)
}
_OPTIONS = {
    field.name: field.default for section in _SECTIONS.values() for field in fields(section)
}


def parse_settings(arguments: Sequence[str] | None) -> Settings:
    given = vars(build_parser().parse_args(arguments))
    if "config" in given:
        given = _read_config(given["config"]) | given
    if "stage_codes" in given:
        given["stage_codes"] = ",".join(given["stage_codes"]).split(",")
    if "graph" in given:
        given["graph"] = [graph for graph in GRAPHS if graph in given["graph"]]
    given = {name: tuple(v) if isinstance(v, list) else v for name, v in given.items()}
    sections: dict[str, Any] = {
        name: replace(
            section, **{f.name: given[f.name] for f in fields(section) if f.name in given}
        )
        for name, section in _SECTIONS.items()
    }
    settings = Settings(given["bids_dir"], given["out_dir"], given["level"], **sections)
    _check_together(settings)
    return settings


def to_arguments(settings: Settings) -> list[str]:
    """The arguments that give these settings."""
    options = {k: v for name in _SECTIONS for k, v in asdict(getattr(settings, name)).items()}
    changed = {name: value for name, value in options.items() if value != _OPTIONS[name]}
    return [str(settings.bids_dir), str(settings.out_dir), settings.level, *_spell(changed)]


def _spell(options: Mapping[str, Any]) -> list[str]:
    arguments = []
    for name, value in options.items():
        flag = option_name(name)
        if isinstance(value, bool):
            arguments += [flag] if value else []
        elif not isinstance(value, list | tuple):
            arguments.append(f"{flag}={value}")
        elif name == "sbatch":
            arguments += [f"{flag}={item}" for item in value]
        elif name == "stage_codes":  # in one word, since a code may begin with a minus
            arguments.append(f"{flag}={','.join(value)}")
        elif value:
            arguments += [flag, *map(str, value)]
    return arguments


def _read_config(path: Path) -> dict[str, Any]:
    """The file's options, checked by the same parser as typed ones."""
    from vga_fmri.tables import read_text  # --help has no use for its imports

    try:
        content = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{path}: {error}. Write each option as name = "text", 1.5 or ["a", "b"].'
        ) from None
    options = {}
    for key, value in content.items():
        name = key.lower().replace("-", "_")
        if name not in _OPTIONS or isinstance(value, bool) != isinstance(_OPTIONS[name], bool):
            raise InputError(f"{path}: {key} = {value!r} is not an option. See vga-fmri --help.")
        if isinstance(value, dict):
            value = (
                [f"{k}={v}" for k, v in value.items()]
                if name == "stage_codes"
                else json.dumps(value)
            )
        options[name] = path.parent / Path(str(value)).expanduser() if name in _PATHS else value
    parser = build_parser()
    parser.prog = f"vga-fmri ({path})"
    return vars(parser.parse_args([".", ".", "all", *_spell(options)]))


def _check_together(settings: Settings) -> None:
    if settings.denoising.confounds and not settings.denoising.enabled:
        raise InputError("--confounds: --denoise none regresses nothing. Drop one of the two.")
    if settings.submission != type(settings.submission)() and not settings.submission.submit:
        raise InputError(
            "--partition, --account, --sbatch, --launcher and --dry-run need --submit slurm. Add "
            "it."
        )
    inputs = settings.bids_dir, settings.selection.derivatives
    if settings.out_dir in inputs and settings.level != "group":
        raise InputError(f"{settings.out_dir}: OUT_DIR is an input. Choose a folder of its own.")
