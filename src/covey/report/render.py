"""Fills the templates."""

import re
from typing import Any

import jinja2

from covey import __version__
from covey.drawing.palette import COLOURS, colour_of
from covey.pipeline.messages import counted
from covey.pipeline.profiles import written


def _share(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def _words(name: str) -> list[str]:
    """The words of a name in snake_case, dotted.case or camelCase, between which it may wrap."""
    return re.split(r"(?<=[_./])(?=\D)|(?<=[a-z])(?=[A-Z][a-z])", name)


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("covey.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters |= {"written": written, "count": "{:,}".format, "share": _share}
_ENVIRONMENT.filters |= {"counted": counted, "words": _words}
_ENVIRONMENT.globals |= {"colour_of": colour_of, "hues": len(COLOURS), "version": __version__}


def render(template: str, **values: Any) -> str:
    return _ENVIRONMENT.get_template(template).render(values)
