"""Opening a page, and reading its print back."""

import io
import unicodedata

from pypdf import PdfReader

UNPACKED = """Promise.all(
    [...document.querySelectorAll("result-table")].map(table => table.loading)
).then(() => null)"""


def visit(page, address):
    page.goto(address)
    page.evaluate(UNPACKED)


def printed(pdf):
    """The PDF's text on one line, with ligatures taken apart."""
    text = " ".join(sheet.extract_text() for sheet in PdfReader(io.BytesIO(pdf)).pages)
    return " ".join(unicodedata.normalize("NFKC", text).split())
