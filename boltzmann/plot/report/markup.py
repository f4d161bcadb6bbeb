"""The HTML of a page. Every function escapes the text that it is given."""

import base64
import html
from collections.abc import Iterable, Mapping
from typing import Any

from matplotlib.figure import Figure

from boltzmann.plot.canvas import png_from

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 76em; margin: 2em auto; padding: 0 1em }
p, ul, figcaption { max-width: 54em } li { margin: .35em 0 } h2 { margin-top: 1.8em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; display: block;
        overflow-x: auto }
td, th { padding: .25em .8em; border-bottom: 1px solid #ccc; text-align: left; vertical-align: top }
figure { margin: 1.6em 0 } figcaption { color: #444; margin-bottom: .4em }
.panels { display: flex; flex-wrap: wrap; gap: 1em }
.panels b { display: block; text-align: center }
.panels > div { flex: 0 1 auto; max-width: 100% } img { max-width: 100% }
@media (min-width: 50em) { .panels > div:not(:only-child) { max-width: calc(50% - .5em) } }
.problem { border-left: 4px solid #D55E00; padding-left: .6em }
"""
_PIXELS_PER_INCH = 92


def page(title: str, parts: Iterable[str]) -> bytes:
    """Put parts together."""
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
        f"<h1>{title}</h1>\n" + "\n".join(parts) + "</html>\n"
    ).encode()


def tagged(tag: str, text: object) -> str:
    """Wrap text in a tag."""
    return f"<{tag}>{html.escape(str(text))}</{tag}>"


def bullets(sentences: Iterable[str]) -> str:
    """List sentences."""
    return f"<ul>{''.join(tagged('li', each) for each in sentences)}</ul>"


def problems(found: Iterable[str]) -> str:
    """Mark each problem in the margin, once."""
    return "".join(f'<p class="problem">{html.escape(each)}</p>' for each in dict.fromkeys(found))


def facts(columns: Mapping[Any, Mapping[str, object]]) -> str:
    """Set the facts of several things side by side. A lone one needs no heading."""
    names = dict.fromkeys(name for own in columns.values() for name in own)
    lines = [[tagged("th", each) for each in ("", *columns)]] * (len(columns) > 1)
    lines += [
        [tagged("th", name), *(tagged("td", own.get(name, "")) for own in columns.values())]
        for name in names
    ]
    return f"<table>{''.join('<tr>' + ''.join(line) + '</tr>' for line in lines)}</table>"


def table(frame: Any, decimals: int = 2) -> str:
    """Show a frame with rounded numbers."""
    number = f"{{:.{decimals}f}}".format
    return str(frame.to_html(index=False, float_format=number, border=0, justify="left"))


def figure(caption: str, panels: Mapping[Any, Figure]) -> str:
    """Set figures side by side under one caption, each under its name unless that is empty."""
    parts = []
    for name, drawn in panels.items():
        source = f"data:image/png;base64,{base64.b64encode(png_from(drawn)).decode()}"
        width = round(_PIXELS_PER_INCH * drawn.get_figwidth())
        image = f'<img alt="{html.escape(caption)}" width="{width}" src="{source}">'
        parts.append(f"<div>{tagged('b', name) if name != '' else ''}{image}</div>")
    body = f'{tagged("figcaption", caption)}<div class="panels">{"".join(parts)}</div>'
    return f"<figure>{body}</figure>" if parts else ""
