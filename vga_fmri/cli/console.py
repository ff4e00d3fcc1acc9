"""What the commands print, and how they end."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from vga_fmri.errors import InputError
from vga_fmri.exiting import exit_quickly

# One thread per library call: the work is split over --nprocs here, in ways that keep every bit.
_ENVIRONMENT = {
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1",
    "NIPYPE_NO_ET": "1",  # Nipype's version check, which would use the network
    "NO_ET": "1",
    "FSLOUTPUTTYPE": "NIFTI_GZ",
    # Otherwise glibc returns each chunk's arrays to the system, and faults them in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
}


def run_command(command: Callable[[], int]) -> int:
    """Run a command under the thread limits. What users can mend ends in one message."""
    os.environ.update(_ENVIRONMENT)
    exit_quickly()
    # A region's name may not fit the terminal's locale.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return command()
    except InputError as error:
        warn(f"error: {error}")
    except OSError as error:
        warn(f"error: {error}. Check the path, its permissions and the free space, and run again.")
    except KeyboardInterrupt:
        warn("interrupted; the same command goes on from here")
        return 130
    return 1


def warn(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_table(rows: Sequence[Sequence[object]]) -> None:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        print(
            "  ".join(
                f"{cell!s:<{width}}" for cell, width in zip(row, widths, strict=True)
            ).rstrip()
        )
    print(flush=True)


@contextmanager
def progress(title: str, total: float) -> Iterator[Callable[[float, str], None]]:
    """Yield `advance(amount, what)`: a bar on a terminal, and a line per call elsewhere."""
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar:24}| {elapsed}<{remaining}{postfix}"
    done = 0.0
    with tqdm(desc=title, total=total, bar_format=layout, disable=None, smoothing=0) as bar:

        def advance(amount: float, what: str) -> None:
            nonlocal done
            done = min(done + amount, total)
            if bar.disable:
                print(f"{title} {done / total:4.0%} {what}", flush=True)
            else:
                bar.n = done
                bar.set_postfix_str(what)

        yield advance
