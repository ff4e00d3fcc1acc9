"""`vga-fmri`, the BIDS App."""

from collections.abc import Sequence

from vga_fmri.cli.arguments import parse_settings
from vga_fmri.cli.console import run_command


def main(arguments: Sequence[str] | None = None) -> int:
    def command() -> int:
        settings = parse_settings(arguments)
        from vga_fmri.cli.levels import run_level  # after --help, and under the thread limits

        return run_level(settings)

    return run_command(command)
