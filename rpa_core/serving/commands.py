"""What an export holds, and the shell commands that serve it from inside its folder. It imports no torch."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from rpa_core.types.messages import Message


@dataclass(frozen=True)
class Exported:
    system_prompt: str
    opening: list[Message]
    """The system prompt, and the greeting if the card has one, in roles that the template takes."""
    stop_tokens: list[int]
    rank: int | None
    """Of an adapter."""
    caveats: list[str]


VLLM_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)
"""The only values that `--max-lora-rank` takes."""


LOOPBACK = ("--host", "127.0.0.1")


TEMPLATE, MODELFILE = "chat_template.jinja", "Modelfile"


@dataclass(frozen=True)
class Base:
    """What an adapter sits on: a name on the hub, or a user's folder."""

    name: str
    revision: str | None = None

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_absolute()

    def pinned(self) -> list[str]:
        return [self.name, *(["--revision", self.revision] if self.revision else [])]


def serving_commands(folder: Path, name: str, base: Base | None, rank: int | None) -> dict[str, list[str]]:
    """The commands for each program that can serve the export in `folder`."""
    commands = {"vllm": [vllm_command(name, base, rank)], "llama.cpp": llama_cpp_commands(name, base)}
    if (folder / f"{name}.gguf").exists():
        del commands["llama.cpp"][:-1]
    if (folder / MODELFILE).exists():
        commands["ollama"] = [f"ollama create {name.lower()}", f"ollama run {name.lower()}"]
    return commands


def vllm_command(name: str, base: Base | None, rank: int | None) -> str:
    if base is None or rank is None:
        # By default vLLM casts float32 to 16 bits, which rounds much of a merged adapter away.
        return shlex.join(["vllm", "serve", ".", "--served-model-name", name, "--dtype", "float32", *LOOPBACK])
    most = next((allowed for allowed in VLLM_RANKS if allowed >= rank), rank)
    ours = ["--chat-template", TEMPLATE, "--generation-config", "."]
    lora = ["--enable-lora", "--max-lora-rank", str(most), "--lora-modules", f"{name}=."]
    return shlex.join(["vllm", "serve", *base.pinned(), *LOOPBACK, *ours, *lora])


def llama_cpp_commands(name: str, base: Base | None) -> list[str]:
    """`LLAMA_CPP` names a checkout of llama.cpp, which has the converters."""
    own, server = f"{name}.gguf", ["llama-server", *LOOPBACK, "--jinja"]
    if base is None:
        return [_convert("hf", ".", own, precision="f32"), shlex.join([*server, "--model", own])]
    folder = base.name if base.is_folder else "base"
    return [
        *([] if base.is_folder else [shlex.join(["hf", "download", *base.pinned(), "--local-dir", folder])]),
        _convert("hf", folder, "base.gguf"),
        _convert("lora", ".", own, "--base", folder),
        shlex.join([*server, "--chat-template-file", TEMPLATE, "--model", "base.gguf", "--lora", own]),
    ]


def _convert(kind: str, folder: str, file: str, *more: str, precision: str = "f16") -> str:
    arguments = shlex.join([folder, *more, "--outtype", precision, "--outfile", file])
    return f'python "$LLAMA_CPP/convert_{kind}_to_gguf.py" {arguments}'
