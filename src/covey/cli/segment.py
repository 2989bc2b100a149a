"""covey segment"""

import json
import sys
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from covey.cli import options
from covey.cli.summary import Summary
from covey.cli.terminal import failure, printable, progress_bar

if TYPE_CHECKING:
    from covey.segmentation.result import Segmentation


class PixelMethod(StrEnum):
    KMEANS = "kmeans"
    GMM = "gmm"
    DBSCAN = "dbscan"


@dataclass(frozen=True)
class _Outputs:
    picture: Path | None
    labels: Path | None
    palette: Path | None
    masks: Path | None  # the start of each mask's name


def segment(
    photos: Annotated[
        list[Path], typer.Argument(help="Pictures: JPEG, PNG, TIFF, WebP and others.")
    ],
    k: options.AutoK = "auto",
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
    method: Annotated[
        PixelMethod, typer.Option(case_sensitive=False, help="How to cluster.")
    ] = PixelMethod.KMEANS,
    spatial: Annotated[
        float, typer.Option(min=0, help="How much position counts beside colour; try 0.5.")
    ] = 0,
    min_area: Annotated[
        int, typer.Option(min=0, help="Fold fragments of fewer pixels into their neighbours.")
    ] = 0,
    eps: Annotated[float | None, typer.Option(help="For dbscan: a distance in Delta E.")] = None,
    min_samples: Annotated[
        int | None, typer.Option(min=1, help="For dbscan: the pixels that make a colour common.")
    ] = None,
    page: Annotated[
        int | None, typer.Option(min=1, help="The page of a file that has several; 1 by default.")
    ] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Cluster a photo's pixels by colour, in CIELAB.

    With several photos, each output is a folder, or a name that each photo's own is added to.
    """
    from covey.choose.decide import checked
    from covey.groups import Recipe
    from covey.inputs.images.page import lift_pillow_limit
    from covey.inputs.images.read import read_picture
    from covey.outputs.files import check_outputs
    from covey.segmentation.result import Segmentation

    lift_pillow_limit()
    asked = options.unless_auto(k)
    recipe = checked(Recipe(method.value, asked, seed, None, eps, min_samples))
    inputs = [*photos, *filter(None, [truth])]
    if not any(photo.exists() for photo in photos):
        photos[0].stat()  # fails before any folder is made
    plans = _planned(photos, _Outputs(output, labels, palette, masks))
    check_outputs([path for p in plans for path in (p.picture, p.labels, p.palette)], inputs)
    results: list[dict[str, Any]] = []
    for photo, plan in zip(photos, plans, strict=True):
        try:
            with progress_bar() as progress:
                result = Segmentation(
                    read_picture(photo, page), recipe, spatial, min_area, progress
                )
                summary = _summary(result, asked, truth)
                progress("Writing", 0, None)
                written = _write(result, plan, inputs)
        except (OSError, ValueError, MemoryError) as error:
            message = failure(error)
            message = message if str(photo) in message else f"{photo}: {message}"
            if len(photos) == 1:
                raise ValueError(message) from None
            Summary.warn(message)
            results.append({"file": str(photo), "error": message})
            continue
        del result
        results.append({"file": str(photo), **summary.facts, "written": list(map(str, written))})
        if not as_json:
            print(f"\n{printable(str(photo))}\n" * (len(photos) > 1), end="")
            summary.show(False, *written)
    if as_json:
        print(json.dumps(results if len(photos) > 1 else results[0]))
    if any("error" in entry for entry in results):
        raise typer.Exit(1)


def _planned(photos: list[Path], asked: _Outputs) -> list[_Outputs]:
    from covey.outputs.pictures import check_labels_name, picture_format

    stems = [photo.stem for photo in photos]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{stem}-{place}" for place, stem in enumerate(stems, 1)]

    def named(path: Path | None, stem: str, ending: str) -> Path | None:
        if path and (path.is_dir() or not path.suffix):
            path.mkdir(parents=True, exist_ok=True)
            return path / f"{stem}{ending}"
        return path.with_stem(f"{path.stem}-{stem}") if path and len(photos) > 1 else path

    plans = [
        _Outputs(
            named(asked.picture, stem, "-segments.png"),
            named(asked.labels, stem, "-labels.png"),
            named(asked.palette, stem, "-palette.json"),
            asked.masks and asked.masks / (f"{stem}-mask" if len(photos) > 1 else "mask"),
        )
        for stem in stems
    ]
    if plans[0].picture:
        picture_format(plans[0].picture)
    check_labels_name(plans[0].labels)
    return plans


def _summary(result: "Segmentation", asked: int | None, truth: Path | None) -> Summary:
    pixels = result.labels.size
    summary = Summary(result.method, result.sizes.tolist(), result.visible, "pixel")
    summary.add_facts(result.facts, asked)
    summary.facts |= {"palette": list(map(asdict, result.palette))}
    summary.facts |= {"transparent": pixels - result.visible, "notes": result.notes}
    summary.sentences += result.notes
    if noise := summary.facts["noise"]:
        summary.sentences.append(f"Noise, left in its own colours: {noise:,} pixels.")
    summary.add_column("colour", [swatch.hex for swatch in result.palette])
    summary.swatches = [swatch.rgb for swatch in result.palette] if sys.stdout.isatty() else []
    if truth:
        summary.add_scores(result.scores(truth), str(truth))
    return summary


def _write(result: "Segmentation", plan: _Outputs, inputs: list[Path]) -> list[Path]:
    from covey.inputs.images.arrays import as_bytes
    from covey.outputs.files import check_outputs, replacing
    from covey.outputs.pictures import write_labels, write_picture

    written = [path for path in (plan.picture, plan.labels, plan.palette) if path]
    masks = [Path(f"{plan.masks}-{cluster}.png") for cluster in range(result.k) if plan.masks]
    if plan.masks:
        plan.masks.parent.mkdir(parents=True, exist_ok=True)
        check_outputs([*written, *masks], inputs)
        if (stale := Path(f"{plan.masks}-{result.k}.png")).exists():
            Summary.warn(f"{stale} and any later masks are left from another run")
    if plan.picture:
        write_picture(plan.picture, result.image)
    if plan.labels:
        write_labels(plan.labels, result.labels, [swatch.rgb for swatch in result.palette])
    if plan.palette:
        with replacing(plan.palette) as file:
            file.write(json.dumps(list(map(asdict, result.palette)), indent=2).encode())
    for cluster, path in enumerate(masks):
        mask = result.soft_mask if result.method == "gmm" else result.mask
        write_picture(path, as_bytes(mask(cluster)))
    return written + ([plan.masks.parent] if plan.masks else [])
