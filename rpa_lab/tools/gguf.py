"""Converting exported weights to GGUF with llama.cpp's converter, and checking the file through `llama-server`."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx2

from rpa_assets.launchers.supervisor import supervised
from rpa_core.data.prompts.renderer import Renderer
from rpa_core.types.errors import UserError
from rpa_core.types.messages import Message

CONVERTER, SERVER = "convert_hf_to_gguf.py", "llama-server"
REPLY_TOKENS = 32
QUESTIONS = (
    *("Who are you?", "Hello.", "What do you do all day?", "Where do you live?", "Tell me a story."),
    *("My name is Robin. What is my name?", "Are you an AI?", "What are you afraid of?", "I disagree with you."),
    *("*knocks twice* May I come in?", "What's 17 × 3?", "Can you help me?\nIt is urgent.", "Who do you trust?"),
    *('She said "never". Was she right?', "Qu'est-ce que tu as mangé ?", "你是谁？", "I won! 🎉", "Why?"),
    *("What happened yesterday?", "Goodbye for now."),
)
"""Among them are line breaks, quotes, digits and other scripts, on which two tokenizers most often differ."""


@dataclass(frozen=True)
class Difference:
    question: str
    expected: str
    served: str

    def __str__(self) -> str:
        return f"To {self.question!r}, the model says {self.expected!r}, and the GGUF file {self.served!r}."


def find_converter() -> str:
    if not (found := _find(CONVERTER)):
        raise UserError(f"--gguf needs llama.cpp's {CONVERTER}. Set LLAMA_CPP to a checkout of llama.cpp.")
    return found


def convert(folder: Path, gguf: Path) -> None:
    """Write a folder's whole weights as GGUF, in float32: 16 bits would round some of a merged adapter away."""
    command = [sys.executable, find_converter(), str(folder), "--outtype", "f32", "--outfile", str(gguf)]
    done = subprocess.run([*command, "--model-name", gguf.stem], capture_output=True, text=True, check=False)
    if done.returncode:
        raise UserError(f"llama.cpp's {CONVERTER} failed: {_last_line(done.stderr)}")


def check_replies(folder: Path, gguf: Path, renderer: Renderer, opening: Sequence[Message]) -> list[Difference] | None:
    """Where the file's greedy replies differ from the weights'. None without `llama-server`. Raises if most do."""
    if not (server := _find(SERVER)):
        return None
    chats = [renderer.template.taken([*opening, Message(role="user", content=text)]) for text in QUESTIONS]
    prompts = [renderer.tokenizer.encode(renderer.template.render(chat), add_special_tokens=False) for chat in chats]
    theirs = _served_replies(server, gguf, chats, max(map(len, prompts)) + 2 * REPLY_TOKENS)
    replies = map(Difference, QUESTIONS, _own_replies(folder, renderer.tokenizer, prompts), theirs)
    differences = [one for one in replies if one.expected != one.served]
    if 2 * len(differences) > len(QUESTIONS):
        share = f"{len(differences)} of {len(QUESTIONS)}"
        raise UserError(f"Nothing is exported, since {share} replies differ through {SERVER}. {differences[0]}")
    return differences


def _find(name: str) -> str | None:
    checkout = os.environ.get("LLAMA_CPP")
    places = [Path(checkout, below, name).expanduser() for below in ("", "build/bin")] if checkout else []
    return next((str(place) for place in places if place.is_file()), shutil.which(name))


def _own_replies(folder: Path, tokenizer: Any, prompts: Sequence[list[int]]) -> list[str]:
    import torch

    from rpa_core.inference.local.sampler import LocalSampler
    from rpa_core.inference.sampler import Request, Sampling
    from rpa_core.models.policy import Policy, load_network
    from rpa_core.models.weights import Weights

    policy = Policy(load_network(Weights(folder), torch.device("cpu"), torch.float32), torch.float32)
    stops = frozenset(policy.network.generation_config.eos_token_id)
    requests = [Request(tuple(prompt), 1, 0) for prompt in prompts]
    groups = LocalSampler(policy).sample(requests, Sampling(REPLY_TOKENS, stops, temperature=0))
    return [_comparable(tokenizer.decode(rollout.tokens, skip_special_tokens=True)) for (rollout,) in groups]


def _served_replies(server: str, gguf: Path, chats: Sequence[list[Message]], context: int) -> list[str]:
    """Ask as a chat client does, so that the file's template, tokenizer and stop tokens are checked too."""
    options = ["--jinja", "--reasoning-format", "none", "--ctx-size", str(context), "--parallel", "1"]
    options += ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"]
    with served(server, gguf, options) as client:
        return [_ask(client, chat) for chat in chats]


@contextmanager
def served(server: str, gguf: Path, options: Sequence[str]) -> Iterator[httpx2.Client]:
    """Run `llama-server` on a Unix socket, and give a client of it once it is ready."""
    with TemporaryDirectory() as scratch, Path(scratch, "log").open("w+", errors="replace") as log:
        socket = f"{scratch}/server.sock"
        command = [server, "--model", str(gguf), "--host", socket, *options]
        client = httpx2.Client(transport=httpx2.HTTPTransport(uds=socket), base_url="http://localhost", timeout=None)
        with supervised(command, stdout=log, stderr=subprocess.STDOUT) as process, client:
            while not _is_ready(client):
                if process.poll() is not None:
                    log.seek(0)
                    raise UserError(f"{SERVER} cannot load the GGUF file: {_last_line(log.read())}")
                time.sleep(0.2)
            yield client


def _is_ready(client: httpx2.Client) -> bool:
    with suppress(httpx2.TransportError):
        return client.get("/health").is_success
    return False


def _ask(client: httpx2.Client, chat: list[Message]) -> str:
    body = {"messages": chat, "temperature": 0, "max_tokens": REPLY_TOKENS}
    try:
        response = client.post("/v1/chat/completions", json=body)
    except httpx2.TransportError as error:
        raise UserError(f"{SERVER} stopped while it answered: {error}") from None
    return _comparable(response.json()["choices"][0]["message"]["content"] if response.is_success else response.text)


def _comparable(reply: str) -> str:
    """The reply without the half character at which it may have been cut off."""
    return reply.rstrip("\ufffd").strip()


def _last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2]
