"""The `preview` command: a web page of a source's features, their histograms and the first records.

The page has no scripts and needs no other file, so it can be sent to anyone. All text from a source passes through
`_text`, so none can become markup.
"""

import html
from argparse import Namespace
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from .._convert.sources import Sources
from .._convert.summary import Histogram, describe_sources, histograms
from .._convert.text import counted, printable
from ._commands import open_sources, open_targets
from ._pictures import Box, Picture, blank_picture, boxes_in, pictures_in
from ._tables import fact_rows, feature_rows, figure, value_rows
from ._terminal import PROGRESS, target_named

_VALUE_WIDTH = 100
# The longer side of a picture on the page, in pixels.
_SIDE_WITH_BOXES = 360
_SIDE_OF_FRAME = 150
_SIDE_ALONE = 224
# In percent of the tallest bar, so that a bin with a single value still shows.
_LOWEST_BAR = 1.5
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --line: #8884; --accent: #3b7dd8 }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 90rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem; overflow-wrap: anywhere } h2 { margin-top: 2rem } h3 { margin: 0 0 .5rem }
.table { overflow-x: auto } table { border-collapse: collapse }
th, td { text-align: left; vertical-align: top; padding: .2rem 1rem .2rem 0; border-bottom: 1px solid var(--line) }
td { font: 12px/1.7 ui-monospace, monospace; white-space: pre }
.row { display: flex; flex-wrap: wrap; gap: .75rem; align-items: flex-start; margin: .25rem 0 .75rem }
figure { margin: 0; max-width: 100% } figcaption, small { font-size: 12px; opacity: .8; overflow-wrap: anywhere }
.histogram { width: 15rem; margin: 0 1rem .5rem 0 } .histogram small { display: flex; justify-content: space-between }
svg { display: block; width: 100%; height: 4.5rem; fill: var(--accent); border-bottom: 1px solid var(--line) }
article { border: 1px solid var(--line); border-radius: 6px; padding: 1rem; margin: 1rem 0 }
.picture { position: relative; background: var(--line); max-width: 100% }
.picture img { display: block; width: 100%; height: 100% } .enlarged img { image-rendering: pixelated }
.box { position: absolute; box-sizing: border-box; border: 2px solid #ffd400; outline: 1px solid #0008 }
.box span { position: absolute; background: #ffd400; color: #000; font-size: 11px; padding: 0 3px; white-space: pre }
</style>"""


def preview(arguments: Namespace) -> None:
    with open_sources(arguments) as sources, open_targets(arguments) as targets:
        draft = Path(targets.add(target_named(arguments.output)))
        with draft.open("w", encoding="utf-8", newline="\n") as page:
            page.writelines(f"{part}\n" for part in _page(sources, arguments.records, arguments.features))


def _page(sources: Sources, records: int, features: list[str] | None) -> Iterator[str]:
    """The parts of the page, in order."""
    description = describe_sources(sources, stats=True, features=features, progress=PROGRESS)
    title = _text(Path(description["files"][0]["path"]).name)
    yield f"{_HEAD}\n<title>{title}</title>\n<h1>{title}</h1>\n{_table(fact_rows(description))}"
    if not description["features"]:
        return
    header, *rows = feature_rows(description, stats=True)
    yield f"<h2>Features</h2>\n{_table(rows, header)}"
    if found := histograms(sources, description, features, PROGRESS):
        charts = "".join(_chart(name, histogram) for name, histogram in found.items())
        yield f'<h2>Histograms</h2>\n<div class="row">{charts}</div>'
    yield "<h2>First records</h2>"
    with sources.examples(features) as reader:
        for index, example in enumerate(islice(reader, records)):
            galleries = "".join(_galleries(example))
            values = _table(value_rows(example, _VALUE_WIDTH))
            yield f"<article><h3>Record {index}</h3>\n{galleries}{values}</article>"


def _text(text: str) -> str:
    return html.escape(printable(text))


def _table(rows: Sequence[Sequence[str]], header: Sequence[str] = ()) -> str:
    lines = [[f"<th>{_text(cell)}</th>" for cell in header]] if header else []
    lines += [[f"<td>{_text(cell)}</td>" for cell in row] for row in rows]
    body = "\n".join(f"<tr>{''.join(cells)}</tr>" for cells in lines)
    return f'<div class="table"><table>{body}</table></div>'


def _chart(name: str, histogram: Histogram) -> str:
    """A histogram as an SVG that is one unit wide for each bin, and 100 high."""
    counts = histogram.counts.tolist()
    bars = []
    for place, count in enumerate(counts):
        if count:
            height = max(100 * count / max(counts), _LOWEST_BAR)
            shape = f'x="{place + 0.05}" y="{100 - height:.1f}" width="0.9" height="{height:.1f}"'
            tip = f"from {figure(histogram.low + place * histogram.width)}: {counted(count, 'value')}"
            bars.append(f"<rect {shape}><title>{tip}</title></rect>")
    return (
        f'<figure class="histogram"><figcaption>{_text(name)}</figcaption>'
        f'<svg viewBox="0 0 {len(counts)} 100" preserveAspectRatio="none">{"".join(bars)}</svg>'
        f"<small><span>{figure(histogram.low)}</span><span>{figure(histogram.high)}</span></small></figure>\n"
    )


def _galleries(example: dict[str, Any]) -> Iterator[str]:
    """A row of pictures for each feature that has any. The record's boxes are drawn on one of them."""
    galleries = {name: pictures for name, value in example.items() if (pictures := pictures_in(value))}
    if not galleries and boxes_in(example, 1, 1):
        galleries = {"boxes": [blank_picture(example)]}
    boxed_feature = _boxed_feature(galleries)
    for name, pictures in galleries.items():
        boxes = boxes_in(example, pictures[0].width, pictures[0].height) if name == boxed_feature else []
        if boxes:
            side = _SIDE_WITH_BOXES
        elif len(pictures) > 1:
            side = _SIDE_OF_FRAME
        else:
            side = _SIDE_ALONE
        figures = "".join(_figure(picture, boxes, side) for picture in pictures)
        yield f'<small>{_text(name)}</small><div class="row">{figures}</div>\n'


def _boxed_feature(galleries: dict[str, list[Picture]]) -> str | None:
    """The feature that the boxes belong to: a single picture, with a customary name if there is one."""
    single = [name for name, pictures in galleries.items() if len(pictures) == 1]
    for name in ("image/encoded", "image"):
        if name in single:
            return name
    return single[0] if single else None


def _figure(picture: Picture, boxes: list[Box], side: int) -> str:
    scale = side / max(picture.width, picture.height)
    style = f"width:{max(1, round(picture.width * scale))}px;aspect-ratio:{picture.width}/{picture.height}"
    content = f'<img src="{picture.url}" alt="{picture.caption}">' if picture.url else ""
    for box in boxes:
        place = (
            f"left:{box.left:.2%};top:{box.top:.2%};width:{box.right - box.left:.2%};height:{box.bottom - box.top:.2%}"
        )
        content += f'<div class="box" style="{place}"><span>{_text(box.label)}</span></div>'
    kind = "picture enlarged" if scale >= 2 else "picture"
    frame = f'<div class="{kind}" style="{style}">{content}</div>'
    return f"<figure>{frame}<figcaption>{picture.caption}</figcaption></figure>"
