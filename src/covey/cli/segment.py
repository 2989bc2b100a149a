"""covey segment"""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

import covey
from covey.cli import options, summary
from covey.cli.terminal import counted, failure, printable, progress_bar, warn

_METHOD = options.FIT["method"]._replace(choices=("kmeans", "gmm", "dbscan"))
_EPS = options.FIT["eps"]._replace(type=float, help="For dbscan: a distance in Delta E.")
_MIN_SAMPLES = options.FIT["min_samples"]._replace(help="For dbscan: a common colour's pixels.")


class _Outputs(NamedTuple):
    picture: Path | None
    labels: Path | None
    palette: Path | None
    masks: Path | None  # the start of each mask's name


@options.with_flags("k", "seed", method=_METHOD, eps=_EPS, min_samples=_MIN_SAMPLES)
def segment(
    photos: Annotated[list[Path], typer.Argument(help="JPEG, PNG, TIFF, WebP or other pictures.")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="Write the picture in its k colours.")
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(help="Write each pixel's cluster: .png or .npy.")
    ] = None,
    masks: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write a mask for each cluster.")
    ] = None,
    palette: Annotated[Path | None, typer.Option(help="Write the palette as JSON.")] = None,
    truth: Annotated[
        Path | None, typer.Option(help="Score against a picture with one colour for each region.")
    ] = None,
    spatial: Annotated[
        float, typer.Option(min=0, help="How much position counts beside colour; try 0.5.")
    ] = 0,
    min_area: Annotated[
        int, typer.Option(min=0, help="Fold fragments of fewer pixels into their neighbours.")
    ] = 0,
    page: Annotated[
        int | None, typer.Option(min=1, help="The page of a file that has several; 1 by default.")
    ] = None,
    as_json: options.Json = False,
    **keywords: Any,
) -> None:
    """Cluster a photo's pixels by colour, in CIELAB.

    With several photos, each output is a folder, or a name that each photo's own is added to.
    """
    covey.lift_pillow_limit()
    settings = options.given(keywords | {"spatial": spatial, "min_area": min_area, "page": page})
    covey.options.FitParams.among(settings)  # what is wrong for all photos is said once
    inputs = [*photos, *filter(None, [truth])]
    if not any(photo.exists() for photo in photos):
        photos[0].stat()  # fails before any folder is made
    plans = _planned(photos, _Outputs(output, labels, palette, masks))
    others = [path for plan in plans[1:] for path in (plan.picture, plan.labels, plan.palette)]
    covey.check_outputs(
        inputs, plans[0].palette, *others, picture=plans[0].picture, labels=plans[0].labels
    )
    results: list[dict[str, Any]] = []
    for photo, plan in zip(photos, plans, strict=True):
        try:
            with progress_bar() as progress:
                result = covey.segment(photo, **settings, progress=progress)
                scores = result.scores(truth) if truth else {}
                progress("Writing", 0, None)
                written = _write(result, plan, inputs)
        except (OSError, ValueError, MemoryError) as error:
            message = failure(error)
            message = message if str(photo) in message else f"{photo}: {message}"
            if len(photos) == 1:
                raise ValueError(message) from None
            warn(message)
            results.append({"file": str(photo), "error": message})
            continue
        summary.warn_of_fit(result, keywords["k"], "pixel")
        results.append({"file": str(photo), **_facts(result, scores, written)})
        if not as_json:
            if len(photos) > 1:
                print(f"\n{printable(str(photo))}")
            _show(result, summary.score_lines(scores, truth))
            summary.show_written(*written)
        del result
    if as_json:
        print(json.dumps(results if len(photos) > 1 else results[0]))
    if any("error" in entry for entry in results):
        raise typer.Exit(1)


def _planned(photos: list[Path], asked: _Outputs) -> list[_Outputs]:
    stems = [photo.stem for photo in photos]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{stem}-{place}" for place, stem in enumerate(stems, 1)]

    def named(path: Path | None, stem: str, ending: str) -> Path | None:
        if path and (path.is_dir() or not path.suffix):
            path.mkdir(parents=True, exist_ok=True)
            return path / f"{stem}{ending}"
        return path.with_stem(f"{path.stem}-{stem}") if path and len(photos) > 1 else path

    return [
        _Outputs(
            named(asked.picture, stem, "-segments.png"),
            named(asked.labels, stem, "-labels.png"),
            named(asked.palette, stem, "-palette.json"),
            asked.masks and asked.masks / (f"{stem}-mask" if len(photos) > 1 else "mask"),
        )
        for stem in stems
    ]


def _facts(result: "covey.Segmentation", scores: Any, written: list[Path]) -> dict[str, Any]:
    return {
        "method": result.method,
        "k": result.k,
        "rows": result.visible,
        "sizes": result.sizes.tolist(),
        "noise": result.visible - int(result.sizes.sum()),
        "unlabelled": 0,
        **{name: fact if math.isfinite(fact) else None for name, fact in result.facts.items()},
        "palette": list(map(asdict, result.palette)),
        "transparent": result.labels.size - result.visible,
        "notes": result.notes,
        **({"scores": scores} if scores else {}),
        "written": list(map(str, written)),
    }


def _show(result: "covey.Segmentation", scores: list[str]) -> None:
    clusters, pixels = counted(result.k, "cluster"), counted(result.visible, "pixel")
    lines = [f"Found {clusters} in {pixels} with {result.method}.", *result.notes]
    if noise := result.visible - int(result.sizes.sum()):
        lines.append(f"Noise, left in its own colours: {noise:,} pixels.")
    print(*map(printable, lines + scores), sep="\n")
    colours = [swatch.hex for swatch in result.palette]
    summary.show_sizes(result.sizes.tolist(), result.visible, "pixel", {"colour": colours}, colours)


def _write(result: "covey.Segmentation", plan: _Outputs, inputs: list[Path]) -> list[Path]:
    written = [path for path in (plan.picture, plan.labels, plan.palette) if path]
    masks = [Path(f"{plan.masks}-{cluster}.png") for cluster in range(result.k) if plan.masks]
    if plan.masks:
        plan.masks.parent.mkdir(parents=True, exist_ok=True)
        covey.check_outputs(inputs, *written, *masks)
        if (stale := Path(f"{plan.masks}-{result.k}.png")).exists():
            warn(f"{stale} and any later masks are left from another run")
    if plan.picture:
        result.write(plan.picture)
    if plan.labels:
        result.write_labels(plan.labels)
    if plan.palette:
        result.write_palette(plan.palette)
    for cluster, path in enumerate(masks):
        result.write_mask(cluster, path)
    return [*written, plan.masks.parent] if plan.masks else written
