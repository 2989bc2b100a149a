"""The evidence for k, eps and the number of components."""

import math
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from covey._types import Array, Floats
from covey.choose import EpsChoice, KMeansSweep, MixtureSweep
from covey.drawing.palette import COLOURS
from covey.plot.style import styled


def _curve(ax: Axes, ks: Array, values: Floats, best: int, label: str, colour: str) -> None:
    ax.plot(ks, values, ".-", color=colour)
    ax.plot(best, values[best - 1], "o", color=colour, markersize=12, fillstyle="none", label=label)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    ax.legend(frameon=False)


def elbow(sweep: KMeansSweep, ax: Axes | None = None) -> Axes:
    """Inertia against k, on the log scale on which the elbow is found."""
    ax = styled(ax, "k", "inertia")
    _curve(ax, sweep.ks, sweep.inertias, sweep.elbow, f"elbow at {sweep.elbow}", COLOURS[0])
    ax.set(title="K-means: inertia", yscale="log" if sweep.inertias.min() > 0 else "linear")
    if ax.get_yscale() == "log":
        is_narrow = sweep.inertias.max() < 4 * sweep.inertias.min()
        is_wide = sweep.inertias.max() > 300 * sweep.inertias.min()
        ticks = ticker.LogLocator(subs=(1,) if is_wide else (1, 2, 5))
        ax.yaxis.set_major_locator(ticker.MaxNLocator(5) if is_narrow else ticks)
        ax.yaxis.set_major_formatter("{x:,g}")
        ax.yaxis.set_minor_formatter(ticker.NullFormatter())
    return ax


def silhouettes(sweep: KMeansSweep, ax: Axes | None = None) -> Axes:
    ax, best = styled(ax, "k", "silhouette (higher is better)"), sweep.best_silhouette
    _curve(ax, sweep.ks, sweep.silhouettes, best, f"best at {best}", COLOURS[2])
    ax.set_title("K-means: silhouette")
    return ax


def criteria(sweep: MixtureSweep, ax: Axes | None = None) -> Axes:
    ax = styled(ax, "k", "criterion (lower is better)")
    _curve(ax, sweep.ks, sweep.bics, sweep.best_bic, f"BIC, best at {sweep.best_bic}", COLOURS[0])
    _curve(ax, sweep.ks, sweep.icls, sweep.best_icl, f"ICL, best at {sweep.best_icl}", COLOURS[1])
    ax.set_title("Mixtures: BIC and ICL")
    return ax


def explained_variance(pca: Any, ax: Axes | None = None) -> Axes:
    """A fitted PCA's share of the variance in each component, and in all up to it."""
    ax = styled(ax, "component", "share of the variance")
    fractions = pca.explained_variance_ratio_
    numbers = np.arange(1, len(fractions) + 1)
    ax.stairs(fractions, np.append(0, numbers) + 0.5, fill=True, color=COLOURS[0], label="each")
    line = ".-" if len(fractions) < 40 else "-"
    ax.plot(numbers, fractions.cumsum(), line, color=COLOURS[1], label="so far")
    ax.set(title="PCA: explained variance", ylim=(0, 1.03))
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    ax.legend(frameon=False, loc="center right")
    return ax


def k_distances(choice: EpsChoice, ax: Axes | None = None) -> Axes:
    """The sorted distances that make rows core, with the plateau and the eps chosen in it."""
    ax = styled(ax, "share of the rows", f"distance that takes in {choice.min_samples} rows")
    fractions = np.linspace(0, 1, min(len(choice.k_distances), 2000))
    ax.plot(fractions, np.quantile(choice.k_distances, fractions), color=COLOURS[0])
    if choice.plateau[1] < math.inf:
        label = f"{choice.clusters} clusters"
        ax.axhspan(*choice.plateau, color=COLOURS[1], alpha=0.2, linewidth=0, label=label)
    ax.axhline(choice.eps, color=COLOURS[5], linestyle="--", label=f"eps {choice.eps:.3g}")
    ax.set_title("DBSCAN: k-distances and eps")
    ax.legend(loc="best", framealpha=0.9, edgecolor="none")
    return ax
