"""How many participants a study needs, by the noise of a finished one.

    python workflows/ds003768-regions/planning.py OUT_DIR

The two halves of each participant's data give the variance that more minutes reduce. What is left
between participants is the part that they do not.
"""

import sys

import numpy as np
from scipy import stats

import vga_fmri as vga

MINUTES, EFFECTS, POWER = (5, 10, 20, 40), (0.005, 0.01, 0.02), 0.8
REPETITION_TIME = 2.1


def variances(cells):
    """Of one region's asymmetry: within a participant for one minute, and between participants."""
    minutes = cells["n_volumes"] * REPETITION_TIME / 60
    within = ((cells["asymmetry_vg_first_half"] - cells["asymmetry_vg"]) ** 2 * minutes).mean()
    total = cells.groupby(["stage", "region"])["asymmetry_vg"].var().mean()
    return within, max(total - (within / minutes).mean(), 0)


def participants(effect_in_sd, alpha):
    n = np.arange(6, 2000)
    power = stats.nct.sf(stats.t.isf(alpha / 2, n - 1), n - 1, effect_in_sd * np.sqrt(n))
    return n[np.argmax(power >= POWER)]


def main(out_dir):
    cells = vga.load(out_dir).table("regions").query("stage != 'N3'")
    within, between = variances(cells)
    print(f"SD in one minute: {within**0.5:.3f}; between participants: {between**0.5:.4f}\n")
    print("| usable minutes | " + " | ".join(map(str, EFFECTS)) + " |")
    for minutes in MINUTES:
        sd, alphas = np.sqrt(within / minutes + between), (0.05, 0.05 / cells["region"].nunique())
        needed = (" / ".join(str(participants(e / sd, a)) for a in alphas) for e in EFFECTS)
        print(f"| {minutes} | " + " | ".join(needed) + " |")


if __name__ == "__main__":
    main(sys.argv[1])
