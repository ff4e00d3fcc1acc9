"""The options of `vga-fmri`."""

import json
import math
import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

from vga_fmri import __version__
from vga_fmri.options import MEASURING, number
from vga_fmri.settings import (
    MIN_SEGMENT_GUARDED,
    MIN_SEGMENT_PLAIN,
    SHORT_WINDOW_SECONDS,
    WINDOW_SECONDS,
    Denoising,
    Inference,
    Mapping,
)

LEVELS = ("check", "participant", "group", "all")


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "vga-fmri",
        usage="%(prog)s BIDS_DIR OUT_DIR {check,participant,group,all} [options]",
        description="Map the peak/pit asymmetry of BOLD signals across sleep stages.",
        argument_default=SUPPRESS,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "bids_dir",
        type=path,
        metavar="BIDS_DIR",
        help="a raw BIDS dataset, or fMRIPrep's or XCP-D's output",
    )
    add("out_dir", type=path, metavar="OUT_DIR")
    add(
        "level",
        choices=LEVELS,
        help="check reads headers, tables and labels only; all is participant, then group",
    )
    add(
        "--config", type=path, metavar="FILE.toml", help="options from a file; those typed here win"
    )
    add("--version", action="version", version=f"%(prog)s {__version__}")
    for section in (
        _selection,
        _labelling,
        _denoising,
        _mapping,
        _analysis,
        _inference,
        _execution,
    ):
        section(parser)
    return parser


def _selection(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("inputs").add_argument
    add(
        "--participant-label", "--participant_label", nargs="+", type=_label("sub"), metavar="LABEL"
    )
    add("--session-label", "--session_label", nargs="+", type=_label("ses"), metavar="LABEL")
    add(
        "--exclude",
        nargs="+",
        type=_excluded,
        metavar="NAME",
        help="participants or runs to leave out, such as sub-03 sub-05_task-sleep_run-2",
    )
    add("--task-id", nargs="+", type=_label("task"), metavar="TASK")
    add(
        "--bids-filter-file",
        type=path,
        metavar="FILE.json",
        help='entities that "bold" and "t1w" must have',
    )
    add(
        "-d",
        "--derivatives",
        type=_derivatives,
        metavar="DIR",
        help="fMRIPrep's or XCP-D's output for BIDS_DIR",
    )
    add(
        "--runs",
        type=path,
        metavar="TABLE",
        help="denoised runs outside BIDS, one a row: subject, bold, repetition_time, stages, and "
        "optionally session, mask, confounds, space, atlas, stage_offset",
    )
    add("--regions", metavar="ATLAS", help="take XCP-D's series of this atlas, not its volumes")


def _labelling(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("stage labels").add_argument
    add(
        "--stages",
        metavar="PATTERN|none",
        help="label files relative to BIDS_DIR, with {subject}, {session}, {task}, {run} and *; "
        "none makes each task a condition (default: each run's events.tsv)",
    )
    add("--stage-column", metavar="NAME", help="the column of labels, if its name does not tell")
    add(
        "--stage-codes",
        nargs="+",
        type=_codes,
        metavar="0=W,1=N1,…",
        help="what codes mean; n/a drops one",
    )
    add(
        "--epoch-length",
        type=number(float, 0.01),
        metavar="SECONDS",
        help="for labels without durations",
    )
    add(
        "--stage-offset",
        type=number(float, -math.inf),
        metavar="SECONDS",
        help="the first volume's time on the labels' clock (default: by the scanner's triggers)",
    )


def _denoising(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("denoising").add_argument
    add(
        "--denoise",
        **MEASURING["denoise"],
        help="censor regresses nothing; none skips realignment too; auto, the default, is censor "
        "for XCP-D and --runs, and otherwise standard",
    )
    add(
        "--confounds",
        nargs="+",
        metavar="COLUMN",
        help="more regressors, such as global_signal or 'retroicor_*'",
    )
    add(
        "--fd-threshold",
        **MEASURING["fd_threshold"],
        metavar="MM",
        help=f"censor larger head movements; 0 censors none (default: {Denoising.fd_threshold})",
    )
    add(
        "--cuts",
        **MEASURING["cuts"],
        help="plain censors no margins and levels no segments, and can make asymmetry "
        f"(default: {Denoising.cuts})",
    )
    add(
        "--tissue-lag",
        **MEASURING["tissue_lag"],
        metavar="SECONDS",
        help=f"regress the white matter this early and late too (default: {Denoising.tissue_lag})",
    )
    add(
        "--physio", choices=("auto", "none"), help="auto, the default, regresses _physio recordings"
    )
    add(
        "--smooth-fwhm",
        type=number(float, 0, 50),
        metavar="MM",
        help="smooth the BOLD first (default: no)",
    )


def _mapping(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("participants' maps").add_argument
    add(
        "--min-segment",
        **MEASURING["min_segment"],
        metavar="N",
        help=f"volumes that a graph needs (default: {MIN_SEGMENT_GUARDED}, or "
        f"{MIN_SEGMENT_PLAIN} with --denoise none or --cuts plain)",
    )
    add(
        "--min-volumes",
        **MEASURING["min_volumes"],
        metavar="N",
        help=f"volumes that a stage needs (default: {Mapping.min_volumes})",
    )
    add(
        "--window",
        **MEASURING["window"],
        metavar="N",
        help=f"volumes in each window (default: {WINDOW_SECONDS} s, and {SHORT_WINDOW_SECONDS} s "
        "for tests in which too few participants have those)",
    )
    add(
        "--time-step",
        **MEASURING["time_step"],
        metavar="SECONDS|native",
        help="average as many consecutive volumes as come nearest to this; native averages none "
        f"(default: {Mapping.time_step:g})",
    )
    add(
        "--contrast",
        **MEASURING["contrast"],
        metavar="A:B",
        help="default: W against the rest, or all pairs without W",
    )
    add("--graph", **MEASURING["graph"], help="default: both")
    add(
        "--registration",
        choices=("auto", "fsl", "builtin"),
        help="auto, the default, takes FSL if it is installed",
    )
    add(
        "--resolution",
        type=number(float, 1, 12),
        metavar="MM",
        help=f"of the maps (default: {Mapping.resolution:g})",
    )


def _analysis(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the group's question").add_argument
    add(
        "--model",
        metavar="FORMULA",
        help="over participants.tsv, the sessions files, stage, trend(stage), session and mean_fd, "
        "such as 'group + age'; without stage it is fitted within each stage",
    )
    add("--test", nargs="+", metavar="TERM", help="default: the formula's first term")
    add(
        "--compare",
        nargs="+",
        type=_comparison,
        metavar="VARIABLE=A:B",
        help="test A minus B, for two sessions or two levels of a column, such as session=3:1",
    )
    add(
        "--order",
        nargs="+",
        metavar="LABEL",
        help="the order of conditions, sessions or levels, for trend() and the figures "
        "(default: W N1 N2 N3)",
    )
    add(
        "--atlas",
        type=path,
        metavar="FILE",
        help="a label image with its names beside it: names the clusters, and adds region tests",
    )
    add("--name", type=_name, help="write this analysis to OUT_DIR/group-NAME, beside any others")


def _inference(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("group inference").add_argument
    add(
        "--inference",
        choices=("permutation", "paper"),
        help="paper's p-values are too small (default: permutation)",
    )
    add(
        "--n-permutations",
        type=number(int, 19, 1_000_000),
        metavar="N",
        help=f"default: {Inference.n_permutations}",
    )
    add(
        "--cluster-size",
        type=number(int, 1),
        metavar="VOXELS",
        help="keep clusters by this extent, not by p",
    )
    add("--random-seed", type=number(int, 0), metavar="N", help=f"default: {Inference.random_seed}")
    add(
        "--keep-misregistered",
        action="store_true",
        help="test participants whose registration is flagged, too",
    )


def _execution(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("resources").add_argument
    add(
        "-w",
        "--work-dir",
        type=path,
        metavar="DIR",
        help="keep all intermediate files here (default: the few in OUT_DIR/.work)",
    )
    add(
        "--nprocs",
        "--n_cpus",
        type=number(int, 1),
        metavar="N",
        help="default: the job's allocation",
    )
    add(
        "--mem-mb",
        "--mem_mb",
        type=number(int, 1),
        metavar="MB",
        help="default: the job's allocation",
    )
    add(
        "--nipype-plugin",
        choices=("SGE", "PBS", "LSF", "SLURM"),
        help="submit each step as a job of its own",
    )
    add(
        "--nipype-plugin-args",
        type=_json_object,
        metavar="JSON",
        help='such as \'{"qsub_args": "-l h_vmem=4G"}\'',
    )
    add = parser.add_argument_group("submission").add_argument
    add("--submit", choices=("slurm",), help="one array task per participant, then a group job")
    add("--partition", metavar="NAME")
    add("--account", metavar="NAME")
    add(
        "--sbatch",
        action="append",
        metavar="OPTION",
        help="any sbatch option, such as --sbatch=--qos=long; repeatable",
    )
    add(
        "--launcher",
        metavar="COMMAND",
        help="what starts vga-fmri in a job, such as 'apptainer run vga-fmri.sif'",
    )
    add("--dry-run", action="store_true", help="write and show the scripts, and submit nothing")


def path(text: str) -> Path:
    return Path(text).expanduser().resolve()


def _label(entity: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if not re.fullmatch("[A-Za-z0-9+]+", label := text.removeprefix(f"{entity}-")):
            raise ArgumentTypeError(f"{text!r} is not a BIDS label; put spaces between labels")
        return label

    return parse


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", text):
        raise ArgumentTypeError(f"{text!r} is not a name of letters, digits, - and _")
    return text


def _excluded(text: str) -> str:
    entity = "[A-Za-z]+-[A-Za-z0-9+]+"
    name = re.sub(r"_bold(\..*)?$", "", Path(text).name)
    name = name if name.startswith("sub-") else f"sub-{name}"
    if not re.fullmatch(f"{entity}(_{entity})*", name):
        raise ArgumentTypeError(f"{text!r} is not like sub-03 or sub-05_task-sleep_run-2")
    return name


def _derivatives(text: str) -> Path:
    return path(re.sub("^(fmriprep|xcp_?d)=", "", text))


def _codes(text: str) -> str:
    pairs = [[part.strip() for part in pair.split("=")] for pair in text.split(",") if pair.strip()]
    if not pairs or any(len(pair) != 2 or not all(pair) or pair[1] == "?" for pair in pairs):
        raise ArgumentTypeError(f"{text!r} is not like 0=W,1=N1,2=N2,3=N3")
    return ",".join(map("=".join, pairs))


def _comparison(text: str) -> str:
    if not (parts := re.fullmatch(r"\s*([^=]+?)\s*=\s*([^:]+?)\s*:\s*([^:]+?)\s*", text)):
        raise ArgumentTypeError(f"{text!r} is not a variable with two levels, like session=3:1")
    return "{}={}:{}".format(*parts.groups())


def _json_object(text: str) -> str:
    try:
        json.loads(text).keys()
    except ValueError, AttributeError:
        raise ArgumentTypeError(f"{text!r} is not a JSON object") from None
    return text
