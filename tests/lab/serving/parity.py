"""Whether an export answers as `rpa chat` does. For a model of your own, in the folder that holds its workspace:

PYTHONPATH=CHECKOUT python -m tests.lab.serving.parity MODEL CHARACTER
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.lab.serving.commands import as_json

TURNS = ["Who are you?", "And what did you do today?"]


def chat_replies(model, character, limit, turns=TURNS):
    greedy = ["--temperature", 0, "--dtype", "float32", "--max-new-tokens", limit]
    rows = as_json("chat", model, "--character", character, *greedy, typed="\n".join(turns))
    return [{"reply": row["reply"], "prompt_tokens": row["prompt_tokens"]} for row in rows]


def stock_replies(folders, limit, turns=TURNS):
    job = json.dumps({"folders": list(map(str, folders)), "limit": limit, "turns": turns})
    command = [sys.executable, "-I", str(Path(__file__).with_name("stock.py"))]
    return json.loads(subprocess.run(command, input=job, stdout=subprocess.PIPE, text=True, check=True).stdout)


def main(model, character, limit=48):
    """One turn: a real reply may mention a key of the lorebook, which only `rpa chat` reads."""
    with TemporaryDirectory() as scratch:
        folders = [Path(scratch, "adapter"), Path(scratch, "merged")]
        as_json("export", model, folders[0], "--character", character)
        as_json("export", model, folders[1], "--character", character, "--merged")
        replies = [chat_replies(model, character, limit, TURNS[:1]), *stock_replies(folders, limit, TURNS[:1])]
    for name, own in zip(("rpa chat", "adapter", "merged"), replies, strict=True):
        print(f"{name}: {own}")
    same = all(own == replies[0] for own in replies)
    print("The same." if same else "They differ.")
    return not same


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
