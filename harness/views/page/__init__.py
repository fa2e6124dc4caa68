"""The HTML templates, with their style sheet and scripts."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

_ENVIRONMENT = Environment(
    loader=PackageLoader("harness.views", "page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
# Every second part is an option such as --budget, which a browser would break at its hyphens.
_ENVIRONMENT.filters["around_options"] = re.compile(r"(?<!\S)(--[a-z][a-z-]*)").split


def template(name: str) -> Template:
    return _ENVIRONMENT.get_template(name)
