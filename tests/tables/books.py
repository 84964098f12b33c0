"""Workbooks for the tests, as bytes."""

import io
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import openpyxl

from tailwatch.tables import write_csv


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def edited(content, part, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members[part]
    return zipped(members | {part: members[part].replace(old, new)})


def csv_lines(frame):
    """The header, then each row, as `write_csv` writes them."""
    with TemporaryDirectory() as folder:
        write_csv(frame, file := Path(folder, "written.csv"))
        return file.read_text(encoding="utf-8-sig").splitlines()
