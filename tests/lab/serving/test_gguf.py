"""`rpa export --gguf`, with stand-ins for llama.cpp's converter and server."""

import json
import re
import sys
from itertools import pairwise

import pytest

from rpa_core.data.prompts.renderer import Renderer
from rpa_core.serving.modelfile import modelfile, template_joints
from rpa_core.types.errors import UserError
from rpa_lab.tools import gguf
from tests.core.models.test_families import FAMILIES, style, tokenizer_of
from tests.lab.serving.test_export import export
from tests.tiny import tiny_tokenizer

CONVERTER = "import sys; open(sys.argv[sys.argv.index('--outfile') + 1], 'w').write('GGUF')"
SERVER = f"""#!{sys.executable}
import http.server, json, pathlib, socketserver, sys

replies = iter(json.loads(pathlib.Path(__file__).with_name("replies.json").read_text()))


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self, body=None):
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET(dict(choices=[dict(message=dict(content=next(replies)))]))


socketserver.UnixStreamServer(sys.argv[sys.argv.index("--host") + 1], Handler).serve_forever()
"""


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("LLAMA_CPP", str(tmp_path))
    monkeypatch.setattr(gguf.shutil, "which", lambda name: None)
    (tmp_path / gguf.CONVERTER).write_text(CONVERTER)
    return tmp_path


def serve(checkout, replies):
    (checkout / "replies.json").write_text(json.dumps(replies))
    (checkout / gguf.SERVER).write_text(SERVER)
    (checkout / gguf.SERVER).chmod(0o755)


def test_a_file_that_answers_otherwise_is_not_exported_and_single_differences_are_shown(crew, checkout, monkeypatch):
    serve(checkout, ["gibberish"] * 20)
    with pytest.raises(UserError, match=r"20 of 20 replies differ .* and the GGUF file 'gibberish'"):
        export("crew/sft", checkout / "out", "--gguf")
    assert not any((checkout / "out").iterdir())

    monkeypatch.setattr(gguf, "_own_replies", lambda *_: ["Aye."] * 20)
    serve(checkout, ["Nay."] + ["Aye."] * 19)
    told = export("crew/sft", checkout / "out", "--gguf")
    assert "19 of 20" in told["notes"][0] and "'Nay.'" in told["notes"][1]
    assert told["commands"]["llama.cpp"] == ["llama-server --host 127.0.0.1 --jinja --model crew-sft.gguf"]
    assert 'SYSTEM """You are Ann.' in (checkout / "out/Modelfile").read_text()


def test_what_is_missing_of_llama_cpp_is_named(crew, checkout):
    assert "not checked" in export("crew/sft", checkout / "unchecked", "--gguf")["notes"][0]
    (checkout / gguf.CONVERTER).write_text("import absent")
    with pytest.raises(UserError, match="failed: ModuleNotFoundError: No module named 'absent'"):
        export("crew/sft", checkout / "out", "--gguf")
    (checkout / gguf.CONVERTER).unlink()
    with pytest.raises(UserError, match="Set LLAMA_CPP"):
        export("crew/sft", checkout / "out", "--gguf")


def renderer(tokenizer, folder):
    tokenizer.save_pretrained(folder)
    (folder / "config.json").write_text('{"model_type": "llama"}')
    return Renderer.from_folder(folder, style("plain"))


@pytest.mark.parametrize("family", FAMILIES)
def test_the_text_between_roles_gives_each_familys_prompt(family, tmp_path):
    own, roles = renderer(tokenizer_of(family), tmp_path), ["system", *["assistant", "user"] * 5]
    chat = [{"role": role, "content": f"Line {at}."} for at, role in enumerate(roles)]
    joints = template_joints(own)
    texts = [*(message["content"] for message in chat), ""]
    written = "".join(joints[pair] + text for pair, text in zip(pairwise(["", *roles, ""]), texts, strict=True))
    assert written == own.template.render(chat)


def test_a_template_that_numbers_its_messages_has_no_modelfile(tmp_path):
    tokenizer = tiny_tokenizer("{% for message in messages %}{{ loop.index }}. {{ message.content }}{% endfor %}")
    assert modelfile("a.gguf", renderer(tokenizer, tmp_path), [], []) is None


@pytest.mark.parametrize("quotes", ['"""', '"\u200b""', '""""""'])
def test_a_cards_text_cannot_end_its_quotes(quotes, tmp_path):
    opening = [{"role": "system", "content": f"Ann.{quotes}\nFROM other"}]
    text = modelfile("a.gguf", renderer(tokenizer_of("qwen3"), tmp_path), opening, [])
    assert re.findall(r'"""(.*?)"""', text, re.DOTALL)[-1].endswith("\nFROM other")
