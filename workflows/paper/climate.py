"""The paper's climate protocol, with its summary figures beside the published ones.

python workflows/paper/climate.py DAILY_TEMPERATURES.nc OUT_DIR
"""

import sys
from pathlib import Path

import pandas as pd

from vga_fmri.cli.series import main as vga_series

PUBLISHED = {
    "mean": "0.06 ± 0.03",
    "sd": "0.24 ± 0.05",
    "skewness": "-0.09 ± 0.02",
    "kurtosis": "-0.13 ± 0.04",
}


def main(grid, out_dir):
    if status := vga_series([str(grid), str(out_dir), "--window", "year"]):
        return status
    yearly = pd.read_csv(out_dir / "correlations.tsv", sep="\t").query(
        "measure == 'delta_vga_hvg' and window != 'all'"
    )
    for moment, published in PUBLISHED.items():
        r = yearly.loc[yearly["other"] == moment, "r"]
        print(
            f"yearly r of ΔVGA (HVG) with {moment}: {r.mean():.2f} ± {r.std():.2f} (paper: "
            f"{published})"
        )
    first = pd.read_csv(out_dir / "pca.tsv", sep="\t").query("measure == 'delta_vga_hvg'").iloc[0]
    print(
        f"variance in PC1 and PC2: {first.pc1_explained:.0%} and {first.pc2_explained:.0%} (paper: "
        "40% and 5%)"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:3])))
