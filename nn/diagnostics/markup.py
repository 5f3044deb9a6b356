"""HTML from template strings: the one place where text is escaped."""

import html
from string.templatelib import Template, convert
from typing import Any


def render(content: Any) -> str:
    """A template, or a list of them, as HTML. Every value in it is escaped, unless written `{value:raw}`."""
    if isinstance(content, list):
        return "".join(map(render, content))
    if not isinstance(content, Template):
        return html.escape(str(content))
    pieces = []
    for part in content:
        if isinstance(part, str):
            pieces.append(part)
        elif part.format_spec == "raw":
            pieces.append(part.value)
        else:
            value = convert(part.value, part.conversion)
            pieces.append(render(format(value, part.format_spec) if part.format_spec else value))
    return "".join(pieces)
