"""covey choose-k"""

import math
from itertools import zip_longest
from typing import Annotated, Any

import typer

import covey
from covey.cli import options, summary
from covey.cli.terminal import print_json, printable, progress_bar, table_lines

_OF_THE_RESULT = ("k", "verdict", "rows", "columns", "left_out", "treatments", "skipped_lines")
_FEWEST_ROWS = 10


@options.with_flags(
    *(name for name in options.COLUMNS if name not in ("weights", "value")), *options.READ, "seed"
)
def choose_k(
    files: options.TableFiles,
    output: options.FigureFile = None,
    max_k: Annotated[int, typer.Option(min=2, max=1000, help="The largest k to try.")] = 20,
    as_json: options.Json = False,
    **keywords: Any,
) -> None:
    """Show the evidence for each k, and for DBSCAN's eps."""
    covey.check_outputs(files, figure=output)
    choose, seed = covey.choose, keywords["seed"]
    with progress_bar() as progress:
        result = covey.cluster(files, **options.given(keywords), progress=progress)
        if len(values := result.features) < _FEWEST_ROWS or (values == values[0]).all():
            raise ValueError(f"{files[0]} has too few distinct rows to choose k from")
        progress("Trying k-means", 0, None)
        kmeans = choose.kmeans_sweep(values, max_k, seed=seed)
        progress("Trying mixtures", 0, None)
        mixtures = choose.mixture_sweep(values, len(kmeans.ks), seed=seed)
        progress("Building Ward's tree", 0, None)
        ward = choose.ward_sweep(values, len(kmeans.ks), seed=seed)
        progress("Choosing eps", 0, None)
        eps = choose.choose_eps(values)
        if output:
            from matplotlib.figure import Figure

            plot = covey.plot
            figure = Figure((11, 8), layout="constrained")
            axes = figure.subplots(2, 2).flat
            plot.elbow(kmeans, axes[0])
            plot.silhouettes(kmeans, axes[1])
            plot.criteria(mixtures, axes[2])
            plot.k_distances(eps, axes[3])
            plot.save(figure, output)

    curves = {
        "inertia": (_listed(kmeans.inertias), kmeans.elbow),
        "silhouette": (_listed(kmeans.silhouettes), kmeans.best_silhouette),
        "bic": (_listed(mixtures.bics), mixtures.best_bic),
        "icl": (_listed(mixtures.icls), mixtures.best_icl),
        "ward": (_listed(ward.heights), ward.best),
    }
    if as_json:
        facts = {key: result.to_dict()[key] for key in _OF_THE_RESULT}
        facts |= {"elbow": kmeans.elbow, "eps": eps.eps, "ks": kmeans.ks.tolist()}
        tables = {name: {"values": found, "best": best} for name, (found, best) in curves.items()}
        return print_json(facts | tables, output)

    print(*summary.input_lines(result), "", sep="\n")
    shown = {"k": [str(k) for k in kmeans.ks]}
    for name, (found, best) in curves.items():
        form = ".3f" if name == "silhouette" else ".6g"
        shown[f"{name}  "] = [
            ("-" if value is None else format(value, form)) + (" *" if k == best else "  ")
            for k, value in zip_longest(kmeans.ks, found)
        ]
    print(*table_lines(shown), sep="\n")
    print(
        f"\nThe elbow is at {kmeans.elbow}. The silhouette favours {kmeans.best_silhouette}, "
        f"BIC {mixtures.best_bic} and ICL {mixtures.best_icl}. For DBSCAN, eps is {eps.eps:.3g}."
    )
    sample = f", on {ward.rows:,} rows," if ward.rows < len(values) else ""
    print(f"Ward's tree{sample} has its widest gap at k={ward.best}.")
    print(f"Left to itself, covey cluster takes k={result.k}. {result.reason}")
    if kmeans.silhouette_rows < result.rows:
        print(f"Measured on {kmeans.rows:,} rows, and silhouettes on {kmeans.silhouette_rows:,}.")
    print(f"\nWrote {printable(str(output))}." if output else "\nAdd -o curves.png to draw them.")


def _listed(values: Any) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]
