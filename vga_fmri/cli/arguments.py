"""From arguments and a TOML file to settings."""

import json
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vga_fmri.cli.parser import build_parser
from vga_fmri.errors import InputError
from vga_fmri.settings import Settings, options_of, spell_options, with_options

_PATHS = ("atlas", "bids_filter_file", "derivatives", "runs", "work_dir")
_DEFAULTS = Settings(Path(), Path())
_OPTIONS = {
    name: value for name, value in options_of(_DEFAULTS).items() if name not in vars(_DEFAULTS)
}


def parse_settings(arguments: Sequence[str] | None) -> Settings:
    given = vars(build_parser().parse_args(arguments))
    if "config" in given:
        given = _read_config(given["config"]) | given
    if "stage_codes" in given:
        given["stage_codes"] = ",".join(given["stage_codes"]).split(",")
    if "exclude" in given:
        given["exclude"] = sorted(set(given["exclude"]))
    if "compare" in given and "model" not in given:
        variables = dict.fromkeys(text.partition("=")[0] for text in given["compare"])
        given["model"] = " + ".join(v if v.isidentifier() else f"`{v}`" for v in variables)
    settings = with_options(_DEFAULTS, given | {"typed": frozenset(given)})
    _check_together(settings)
    return settings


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
    return vars(parser.parse_args([".", ".", "all", *spell_options(options)]))


def _check_together(settings: Settings) -> None:
    selection = settings.selection
    of_bids = selection.derivatives, selection.bids_filter_file, selection.task_id
    if selection.runs and (any(of_bids) or settings.labelling.stages or settings.mapping.regions):
        raise InputError(
            "--runs: its table names every file, so --derivatives, --bids-filter-file, --task-id, "
            "--stages and --regions have nothing to choose. Drop them, and edit the table."
        )
    if settings.submission != type(settings.submission)() and not settings.submission.submit:
        raise InputError(
            "--partition, --account, --sbatch, --launcher and --dry-run need --submit slurm. Add "
            "it."
        )
    if settings.analysis.test and not settings.analysis.model:
        raise InputError("--test names a term of --model. Add that.")
    if settings.analysis.model and settings.inference.inference == "paper":
        raise InputError("--inference paper is for the paper's ANOVAs, not for --model. Drop one.")
    inputs = settings.bids_dir, settings.selection.derivatives
    if settings.out_dir in inputs and settings.level != "group":
        raise InputError(f"{settings.out_dir}: OUT_DIR is an input. Choose a folder of its own.")
