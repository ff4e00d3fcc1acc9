"""Table 1 and Figures 3 and 4 of Hasson et al. (2018).

python workflows/paper/synthetic.py OUT_DIR
"""

import sys
from pathlib import Path

import numpy as np
from scipy import signal, stats

import vga_fmri as vga
from vga_fmri.drawing.figures import new_figure
from vga_fmri.drawing.page import VIEW_COLOURS

LENGTH = 2**17
GRAPHS = ("vg", "hvg")
NOISE_SERIES = 10


def logistic(n, mu=4.0, start=0.3141):
    """One orbit per value of `mu`, after a transient."""
    orbit = np.empty((n + 1000, *np.shape(mu)))
    orbit[0] = start
    for t in range(1, len(orbit)):
        orbit[t] = mu * orbit[t - 1] * (1 - orbit[t - 1])
    return orbit[1000:].T


def alternating(even, a, random):
    """The paper prints U[1 − a, a]; only U[1 − a, 1] gives both halves the same variance."""
    return np.column_stack([even, np.sqrt(12) * random.uniform(1 - a, 1, len(even))]).ravel()


def processes(random, a=0.2):
    """Each series, and whether the paper's Table 1 has VG, HVG and AVA show an asymmetry."""
    chaos, half = logistic(LENGTH), LENGTH // 2
    sine = np.sqrt(2) * a * np.sin(np.pi * np.arange(0, LENGTH, 2) / 20)
    return {
        "uniform white noise": (random.uniform(-1, 1, LENGTH), "no no no"),
        "red noise, r = 0.5": (
            signal.lfilter([1], [1, -0.5], random.normal(size=LENGTH)),
            "no no no",
        ),
        "power-law white noise, α = 4": (random.pareto(3, LENGTH) + 1, "no yes yes"),
        "logistic map": (chaos, "yes yes yes"),
        f"logistic map with noise, a = {a}": (chaos + random.uniform(-a, a, LENGTH), "yes yes yes"),
        f"selected pollution, a = {a}": (
            chaos + (chaos < 0.3) * random.uniform(0, a, LENGTH),
            "yes yes yes",
        ),
        f"alternating 1, a = {a}": (
            alternating(np.sqrt(8) * a * chaos[:half], a, random),
            "yes yes no",
        ),
        f"alternating 2, a = {a}": (alternating(sine, a, random), "yes yes no"),
    }


def measures(x):
    return np.array([vga.delta_vga(x, "vg"), vga.delta_vga(x, "hvg"), np.abs(vga.ava(x))])


def table_1(random):
    """A measure finds an asymmetry if it is three times what symmetric noise gives."""
    floor = measures(random.normal(size=(NOISE_SERIES, LENGTH))).max(axis=1)
    lines = [
        "| process | ΔVGA, VG | ΔVGA, HVG | abs. AVA | asymmetric here | in Table 1 |",
        "|---" * 6 + "|",
    ]
    lines.append("| noise floor | " + " | ".join(f"{v:.3f}" for v in floor) + " | | |")
    for name, (x, published) in processes(random).items():
        values = measures(x)
        found = " ".join("yes" if v else "no" for v in values > 3 * floor)
        cells = [
            name,
            *(f"{v:.3f}" for v in values),
            found,
            published + " (differs)" * (found != published),
        ]
        lines.append("| " + " | ".join(cells) + " |")
    return lines


def figure_3(random):
    figure, chaos = new_figure(7.5), logistic(LENGTH)
    rows = figure.subplots(3, 3)
    series = {"uniform white noise": random.random(LENGTH), "logistic map": chaos}
    for row, (name, x) in zip(rows, series.items(), strict=False):
        row[0].plot(x[:100], linewidth=0.8)
        row[0].set(title=name, xlabel="t")
        for axes, graph in zip(row[1:], GRAPHS, strict=True):
            shares = vga.degree_counts(x, graph, 25)[:, 2:-1] / LENGTH
            for (view, colour), share, marker in zip(
                VIEW_COLOURS.items(), shares, "^v", strict=True
            ):
                axes.semilogy(
                    range(2, 26),
                    np.where(share, share, np.nan),
                    marker,
                    color=colour,
                    label=view,
                    markersize=4,
                )
            axes.set(title=graph.upper(), xlabel="k", ylabel="P(k)")
    rows[0, 1].legend()
    amplitudes = np.linspace(0, 1, 21)
    polluted = chaos + amplitudes[:, None] * random.uniform(-1, 1, (len(amplitudes), LENGTH))
    rows[2, 0].plot(polluted[4, :100], linewidth=0.8)
    rows[2, 0].set(title="logistic map with noise, a = 0.2", xlabel="t")
    for axes, graph in zip(rows[2, 1:], GRAPHS, strict=True):
        axes.plot(amplitudes, vga.delta_vga(polluted, graph), "o-", markersize=4)
        axes.set(title=graph.upper(), xlabel="noise amplitude a", ylabel="ΔVGA", ylim=(0, None))
    return figure


def figure_4():
    mu = np.linspace(3.6, 4, 401)
    x = logistic(10_000, mu)
    lyapunov = np.log(np.abs(mu[:, None] * (1 - 2 * x))).mean(axis=1)
    distances = {graph: vga.delta_vga(x, graph) for graph in GRAPHS}
    figure = new_figure(4)
    axes = figure.subplots()
    for graph, distance in distances.items():
        axes.plot(mu, distance, linewidth=1, label=f"ΔVGA ({graph.upper()})")
    axes.plot(mu, lyapunov, color="black", linewidth=0.7, label="Lyapunov exponent")
    axes.set(xlabel="μ", ylim=(-0.6, None))
    axes.legend(ncols=3)
    indicators = {
        "Lyapunov exponent": (lyapunov, 0.22),
        "mean": (x.mean(axis=1), -0.104),
        "SD": (x.std(axis=1), 0.2),
        "skewness": (stats.skew(x, axis=1), -0.12),
        "kurtosis": (stats.kurtosis(x, axis=1), 0.158),
    }
    lines = ["| r of ΔVGA with | VG | HVG | in the paper |", "|---" * 4 + "|"]
    for name, (values, published) in indicators.items():
        found = (f"{np.corrcoef(distance, values)[0, 1]:.2f}" for distance in distances.values())
        lines.append(f"| {name} | {' | '.join(found)} | {published} |")
    return figure, lines


def main(out_dir):
    out_dir.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    scan, correlations = figure_4()
    text = "\n".join([*table_1(random), "", *correlations, ""])
    (out_dir / "tables.md").write_text(text, encoding="utf-8")
    figure_3(random).savefig(out_dir / "figure3.png")
    scan.savefig(out_dir / "figure4.png")
    print(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
