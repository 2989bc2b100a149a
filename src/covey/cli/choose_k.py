"""covey choose-k"""

import math
from typing import TYPE_CHECKING, Annotated

import typer

from covey.cli import options
from covey.cli.terminal import print_json, print_table, printable, progress_bar

if TYPE_CHECKING:
    from covey._types import Floats


def choose_k(
    file: options.TableFile,
    output: options.FigureFile = None,
    max_k: Annotated[int, typer.Option(min=2, max=1000, help="The largest k to try.")] = 20,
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
    """Show the evidence for each k, and for DBSCAN's eps."""
    from matplotlib.figure import Figure

    from covey import choose, plot
    from covey.choose.decide import Decider
    from covey.cli import table_output
    from covey.inputs.tables.prepare import Wishes, read_dataset
    from covey.inputs.tables.table import Hints
    from covey.outputs.files import check_outputs
    from covey.plot.save import check_figure_name, save_figure

    hints = Hints(separator, header, decimal, sheet, encoding, missing or ())
    check_outputs([output], [file])
    check_figure_name(output)
    with progress_bar() as progress:
        dataset = read_dataset(file, hints, Wishes(columns or (), ignore or (), scale, truth=truth))
        values = dataset.values
        if (structure := Decider(values, seed, progress).structure) is None:
            raise ValueError(f"{file} has too few distinct rows to choose k from")
        progress("Trying k-means", 0, None)
        kmeans = choose.kmeans_sweep(values, max_k, seed=seed)
        progress("Trying mixtures", 0, None)
        mixtures = choose.mixture_sweep(values, len(kmeans.ks), seed=seed)
        progress("Choosing eps", 0, None)
        eps = choose.choose_eps(values)
        if output:
            figure = Figure((11, 8), layout="constrained")
            axes = figure.subplots(2, 2).flat
            plot.elbow(kmeans, axes[0])
            plot.silhouettes(kmeans, axes[1])
            plot.criteria(mixtures, axes[2])
            plot.k_distances(eps, axes[3])
            save_figure(figure, output)

    curves = {
        "inertia": (_listed(kmeans.inertias), kmeans.elbow),
        "silhouette": (_listed(kmeans.silhouettes), kmeans.best_silhouette),
        "bic": (_listed(mixtures.bics), mixtures.best_bic),
        "icl": (_listed(mixtures.icls), mixtures.best_icl),
    }
    if as_json:
        facts = {
            "k": structure.k,
            "verdict": structure.verdict,
            "rows": len(values),
            "elbow": kmeans.elbow,
            "eps": eps.eps,
        }
        tables = {name: {"values": found, "best": best} for name, (found, best) in curves.items()}
        return print_json(
            {**facts, "ks": kmeans.ks.tolist(), **tables, **table_output.input_facts(dataset)},
            output,
        )

    print(*table_output.input_lines(dataset), "", sep="\n")
    shown = [("k", [str(k) for k in kmeans.ks])]
    for name, (found, best) in curves.items():
        cells = [
            "-" if value is None else f"{value:.3f}" if name == "silhouette" else f"{value:.6g}"
            for value in found
        ]
        cells += ["-"] * (len(kmeans.ks) - len(cells))
        shown.append(
            (f"{name}  ", [cell + (" *" if k == best else "  ") for k, cell in enumerate(cells, 1)])
        )
    print_table(shown)
    print(
        f"\nThe elbow is at {kmeans.elbow}. The silhouette favours {kmeans.best_silhouette}, "
        f"BIC {mixtures.best_bic} and ICL {mixtures.best_icl}. For DBSCAN, eps is {eps.eps:.3g}."
    )
    print(f"Left to itself, covey cluster takes k={structure.k}. {structure.reason}")
    if kmeans.silhouette_rows < len(values):
        print(f"Measured on {kmeans.rows:,} rows, and silhouettes on {kmeans.silhouette_rows:,}.")
    print(f"\nWrote {printable(str(output))}." if output else "\nAdd -o curves.png to draw them.")


def _listed(values: "Floats") -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]
