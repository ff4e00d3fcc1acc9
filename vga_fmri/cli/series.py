"""`vga-series`: the same measures on tables and NetCDF grids."""

import math
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Sequence

from vga_fmri.cli.console import run_command, warn
from vga_fmri.cli.parser import path
from vga_fmri.options import number
from vga_fmri.settings import Execution, SeriesSettings


def main(arguments: Sequence[str] | None = None) -> int:
    given = vars(_parser().parse_args(arguments))
    execution = Execution(nprocs=given.pop("nprocs", None))
    given = {name: tuple(v) if isinstance(v, list) else v for name, v in given.items()}
    settings = SeriesSettings(**given)

    def command() -> int:
        # After --help, and under the thread limits.
        from vga_fmri.execution.resources import processors
        from vga_fmri.series.results import analyse

        names = analyse(settings, processors(execution), lambda text: warn(f"note: {text}"))
        print(f"Wrote to {settings.out_dir}: {', '.join(names)}")
        return 0

    return run_command(command)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        "vga-series",
        description="Measure the peak/pit asymmetry of any series.",
        argument_default=SUPPRESS,
    )
    add = parser.add_argument
    add(
        "file",
        type=path,
        metavar="FILE",
        help="CSV or TSV with a column per series, or a NetCDF grid",
    )
    add("out_dir", type=path, metavar="OUT_DIR")
    add("--window", type=_window, metavar="whole|year|N", help="default: whole")
    add(
        "--min-segment",
        type=number(int, 3),
        metavar="N",
        help=f"samples that a graph needs (default: {SeriesSettings.min_segment})",
    )
    add(
        "--min-samples",
        type=number(int, 3),
        metavar="N",
        help=f"samples that a window needs (default: {SeriesSettings.min_samples})",
    )
    add(
        "--max-gap",
        type=number(float, 0),
        metavar="DAYS",
        help="a longer step is a break; for numeric times, in their unit",
    )
    add(
        "--missing",
        nargs="+",
        type=number(float, -math.inf),
        metavar="VALUE",
        help="numbers that stand for no value",
    )
    add("--nprocs", type=number(int, 1), metavar="N")
    add = parser.add_argument_group("tables").add_argument
    add(
        "--columns",
        nargs="+",
        metavar="NAME",
        help="default: all with numbers; column1, column2, … without a header",
    )
    add("--date-column", metavar="NAME")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y, where the dates do not tell")
    add("--decimal", choices=".,", help="the decimal mark, where the numbers do not tell")
    parser.add_argument_group("grids").add_argument(
        "--variable", metavar="NAME", help="if there are several"
    )
    return parser


def _window(text: str) -> str:
    return text if text in ("whole", "year") else str(number(int, 3)(text))
