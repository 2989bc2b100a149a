"""covey compare"""

from pathlib import Path
from typing import Any

import covey
from covey.cli import options, summary
from covey.cli.terminal import counted, print_json, progress_bar, table_lines

_SILHOUETTE_ROWS = 20_000
_OF_EACH = ("method", "k", "verdict", "rows", "sizes", "noise", "seconds", "reason")
_OF_THE_INPUT = ("columns", "left_out", "treatments", "skipped_lines")
_NOT_TAKEN = ("method", "pca", "alternative", "value")


@options.with_flags(*(name for name in options.FLAGS if name not in _NOT_TAKEN))
def compare(
    files: options.TableFiles,
    output: options.FigureFile = None,
    as_json: options.Json = False,
    **keywords: Any,
) -> None:
    """Run k-means, a mixture, DBSCAN, HDBSCAN and Ward side by side."""
    covey.check_outputs(files, figure=output)
    with progress_bar() as progress:
        results = covey.compare(files, **options.given(keywords), progress=progress)
        entries = [
            {key: result.to_dict()[key] for key in _OF_EACH}
            | {"scores": {"silhouette": result.silhouette(_SILHOUETTE_ROWS), **result.scores}}
            for result in results.values()
        ]
        if output:
            _draw(results, output)

    first = next(iter(results.values()))
    if as_json:
        inputs = {key: first.to_dict()[key] for key in _OF_THE_INPUT}
        return print_json({"results": entries, **inputs}, output)
    print(*summary.input_lines(first), "", sep="\n")
    keys = {"method": "method", "clusters": "k", "noise": "noise", "verdict": "verdict"}
    shown = {name: [str(entry[key]) for entry in entries] for name, key in keys.items()}
    for name in entries[0]["scores"]:
        found = [entry["scores"][name] for entry in entries]
        shown[name] = ["-" if score is None else f"{score:z.3f}" for score in found]
    shown["seconds"] = [f"{entry['seconds']:.3f}" for entry in entries]
    print(*table_lines(shown), "", *dict.fromkeys(entry["reason"] for entry in entries), sep="\n")
    if first.rows > _SILHOUETTE_ROWS:
        print(f"Silhouettes are of a sample of up to {_SILHOUETTE_ROWS:,} rows.")
    summary.show_written(output)
    if not output:
        print("\nAdd -o compare.png to draw them.")


def _draw(results: "dict[str, covey.Clustering]", path: Path) -> None:
    from matplotlib.figure import Figure

    down = -(-len(results) // 2)
    figure = Figure((11, 4.25 * down), layout="constrained")
    for place, (title, result) in enumerate(results.items(), 1):
        ax = result.plot(figure.add_subplot(down, 2, place))
        ax.set_title(f"{title}: {counted(result.k, 'cluster')}")
    covey.plot.save(figure, path)
