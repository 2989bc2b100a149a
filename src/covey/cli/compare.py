"""covey compare"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from covey.cli import options
from covey.cli.terminal import counted, print_json, print_table, printable, progress_bar

if TYPE_CHECKING:
    from covey._types import Array, Labels
    from covey.dataset import Dataset

_TITLES = {"kmeans": "K-means", "gmm": "Gaussian mixture", "dbscan": "DBSCAN", "hdbscan": "HDBSCAN"}
_SILHOUETTE_ROWS = 20_000


def compare(
    file: options.TableFile,
    output: options.FigureFile = None,
    k: Annotated[
        int | None, typer.Option("-k", "--clusters", min=1, help="For kmeans and gmm.")
    ] = None,
    eps: Annotated[float | None, typer.Option(help="For dbscan, in the columns' units.")] = None,
    min_samples: options.MinSamples = None,
    min_cluster_size: options.MinClusterSize = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    scale: options.Scale = None,
    truth: options.Truth = None,
    separator: options.Separator = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    missing: options.Missing = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Run k-means, a mixture, DBSCAN and HDBSCAN side by side."""
    from covey.choose.decide import Decider, checked
    from covey.cli import table_output
    from covey.grouping import find_groups
    from covey.groups import Recipe
    from covey.inputs.tables.prepare import Wishes, read_dataset
    from covey.inputs.tables.table import Hints
    from covey.outputs.files import check_outputs
    from covey.plot.save import check_figure_name

    recipes = [
        checked(Recipe("kmeans", k, seed)),
        checked(Recipe("gmm", k, seed)),
        checked(Recipe("dbscan", eps=eps, min_samples=min_samples)),
        checked(Recipe("hdbscan", min_samples=min_samples, min_cluster_size=min_cluster_size)),
    ]
    hints = Hints(separator, header, decimal, sheet, encoding, missing or ())
    check_outputs([output], [file])
    check_figure_name(output)
    results: list[dict[str, Any]] = []
    labellings = {}
    scale = scale or (options.Scaling.NONE if eps else None)
    with progress_bar() as progress:
        dataset = read_dataset(file, hints, Wishes(columns or (), ignore or (), scale, truth=truth))
        decider = Decider(dataset.values, seed, progress)
        for recipe, reason in map(decider.settled, recipes):
            started = time.perf_counter()
            groups = find_groups(dataset.values, recipe, progress=progress)
            seconds = time.perf_counter() - started
            labellings[recipe.method] = labels = groups.labels
            scores = {
                "silhouette": _silhouette(dataset.values, labels),
                **dataset.scores(labels),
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
            _draw(dataset, labellings, output)

    if as_json:
        return print_json({"results": results, **table_output.input_facts(dataset)}, output)
    print(*table_output.input_lines(dataset), "", sep="\n")
    shown = [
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
        shown.append((name, ["-" if score is None else f"{score:.3f}" for score in found]))
    print_table([*shown, ("seconds", [f"{result['seconds']:.3f}" for result in results])])
    print("", *dict.fromkeys(result["reason"] for result in results), sep="\n")
    if len(dataset.values) > _SILHOUETTE_ROWS:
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


def _draw(dataset: "Dataset", labellings: dict[str, "Labels"], path: Path) -> None:
    from matplotlib.figure import Figure

    from covey import plot
    from covey.plot.save import save_figure

    points = dataset.values
    points = dataset.preparation.original(points) if points.shape[1] <= 2 else points
    figure = Figure((11, 8.5), layout="constrained")
    for ax, (method, labels) in zip(figure.subplots(2, 2).flat, labellings.items(), strict=True):
        plot.clusters(points, labels, dataset.preparation.names, ax)
        ax.set_title(f"{_TITLES[method]}: {counted(int(labels.max()) + 1, 'cluster')}")
    save_figure(figure, path)
