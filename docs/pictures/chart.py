"""Draws the ratios in the table of races of docs/benchmarks.md, beside this file."""

import re
from pathlib import Path

from covey import plot
from covey.drawing.palette import colour_of

HERE = Path(__file__).parent

page = (HERE.parent / "benchmarks.md").read_text()
races = re.findall(r"^\| ((km|gmm|pca|db|hdb)-\S+) .*\| ([\d.]+) \| [\d.]+ \|$", page, re.MULTILINE)
names, families, ratios = zip(*races, strict=True)
colours = [colour_of(sorted(set(families)).index(family)) for family in families]
ax = plot.panels(1, size=(7, 4.6))[0]
ax.bar_label(ax.barh(names, [float(r) - 1 for r in ratios], left=1, color=colours), ratios)
ax.set(xscale="log", xlim=(1, 500), xlabel="the fastest right peer's time, over covey's")
ax.set_xticks([1, 10, 100], ["1", "10", "100"])
ax.invert_yaxis()
ax.figure.savefig(HERE / "races.png", dpi=90)
