"""HTML fragments, made by templates that escape everything put into them."""

from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from tailwatch.common.registry import TEMPLATES

_ENVIRONMENT = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


class Html(Markup):
    """Markup that displays itself in a notebook."""

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/html": f'<div class="tw mathjax_ignore">{self}</div>', "text/plain": ""}


def part(name: str, *arguments: Any, **named: Any) -> Html:
    """Render one macro of parts.html."""
    macros = _ENVIRONMENT.get_template("parts.html").module
    return Html(getattr(macros, name)(*arguments, **named))
