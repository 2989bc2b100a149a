"""covey compare"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from covey.cli.options import (
    Decimal,
    FigureFile,
    Header,
    Ignore,
    Json,
    Seed,
    Separator,
    TableFile,
    Truth,
)
from covey.cli.terminal import counted, print_json, print_table, printable, progress_bar

if TYPE_CHECKING:
    from covey._types import Array, Labels
    from covey.tables.features import Features

_TITLES = {"kmeans": "K-means", "gmm": "Gaussian mixture", "dbscan": "DBSCAN", "hdbscan": "HDBSCAN"}
_SILHOUETTE_ROWS = 20_000


def compare(
    file: TableFile,
    output: FigureFile = None,
    k: Annotated[
        int | None, typer.Option("-k", "--clusters", min=1, help="For kmeans and gmm.")
    ] = None,
    eps: Annotated[float | None, typer.Option(help="For dbscan.")] = None,
    min_samples: Annotated[int | None, typer.Option(min=1, help="For dbscan and hdbscan.")] = None,
    min_cluster_size: Annotated[int | None, typer.Option(min=2, help="For hdbscan.")] = None,
    truth: Truth = None,
    ignore: Ignore = None,
    decimal: Decimal = None,
    separator: Separator = None,
    header: Header = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Run k-means, a mixture, DBSCAN and HDBSCAN side by side."""
    from covey.choose.decide import Decider, checked
    from covey.cli import table_input
    from covey.files import check_outputs
    from covey.grouping import Recipe, find_groups
    from covey.plot.save import check_figure_name

    recipes = [
        checked(Recipe("kmeans", k, seed)),
        checked(Recipe("gmm", k, seed)),
        checked(Recipe("dbscan", eps=eps, min_samples=min_samples)),
        checked(Recipe("hdbscan", min_samples=min_samples, min_cluster_size=min_cluster_size)),
    ]
    check_outputs([output], [file])
    check_figure_name(output)
    results: list[dict[str, Any]] = []
    labellings = {}
    with progress_bar() as progress:
        features = table_input.read_input(file, ignore, truth, separator, header, decimal)
        decider = Decider(features.values, seed, progress)
        for recipe, reason in map(decider.settled, recipes):
            started = time.perf_counter()
            groups = find_groups(features.values, recipe, progress=progress)
            seconds = time.perf_counter() - started
            labellings[recipe.method] = labels = groups.labels
            scores = {
                "silhouette": _silhouette(features.values, labels),
                **table_input.truth_scores(features, labels),
            }
            results.append(
                {
                    "method": recipe.method,
                    "k": len(groups.centres),
                    "verdict": decider.verdict_on(groups),
                    "rows": len(labels),
                    "sizes": groups.sizes.tolist(),
                    "noise": int((labels < 0).sum()),
                    "scores": scores,
                    "seconds": seconds,
                    "reason": reason,
                }
            )
        if output:
            _draw(features, labellings, output)

    if as_json:
        return print_json({"results": results, **table_input.input_facts(features)}, output)
    print(*map(printable, table_input.input_sentences(features)), "", sep="\n")
    columns = [
        (name, [str(result[key]) for result in results])
        for name, key in (
            ("method", "method"),
            ("clusters", "k"),
            ("noise", "noise"),
            ("verdict", "verdict"),
        )
    ]
    for name in results[0]["scores"]:
        found = [result["scores"][name] for result in results]
        columns.append((name, ["-" if score is None else f"{score:.3f}" for score in found]))
    print_table([*columns, ("seconds", [f"{result['seconds']:.3f}" for result in results])])
    print("", *dict.fromkeys(result["reason"] for result in results), sep="\n")
    if len(features.values) > _SILHOUETTE_ROWS:
        print(f"Silhouettes are of a sample of {_SILHOUETTE_ROWS:,} rows.")
    print(f"\nWrote {printable(str(output))}." if output else "\nAdd -o compare.png to draw them.")


def _silhouette(values: "Array", labels: "Labels") -> float | None:
    import numpy as np

    from covey.metrics import silhouette_score

    few = np.random.default_rng(0).permutation(len(labels))[:_SILHOUETTE_ROWS]
    return (
        silhouette_score(values[few], labels[few])
        if len(set(labels[few].tolist()) - {-1}) > 1
        else None
    )


def _draw(features: "Features", labellings: dict[str, "Labels"], path: Path) -> None:
    from matplotlib.figure import Figure

    from covey import plot
    from covey.plot.save import save_figure

    figure = Figure((11, 8.5), layout="constrained")
    for ax, (method, labels) in zip(figure.subplots(2, 2).flat, labellings.items(), strict=True):
        plot.clusters(features.values, labels, features.names, ax)
        ax.set_title(f"{_TITLES[method]}: {counted(int(labels.max()) + 1, 'cluster')}")
    save_figure(figure, path)
