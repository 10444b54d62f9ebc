"""The `preview` command: one page that needs no other file. All text from a source passes through `_text`."""

import html
from argparse import Namespace
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from .. import Reader
from ._columns import Scan, numbers_in
from ._describe import abridge, type_of
from ._pictures import Box, Picture, blank_picture, boxes_in, pictures_in
from ._sources import Sources
from ._summary import Statistics, Summary, figure
from ._targets import Targets
from ._terminal import counted, printable

_BINS = 32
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
    with Sources(arguments.sources) as sources, Targets(arguments.force, arguments.sources) as targets:
        draft = Path(targets.add(arguments.output))
        with draft.open("w", encoding="utf-8", newline="\n") as page:
            page.writelines(f"{part}\n" for part in _page(sources, arguments.records, arguments.features))


def _page(sources: Sources, records: int, features: list[str] | None) -> Iterator[str]:
    summary = Summary(sources, statistics=True, features=features)
    title = _text(Path(summary.files[0][0]).name)
    yield f"{_HEAD}\n<title>{title}</title>\n<h1>{title}</h1>\n{_table(summary.facts())}"
    if not summary.features:
        return
    header, *rows = summary.feature_rows(statistics=True)
    yield f"<h2>Features</h2>\n{_table(rows, header)}"
    if histograms := _histograms(sources, summary):
        yield f'<h2>Histograms</h2>\n<div class="row">{"".join(map(_Histogram.to_html, histograms))}</div>'
    yield "<h2>First records</h2>"
    with Reader(sources.rewound(), features=features) as reader:
        for index, example in enumerate(islice(reader, records)):
            values = [(name, type_of(value), abridge(value, 100)) for name, value in example.items()]
            yield f"<article><h3>Record {index}</h3>\n{''.join(_galleries(example))}{_table(values)}</article>"


def _text(text: str) -> str:
    return html.escape(printable(text))


def _table(rows: Sequence[Sequence[str]], header: Sequence[str] = ()) -> str:
    lines = [[f"<th>{_text(cell)}</th>" for cell in header]] if header else []
    lines += [[f"<td>{_text(cell)}</td>" for cell in row] for row in rows]
    body = "\n".join(f"<tr>{''.join(cells)}</tr>" for cells in lines)
    return f'<div class="table"><table>{body}</table></div>'


class _Histogram:
    def __init__(self, name: str, statistics: Statistics) -> None:
        self.name, self._low, self._high = name, statistics.low, statistics.high
        # Each bin of integers covers equally many of them, or some bins would stand out for no reason.
        self._step = (self._high - self._low) // _BINS + 1 if isinstance(self._low + self._high, int) else None
        bins = (self._high - self._low) // self._step + 1 if self._step else _BINS if self._high > self._low else 1
        self._counts = np.zeros(bins, np.int64)

    def add(self, values: Any) -> None:
        if self._step:
            places = (values.astype(np.uint64) - np.uint64(self._low % 2**64)) // np.uint64(self._step)
        else:
            # Halves, since the distance between two doubles can overflow.
            halves, span = values[np.isfinite(values)].astype(np.float64) / 2, self._high / 2 - self._low / 2
            places = (halves - self._low / 2) / (span or 1) * _BINS
        bins = len(self._counts)
        self._counts += np.bincount(places.clip(0, bins - 1).astype(np.intp), minlength=bins)

    def to_html(self) -> str:
        bars, step = [], self._step or self._high / _BINS - self._low / _BINS
        for place, count in enumerate(self._counts.tolist()):
            if count:
                height = max(100 * count / self._counts.max(), 1.5)
                shape = f'x="{place + 0.05}" y="{100 - height:.1f}" width="0.9" height="{height:.1f}"'
                tip = f"from {figure(self._low + place * step)}: {counted(count, 'value')}"
                bars.append(f"<rect {shape}><title>{tip}</title></rect>")
        return (
            f'<figure class="histogram"><figcaption>{_text(self.name)}</figcaption>'
            f'<svg viewBox="0 0 {len(self._counts)} 100" preserveAspectRatio="none">{"".join(bars)}</svg>'
            f"<small><span>{figure(self._low)}</span><span>{figure(self._high)}</span></small></figure>\n"
        )


def _histograms(sources: Sources, summary: Summary) -> list[_Histogram]:
    """A second pass, now that the ranges are known."""
    features = summary.features.items()
    found = {name: _Histogram(name, feature.statistics) for name, feature in features if feature.statistics.finite}
    for columns in Scan(sources, summary.selected) if found else ():
        for name in columns.keys() & found.keys():
            for values in numbers_in(columns[name]):
                found[name].add(values)
    return list(found.values())


def _galleries(example: dict[str, Any]) -> Iterator[str]:
    galleries = {name: pictures for name, value in example.items() if (pictures := pictures_in(value))}
    single = [name for name, pictures in galleries.items() if len(pictures) == 1]
    boxed = next((name for name in ("image/encoded", "image") if name in single), single[0] if single else None)
    if not galleries and boxes_in(example, 1, 1):
        galleries, boxed = {"boxes": [blank_picture(example)]}, "boxes"
    for name, pictures in galleries.items():
        boxes = boxes_in(example, pictures[0].width, pictures[0].height) if name == boxed else []
        side = 360 if boxes else 150 if len(pictures) > 1 else 224
        figures = "".join(_figure(picture, boxes, side) for picture in pictures)
        yield f'<small>{_text(name)}</small><div class="row">{figures}</div>\n'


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
