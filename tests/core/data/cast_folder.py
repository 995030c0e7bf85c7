"""Cards and chats of our own, written as other programs write them."""

import base64
import io
import json
import zipfile
import zlib

from rpa_core.config.data import PromptSettings
from rpa_core.data.prompts.messages import messages
from rpa_core.data.readers.folder import read_cast

PLAIN = PromptSettings(form="plain").style(taught=False)
WORDS = [
    "bee",
    "O'Brien",
    "café",
    "蜜蜂",
    "🐝",
    '"so"',
    "a,b",
    "x;y",
    "50%",
    "\\n",
    "3.10",
    "No",
    "{x}",
    "a\u2028b",
    "<b>",
]


def phrase(chance):
    return " ".join(["The", *chance.choices(WORDS, k=chance.randint(1, 6)), f"end{chance.randrange(10**6)}"])


def card(version=2, **fields):
    data = {"name": "Mira", "description": "Keeps bees."} | fields
    return data if version == 1 else {"spec": f"chara_card_v{version}", "spec_version": f"{version}.0", "data": data}


def jsonl(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def openai(*turns, **more):
    return {"messages": [{"role": role, "content": text} for role, text in turns], **more}


def tavern(*lines, character="Mira"):
    return jsonl({"user_name": "Ann", "character_name": character, "chat_metadata": {}}, *lines)


def said(name, text, **more):
    return {"name": name, "is_user": name == "Ann", "is_system": False, "mes": text} | more


def chunk(kind, body):
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


def png(kind="tEXt", *, after=False, **cards):
    """Pillow writes the image and its text chunks."""
    from PIL import Image, PngImagePlugin

    info = PngImagePlugin.PngInfo()
    for keyword, value in cards.items():
        text = base64.b64encode(json.dumps(value, ensure_ascii=False).encode()).decode()
        if kind.startswith("iTXt"):
            info.add_itxt(keyword, text, "en", "card", zip=kind.endswith("z"))
        else:
            info.add_text(keyword, text, zip=kind == "zTXt")
    stream = io.BytesIO()
    Image.new("RGB", (2, 2)).save(stream, "PNG", pnginfo=None if after else info)
    image = stream.getvalue()
    return image[:-12] + b"".join(chunk(*one[:2]) for one in info.chunks) + image[-12:] if after else image


def charx(value, name="card.json", method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        archive.writestr("assets/icon/images/main.png", b"not read")
        archive.writestr(name, value if isinstance(value, str) else json.dumps(value))
    return stream.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def read(folder, files):
    return read_cast(write(folder, files))


def seen(prompt):
    return [(message["role"], message["content"]) for message in messages(prompt, PLAIN)]


def reasons(cast):
    return {record.where.rpartition("/")[2]: record.reason for record in cast.rejected}
