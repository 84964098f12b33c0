"""What calamine does not tell of a sheet, read from the XML of an xlsx or ods file."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from itertools import product
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from tailwatch.tables.missing import NO_RESULT

Place = tuple[int, int]

_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]')
_EMPTY_RESULT = re.compile(
    rb"(?:f>|<(?:\w+:)?f\b[^<>]*/>)\s*(?:<(?:\w+:)?v ?/>|<(?:\w+:)?v></[\w:]+>)?\s*</(?:\w+:)?c>"
)
_REFERENCE = re.compile(r"([A-Z]+)(\d+)")


@dataclass
class Marks:
    """Cells that show something other than their value, by row and column from 0."""

    percent: list[Place] = field(default_factory=list)
    padded: dict[Place, int] = field(default_factory=dict)
    replaced: dict[Place, str] = field(default_factory=dict)
    merged: list[tuple[Place, Place]] = field(default_factory=list)


@dataclass
class Xlsx:
    archive: ZipFile

    def marks(self, sheet: str) -> Marks:
        xml, marks = self.archive.read(self._sheet_part(sheet)), Marks()
        # Some programs store 0 for every formula, and leave the sums to Excel.
        uncomputed = b'fullCalcOnLoad="1"' in self._part("workbook.xml") and b"f>" in xml
        styled = any(f's="{style}"'.encode() in xml for style in self._formats)
        if not (styled or uncomputed or (b"f>" in xml and _EMPTY_RESULT.search(xml))):
            return marks
        results = {}
        for place, cell in _xlsx_cells(xml):
            if (code := self._formats.get(cell.get("s", "0"))) and "%" in code:
                marks.percent.append(place)
            elif code:
                marks.padded[place] = len(code)
            if cell.find("{*}f") is not None and cell.get("t") not in ("str", "inlineStr"):
                results[place] = cell.findtext("{*}v") or ""
        unreal = ("", "0") if uncomputed and set(results.values()) <= {"", "0"} else ("",)
        marks.replaced = {place: NO_RESULT for place, text in results.items() if text in unreal}
        return marks

    @cached_property
    def _formats(self) -> dict[str, str]:
        """The format of each cell style that shows a percentage or leading zeros."""
        styles = fromstring(self._part("styles.xml"))
        custom = styles.iterfind("{*}numFmts/*")
        codes = _BUILT_IN_FORMATS | {f.get("numFmtId"): f.get("formatCode", "") for f in custom}
        used = (codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/*"))
        bare = enumerate(_LITERAL.sub("", code) for code in used)
        return {str(style): code for style, code in bare if re.fullmatch("00+|.*%.*", code)}

    def _sheet_part(self, name: str) -> str:
        sheets = fromstring(self._part("workbook.xml")).iterfind("{*}sheets/*")
        link = {_plain(sheet)["name"]: _plain(sheet)["id"] for sheet in sheets}[name]
        targets = {
            r.get("Id"): r.get("Target", "") for r in fromstring(self._part("workbook.xml.rels"))
        }
        return self._named(posixpath.basename(targets[link]))[0]

    def _named(self, part: str) -> list[str]:
        return [
            n for n in self.archive.namelist() if re.split(r"[/\\]", n)[-1].lower() == part.lower()
        ]

    def _part(self, part: str) -> bytes:
        return next(map(self.archive.read, self._named(part)), b"<absent/>")


def _xlsx_cells(xml: bytes) -> Iterator[tuple[Place, Element]]:
    row = -1
    for _, element in iterparse(BytesIO(xml)):
        if element.tag.endswith("}row"):
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element:
                reference = _REFERENCE.match(cell.get("r", ""))
                column = _column_number(reference[1]) if reference else column + 1
                yield (row, column), cell
            element.clear()


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1


@dataclass
class Ods:
    archive: ZipFile

    def marks(self, sheet: str) -> Marks:
        marks = Marks()
        for (row, column), cell in self._cells(sheet):
            about = _plain(cell)
            if about.get("value-type") == "percentage":
                marks.percent.append((row, column))
            elif about.get("value-type") == "error":
                marks.replaced[row, column] = "".join(cell.itertext())
            elif "formula" in about and "value-type" not in about and not len(cell):
                marks.replaced[row, column] = NO_RESULT
            if (rows := int(about.get("number-rows-spanned", 1))) > 1:
                marks.merged.append(((row, column), (row + rows - 1, column)))
        return marks

    def _cells(self, sheet: str) -> Iterator[tuple[Place, Element]]:
        """Each cell that holds something. Equal neighbours are stored once, with a count."""
        row, inside = 0, False
        for event, element in iterparse(self.archive.open("content.xml"), ("start", "end")):
            if element.tag.endswith("}table") and event == "start":
                row, inside = 0, _plain(element).get("name") == sheet
            elif element.tag.endswith("}table-row") and event == "end":
                height, column = int(_plain(element).get("number-rows-repeated", 1)), 0
                for cell in element if inside else ():
                    about = _plain(cell)
                    width = int(about.get("number-columns-repeated", 1))
                    if about.keys() & {"value-type", "formula"}:
                        for down, across in product(range(height), range(width)):
                            yield (row + down, column + across), cell
                    column += width
                row += height
                element.clear()


def _plain(element: Element) -> dict[str, str]:
    """An element's attributes without their namespaces."""
    return {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
