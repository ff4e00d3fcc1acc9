"""How far a wave at the start of every block shifts the asymmetry, where all share one design.

    python -m benchmarks.blocks

The wave is its own mirror image upside down, so only the cuts can make it asymmetric.
"""

import numpy as np
from scipy import signal

import vga_fmri as vga
from benchmarks.real_calibration import SHAPES

REPETITION_TIMES, BLOCKS = (0.7, 2, 3), (54, 60, 74, 90, 120)
WAVES = {"until 16 s": [(-2, 6), (-1, 11), (0, 16), (-8, 16)], "until 36 s": [(0, 24), (-4, 36)]}
HEIGHT, PAUSE, N_BLOCKS, N_SERIES = 0.8, 12, 12, 600
STUDY_SECONDS = 25 * 600  # 25 participants with 10 minutes each


def shifts(seconds, block, start, end):
    """On segments and on the longest windows that fit, in standard errors of one region."""
    times, memory = np.arange(0, N_BLOCKS * (block + PAUSE), seconds), 0.75**seconds
    white = np.random.default_rng(0).normal(size=(len(times), N_SERIES))
    noise = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], white, axis=0)
    phase = (times - start) % (block + PAUSE) / (end - start)
    wave = HEIGHT * np.where(phase < 1, SHAPES["wave"](phase), 0)[:, None]
    stages = np.where(times % (block + PAUSE) < block, "task", None)
    found = vga.measure(np.hstack([wave + noise, wave - noise]), stages, repetition_time=seconds)
    maps, windows = found.maps["task"], (found.windows or found.short_windows)["task"]
    scores = (maps["cdf_vg_bottom"] - maps["cdf_vg_top"]).mean(axis=1), windows["asymmetry_vg"]
    return [abs(s.mean()) / s.std() * np.sqrt(STUDY_SECONDS / N_BLOCKS / block) for s in scores]


def main():
    print("| wave | " + " | ".join(f"{block} s" for block in BLOCKS) + " |")
    for name, waves in WAVES.items():
        worst = (
            np.max([shifts(time, block, *wave) for time in REPETITION_TIMES for wave in waves], 0)
            for block in BLOCKS
        )
        print(f"| {name} | " + " | ".join("{:.1f}, {:.1f}".format(*both) for both in worst) + " |")


if __name__ == "__main__":
    main()
