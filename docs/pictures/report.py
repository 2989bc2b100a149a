"""Photographs the report on made-up customers, for the README. It needs Chromium."""

import io
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import sync_playwright

import covey

WIDTH, HEIGHT = 760, 800

rng = np.random.default_rng(0)
segment = rng.choice(4, 2000, p=[0.42, 0.3, 0.2, 0.08])
customers = pd.DataFrame(
    {
        "age": rng.normal(np.array([27, 44, 64, 48])[segment], 4).round(),
        "visits": rng.normal(np.array([8, 26, 11, 38])[segment], 2.5).round().clip(1),
        "spend": rng.lognormal(np.array([5.0, 6.6, 6.1, 8.6])[segment], 0.3).round(2),
    }
)
result = covey.cluster(customers, value="spend")
result.rename(dict(enumerate(["Young browsers", "Regulars", "Retired", "Big spenders"])))

with TemporaryDirectory() as folder, sync_playwright() as playwright:
    result.report(path := Path(folder, "report.html"))
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
    page.goto(path.as_uri())
    top = page.screenshot()
    page.locator("#explore-figure").evaluate("figure => figure.scrollIntoView({block: 'center'})")
    page.locator(".scatterlayer .point").last.hover(force=True)
    shots = top, page.screenshot()

picture = Image.fromarray(np.hstack([Image.open(io.BytesIO(shot)) for shot in shots]))
picture.quantize(method=Image.Quantize.FASTOCTREE).save(Path(__file__).with_name("report.png"))
