"""The paper's finance protocol, and whether its two periods of turmoil stand apart.

    python workflows/paper/finance.py PRICES.csv OUT_DIR

PRICES.csv has ISO dates in its first column, and the daily price of a stock in each other one.
"""

import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from vga_fmri.cli.series import main as vga_series

PERIODS = (1998, 1999, 2000), (2009, 2010)


def separation(plane, years):
    """The distance from these years to the nearest other one, over their own diameter."""
    own, others = plane.loc[list(years)].to_numpy(), plane.drop(list(years)).to_numpy()
    return np.linalg.norm(own[:, None] - others, axis=-1).min() / pdist(own).max()


def main(prices, out_dir):
    if status := vga_series([str(prices), str(out_dir), "--window", "year"]):
        return status
    measures = pd.read_csv(out_dir / "measures.tsv", sep="\t").set_index(["series", "window"])
    returns = np.log(pd.read_csv(prices, index_col=0, parse_dates=True)).diff()
    measures["volatility"] = (returns.groupby(returns.index.year).std() * np.sqrt(252)).unstack()
    measures["variance ratio"] = np.exp(measures["ava"])
    for name, published in (("variance ratio", 0.085), ("volatility", 0.032)):
        r = measures["delta_vga_hvg"].corr(measures[name])
        print(f"r of ΔVGA (HVG) with {name}: {r:.3f} (paper: {published})")
    components = pd.read_csv(out_dir / "pca.tsv", sep="\t", index_col="window").dropna()
    plane = components.loc[components["measure"] == "delta_vga_hvg", ["pc1", "pc2"]]
    for years in PERIODS:
        found = separation(plane, years)
        rivals = [separation(plane, other) for other in combinations(plane.index, len(years))]
        print(
            f"{years[0]}–{years[-1]}: "
            f"{'a cluster of their own' if found > 1 else 'do not separate'} (gap over diameter "
            f"{found:.2f}; {np.mean(np.array(rivals) >= found):.0%} of all sets of {len(years)} "
            "years do as well)"
        )
    return 0


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:3])))
