"""The HTML templates, with their style sheets and scripts."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from harness.analysis.causes import WHY
from harness.views.palette import OUTLINES

_OPTION = re.compile(r"(?<!\S)(--[a-z][a-z-]*)")


def _split_at_options(text: str) -> list[str]:
    """Split text so that every second part is a command-line option, such as --budget.

    The templates mark up the options as code, because a browser would otherwise break the line at
    their hyphens.
    """
    return _OPTION.split(text)


_ENVIRONMENT = Environment(
    loader=PackageLoader("harness.views", "page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters["split_at_options"] = _split_at_options
_ENVIRONMENT.globals["why"] = WHY
_ENVIRONMENT.globals["outlines"] = OUTLINES


def template(name: str) -> Template:
    """Return the Jinja template with this file name, from this folder."""
    return _ENVIRONMENT.get_template(name)
