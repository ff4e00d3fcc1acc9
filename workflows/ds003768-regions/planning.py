"""How many participants a study needs, by the noise of a finished one.

    python workflows/ds003768-regions/planning.py OUT_DIR

Participants differ in their minutes of data. How their scatter falls with those gives the variance
that more minutes reduce, and what is left is the variance between participants.
"""

import sys

import numpy as np
from scipy import optimize, stats

import vga_fmri as vga

MINUTES, EFFECTS, POWER = (5, 10, 20, 40), (0.005, 0.01, 0.02), 0.8
REPETITION_TIME = 2.1


def variances(cells):
    """Of one region's asymmetry: within a participant for one minute, and between participants."""
    minutes = cells["n_volumes"] * REPETITION_TIME / 60
    groups = cells.groupby(["stage", "region"])["asymmetry_vg"]
    squares = (cells["asymmetry_vg"] - groups.transform("mean")) ** 2
    # A square's own SD is proportional to its mean, which is nearly that to 1 / minutes.
    design = np.column_stack([np.ones(len(minutes)), minutes])
    return optimize.nnls(design, squares * minutes)[0]


def participants(effect_in_sd, alpha):
    n = np.arange(6, 20_000)
    power = stats.nct.sf(stats.t.isf(alpha / 2, n - 1), n - 1, effect_in_sd * np.sqrt(n))
    return n[np.argmax(power >= POWER)]


def main(out_dir):
    cells = vga.load(out_dir).table("regions").query("stage != 'N3' and n_volumes > 0")
    within, between = variances(cells)
    print(f"SD in one minute: {within**0.5:.3f}; between participants: {between**0.5:.4f}\n")
    print("| usable minutes | " + " | ".join(map(str, EFFECTS)) + " |")
    for minutes in MINUTES:
        sd, alphas = np.sqrt(within / minutes + between), (0.05, 0.05 / cells["region"].nunique())
        needed = (" / ".join(str(participants(e / sd, a)) for a in alphas) for e in EFFECTS)
        print(f"| {minutes} | " + " | ".join(needed) + " |")


if __name__ == "__main__":
    main(sys.argv[1])
