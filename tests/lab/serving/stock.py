"""Greedy replies of exported models, from a process that cannot import this project. JSON in, JSON out.

Each model is loaded by the example in its own model card.
"""

import contextlib
import io
import json
import os
import re
import sys
from pathlib import Path

sys.modules["rpa_core"] = sys.modules["rpa_assets"] = None


def converse(limit, turns):
    example = re.findall(r"^```python\n(.*?)^```$", Path("README.md").read_text(), re.DOTALL | re.MULTILINE)[-1]
    made = {}
    with contextlib.redirect_stdout(io.StringIO()):
        exec(example.replace("max_new_tokens=256", "max_new_tokens=1"), made)
    tokenizer, model = made["tokenizer"], made["model"]
    chat, answers = json.loads(Path("messages.json").read_bytes()), []
    for turn in turns:
        chat.append({"role": "user", "content": turn})
        inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=True, return_tensors="pt")
        length = inputs["input_ids"].shape[1]
        tokens = model.generate(**inputs, max_new_tokens=limit, do_sample=False)[0, length:]
        reply = tokenizer.decode(tokens, skip_special_tokens=True).strip()
        chat.append({"role": "assistant", "content": reply})
        answers.append({"reply": reply, "prompt_tokens": length})
    return answers


if __name__ == "__main__":
    job, results = json.load(sys.stdin), []
    for folder in job["folders"]:
        os.chdir(folder)
        results.append(converse(job["limit"], job["turns"]))
    print(json.dumps(results))
