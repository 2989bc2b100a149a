"""The curves that bear on the number of clusters, each with a sentence on how to read it."""

from dataclasses import dataclass, field

import numpy as np

from covey._types import Array
from covey.choose import choose_eps, kmeans_sweep, mixture_sweep
from covey.methods.dbscan import DEFAULT_MIN_SAMPLES, from_chords
from covey.model.fit import Fit
from covey.model.projection import leading_scores, sketch
from covey.report.charts import Chart, curve
from covey.rows.local import LocalRows

_SAMPLE_ROWS, _DENSITY_ROWS = 600, 3000
_MOST_K = 60
_MIXTURE_COLUMNS = 8
_FEWEST_ROWS = 12
_K = "number of clusters"


@dataclass(frozen=True)
class Evidence:
    """Charts with their captions. A measure that favours another k is only named."""

    charts: list[tuple[Chart, str]] = field(default_factory=list)
    dissent: dict[str, int] = field(default_factory=dict)  # each such measure's own k
    rows: int = (
        0  # how many a check made for the page rests on; 0 if the fit's own scores are shown
    )


def evidence_for_k(fit: Fit) -> Evidence:
    values, k, params = fit.values, fit.k, fit.params
    if params.method in ("auto", "graph") and not params.k:
        return _what_decided(fit)
    rows = LocalRows(values)
    if rows.count < _FEWEST_ROWS or (rows.low == rows.high).all():
        return Evidence()
    if not params.eps:
        size = _DENSITY_ROWS if fit.follows_density else max(_SAMPLE_ROWS, _FEWEST_ROWS * k)
        values = values[rows.even_sample(size, np.random.default_rng(params.seed))]
    if params.pca:
        values = leading_scores(values, params.pca)
    if fit.follows_density:
        return Evidence(_by_distance(fit, values), rows=len(values))
    return _by_count(fit, values, k) if k <= _MOST_K else Evidence()


def _what_decided(fit: Fit) -> Evidence:
    ks, scores = np.array(list(fit.scores_by_k)), np.array(list(fit.scores_by_k.values()))
    if len(ks) < 2 or ks[scores.argmax()] != fit.k:
        return Evidence()
    tried = "resolutions of the graph" if fit.method == "graph" else "groupings by several methods"
    caption = (
        f"Many {tried} were tried. The score is how well the best one with each number of "
        f"clusters agrees with all that did well. It is highest at {fit.k}, which decided."
    )
    names, is_long = (_K, "score, % of the best"), ks[-1] > _MOST_K
    chart = curve("Score", names, ks, 100 * scores / scores.max(), fit.k, is_long)
    return Evidence([(chart, caption)])


def _by_count(fit: Fit, values: Array, k: int) -> Evidence:
    most, seed = min(max(k + 4, 8), len(values) // 3), fit.params.seed
    sweep = kmeans_sweep(sketch(values, most), most, seed=seed)
    # A mixture for every k is slow, and more so in many columns.
    if fit.params.method == "gmm" and values.shape[1] <= _MIXTURE_COLUMNS:
        mixtures = mixture_sweep(values, most, seed=seed)
        misfit = mixtures.bics - mixtures.bics.min()
        measure, best = "the fit of bell-shaped groups", mixtures.best_bic
        first = (
            curve("Misfit", (_K, "misfit (BIC above the best)"), mixtures.ks, misfit, k),
            "How badly that many bell-shaped groups fit, with a charge for each one. Lower is "
            f"better, and the lowest is at {mixtures.best_bic}. A curved group takes several.",
        )
    else:
        left = 100 * sweep.inertias / sweep.inertias[0]
        measure, best = "the spread left in clusters", sweep.elbow
        first = (
            curve("Spread", (_K, "spread left in clusters, %"), sweep.ks, left, k),
            "More clusters always leave less spread. Look for the bend after which they add "
            f"little: it is sharpest at {sweep.elbow}.",
        )
    opinions = [(measure, best, first)]
    if np.isfinite(sweep.silhouettes).any():
        names = (_K, "distinctness (silhouette)")
        second = (
            curve("Distinctness", names, sweep.ks, sweep.silhouettes, k),
            "How much nearer rows are to their own cluster than to the next, if clusters are "
            f"round. Higher is better, and the highest is at {sweep.best_silhouette}.",
        )
        opinions.append(("the distinctness of round clusters", sweep.best_silhouette, second))
    return Evidence(
        [chart for _, best, chart in opinions if best == k],
        {measure: best for measure, best, _ in opinions if best != k},
        len(values),
    )


def _by_distance(fit: Fit, values: Array) -> list[tuple[Chart, str]]:
    params = fit.params
    needed = min(params.min_samples or DEFAULT_MIN_SAMPLES, len(values) - 1)
    choice = choose_eps(values, needed)
    steps = from_chords(np.append(choice.steps, choice.eps), params)
    ends = np.append(steps[steps > 0], params.eps or steps[-1])
    distances = np.geomspace(max(ends.min(), ends.max() / 1e4) / 1.5, ends.max() * 1.5, 150)
    counts = np.append(0, choice.counts)[np.searchsorted(steps[:-1], distances, "right")]
    names = (f"how near neighbours must be{' (km)' if params.on_globe else ''}", "large clusters")
    caption = (
        "Rows join up as neighbours are allowed further apart. A long flat stretch is a number of "
        "clusters that does not depend on the setting. Only those with 1% of the rows count here."
    )
    return [(curve("Clusters by distance", names, distances, counts, params.eps, True), caption)]
