"""A card's JSON out of PNG and CHARX files, and other programs' cards under the specification's field names."""

import binascii
import struct
import zipfile
import zlib
from base64 import b64decode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rpa_core.data.readers.records import MAX_MEGABYTES, BadRecord, as_text, lookup
from rpa_core.data.reading import Notice

MAX_UNPACKED_MEGABYTES = 20
_MAX_UNPACKED = MAX_UNPACKED_MEGABYTES * 1_000_000
_TOO_LARGE = f"the card unpacks to more than the limit of {MAX_UNPACKED_MEGABYTES} MB"
_PNG = b"\x89PNG\r\n\x1a\n"
_KEYWORDS = (b"ccv3", b"chara")
"""The first that is present wins."""
_OTHER_IMAGES = {b"\xff\xd8\xff": "JPEG", b"RIFF": "WebP", b"GIF8": "GIF"}
_BLURB = "its `description` is a blurb for people, and is left out, since it is a character of"


def png_text(path: Path) -> str:
    _check_size(path)
    kind, body = _card_chunk(path.read_bytes())
    try:
        if kind == b"zTXt":
            body = _inflate(body[1:])
        elif kind == b"iTXt":
            _language, _translated_keyword, text = body[2:].split(b"\0", 2)
            body = _inflate(text) if body[0] else text
        if len(body) > _MAX_UNPACKED:
            raise BadRecord(_TOO_LARGE)
        # Some editors leave out base64's padding, and some write the JSON as it is.
        return _decode(body if body.lstrip().startswith(b"{") else b64decode(body + b"=="))
    except (zlib.error, binascii.Error, ValueError):
        raise BadRecord("the image's card is damaged: it is not JSON in base64. Export it again") from None


def charx_text(path: Path) -> str:
    _check_size(path)
    try:
        with zipfile.ZipFile(path) as archive:
            entry = archive.getinfo("card.json")
            if entry.flag_bits & 1:
                raise BadRecord("the archive is encrypted")
            # Python unpacks the other methods without a bound.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise BadRecord("card.json is compressed by a method other than deflate. Export the card again")
            if entry.file_size > _MAX_UNPACKED:
                raise BadRecord(_TOO_LARGE)
            with archive.open(entry) as file:
                return _decode(file.read(_MAX_UNPACKED))
    except KeyError:
        raise BadRecord("the archive has no card.json at its root") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        raise BadRecord(f"not a whole zip archive, as a CHARX file must be ({error})") from None


def as_card_fields(data: Mapping[Any, Any]) -> tuple[Mapping[Any, Any], list[Notice]]:
    """Convert an Agnai, JanitorAI or Eliza card to the specification's fields. Unmatched fields keep their names."""
    if isinstance(lookup(data, "persona.attributes"), dict):
        return _agnai(data), [Notice(f"{_BLURB} Agnai")] if data.get("description") else []
    if data.get("personality") and "example_dialogs" in data and not {"first_mes", "greeting"} & data.keys():
        return _janitor(data), [Notice(f"{_BLURB} JanitorAI")] if data.get("description") else []
    if "bio" in data and not {"personality", "first_mes", "mes_example"} & data.keys():
        return _eliza(data), []
    return data, []


def _card_chunk(image: bytes) -> tuple[bytes, bytes]:
    """The type of the text chunk that holds the card, and what follows its keyword."""
    if not image.startswith(_PNG):
        other = next((name for start, name in _OTHER_IMAGES.items() if image.startswith(start)), None)
        found = f"a {other} image with a PNG's name" if other else "not a PNG image"
        raise BadRecord(f"{found}, so it holds no card. Export the card again as PNG or JSON")
    chunks: dict[bytes, tuple[int, int]] = {}
    start, kind = len(_PNG), b""
    while kind != b"IEND":
        if start + 8 > len(image):
            raise BadRecord("the image is cut off. Download or copy it again")
        length, kind = struct.unpack_from(">I4s", image, start)
        if not kind.isalpha():
            raise BadRecord("the image is damaged. Download or copy it again")
        end = start + 8 + length
        if kind in (b"tEXt", b"zTXt", b"iTXt"):
            chunks[image[start + 8 : min(end, start + 16)].partition(b"\0")[0].lower()] = (start, end)
        start = end + 4
    if not (keyword := next((keyword for keyword in _KEYWORDS if keyword in chunks), None)):
        raise BadRecord("the image holds no card. Editors and chat sites strip it: use the original file")
    start, end = chunks[keyword]
    chunk = image[start + 4 : end]
    if zlib.crc32(chunk) != int.from_bytes(image[end : end + 4]):
        raise BadRecord("the image's card is damaged: its checksum is wrong. Download or copy it again")
    return chunk[:4], chunk[5 + len(keyword) :]


def _inflate(packed: bytes) -> bytes:
    return zlib.decompressobj().decompress(packed, _MAX_UNPACKED + 1)


def _decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadRecord("the card inside is not UTF-8 text. Export it again") from None


def _check_size(path: Path) -> None:
    if (size := path.stat().st_size) > MAX_MEGABYTES * 1_000_000:
        raise BadRecord(f"the file has {size:,} bytes, and the limit is {MAX_MEGABYTES} MB")


def _agnai(data: Mapping[Any, Any]) -> dict[Any, Any]:
    attributes, book = data["persona"]["attributes"], data.get("characterBook")
    if isinstance(book, dict) and isinstance(book.get("entries"), list):
        entries = [_agnai_entry(entry) if isinstance(entry, dict) else entry for entry in book["entries"]]
        book = {"entries": entries, "scan_depth": book.get("scanDepth"), "token_budget": book.get("tokenBudget")}
    return _without(data, "kind", "persona", "characterBook", "insert") | {
        "description": attributes["text"] if attributes.keys() == {"text"} else attributes,
        "character_book": book,
        "character_note": lookup(data, "insert.prompt"),
    }


def _agnai_entry(entry: dict[Any, Any]) -> dict[Any, Any]:
    names = {"entry": "content", "keywords": "keys", "weight": "insertion_order", "secondaryKeys": "secondary_keys"}
    return {names.get(key, key): value for key, value in entry.items()}


def _janitor(data: Mapping[Any, Any]) -> dict[Any, Any]:
    return _without(data, "personality", "chat_name", "first_messages") | {
        "description": data["personality"],
        "nickname": data.get("chat_name"),
        "alternate_greetings": data.get("first_messages"),
    }


def _eliza(data: Mapping[Any, Any]) -> dict[Any, Any]:
    style = data.get("style")
    style = [*_listed(style.get("all")), *_listed(style.get("chat"))] if isinstance(style, dict) else style
    facts = [fact for key in ("description", "bio", "lore") for fact in _listed(data.get(key))]
    examples = [
        [_eliza_turn(message, data.get("name")) for message in _listed(example)]
        for example in _listed(data.get("messageExamples"))
    ]
    return _without(data, "bio", "lore", "topics", "style", "adjectives", "messageExamples") | {
        "description": "\n".join(as_text(fact, "bio") for fact in facts),
        "personality": {"traits": data.get("adjectives"), "style": style, "topics": data.get("topics")},
        "mes_example": examples,
    }


def _eliza_turn(message: Any, name: Any) -> dict[str, Any]:
    speaker = as_text(lookup(message, "user") or lookup(message, "name"), "messageExamples: user")
    is_own = speaker.casefold() in (str(name).casefold(), "{{agentname}}", "{{agent}}", "{{char}}")
    return {"character" if is_own else "user": lookup(message, "content.text")}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _without(data: Mapping[Any, Any], *keys: str) -> dict[Any, Any]:
    return {key: value for key, value in data.items() if key not in keys}
