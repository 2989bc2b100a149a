"""The plot and the animation of covey cluster."""

from pathlib import Path

from matplotlib.figure import Figure

from covey.groups import Reduction
from covey.outcome import Study
from covey.plot.animation import Animation, check_animation_name
from covey.plot.save import check_figure_name, save_figure
from covey.plot.steps import steps_to
from covey.result import Clustering


def check_wishes(plot: Path | None, animate: Path | None, method: str) -> None:
    check_figure_name(plot)
    if animate:
        check_animation_name(animate)
        if method not in ("kmeans", "gmm"):
            raise ValueError("--animate shows the steps of --method kmeans or --method gmm")


def draw(study: Study, plot: Path | None, animate: Path | None) -> None:
    if plot:
        figure = Figure((7.5, 5.5), layout="constrained")
        Clustering(study).plot(figure.add_subplot())
        save_figure(figure, plot)
    if animate:
        values, recipe = study.dataset.values, study.decision.recipe
        is_scaled = any("standardised" in column.use for column in study.dataset.columns)
        names = [name + ", scaled" * is_scaled for name in study.preparation.names]
        if recipe.pca:
            values, names = Reduction.of(values, recipe.pca).scores, ["component 1", "component 2"]
        Animation(values, steps_to(values, recipe), names).save(animate)
