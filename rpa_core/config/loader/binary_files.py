"""Telling what a file that is not text seems to be, so that its refusal can say what to do."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path

_AS_CARD = "Export a card as PNG or JSON"
_UNPACK = "Unpack it first"
_SIGNATURES = {
    rb"\xff\xd8\xff": f"a JPEG image. {_AS_CARD}",
    rb"RIFF....WEBP": f"a WebP image. {_AS_CARD}",
    rb"GIF8[79]a": f"a GIF image. {_AS_CARD}",
    rb"\x89PNG": "a PNG image. The name of a card's image must end in .png",
    rb"PAR1": "a Parquet file. Its name must end in .parquet",
    rb"\xd0\xcf\x11\xe0": "an Excel or Word file of the old format. Save a sheet as CSV UTF-8",
    rb"PK\x03\x04.*?(xl/|opendocument\.spreadsheet)": "a spreadsheet. Save the sheet as CSV UTF-8",
    rb"PK\x03\x04.*?(word/|opendocument\.text)": "a Word document. Save a character as Markdown",
    rb"PK\x03\x04.*?characters/[^/]+/character\.json": f"a Backyard AI archive. {_AS_CARD}",
    rb"PK\x03\x04": f"a zip archive. {_UNPACK}",
    rb"\x1f\x8b": f"a gzip archive. {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"a Zstandard archive. {_UNPACK}",
    rb"%PDF-": "a PDF document. Save a character as Markdown",
    rb"SQLite format 3\0": "an SQLite database. Export a table as CSV",
}
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_UTF_16 = re.compile(rb"(?:[^\0]\0){8}|(?:\0[^\0]){8}")
SAMPLE_BYTES = 65_536


def binary_kind(path: Path) -> str:
    """What a binary file seems to be, and what to do about it. Empty for text, in whatever encoding."""
    with path.open("rb") as file:
        start = file.read(SAMPLE_BYTES)
    if known := next((kind for signature, kind in _SIGNATURES.items() if re.match(signature, start, re.DOTALL)), ""):
        return f"it seems to be {known}"
    if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or _UTF_16.match(start) or not _CONTROL.search(start):
        return ""
    return "it is a binary file of an unknown kind. Export its content as JSON or CSV"
