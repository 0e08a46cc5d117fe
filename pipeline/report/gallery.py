"""Draw a figure, unless the last report drew the same."""

from collections.abc import Collection
from contextlib import suppress

import cloudpickle
import matplotlib
import xxhash

from regnum.pipeline.report.blocks import Figure
from regnum.pipeline.report.drawing import to_svg
from regnum.storage.results.folder import Folder


class Gallery:
    """A *seal* is a hash of all that a figure is drawn from, and of its SVG, so a file that was edited is not used."""

    def __init__(self, folder: Folder, place: str, code: str, earlier_seals: Collection[str]) -> None:
        self._folder, self._place, self._code, self._earlier = folder, place, code, earlier_seals
        self.seals: list[str] = []

    def svg(self, figure: Figure) -> bytes:
        recipe = cloudpickle.dumps((self._code, matplotlib.__version__, figure.name, figure.data, figure.draw))
        svg = self._stored(figure.name)
        if _seal(recipe, svg) not in self._earlier:
            svg = to_svg(figure).encode()
        self.seals.append(_seal(recipe, svg))
        return svg

    def _stored(self, name: str) -> bytes:
        with suppress(FileNotFoundError):
            return self._folder.read(f"{self._place}/{name}.svg") if self._earlier else b""
        return b""


def _seal(recipe: bytes, svg: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(recipe + svg)
