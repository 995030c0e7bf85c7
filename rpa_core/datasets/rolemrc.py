"""RoleMRC's test file: a role's system prompt, a question about some passages, and a reference reply."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from rpa_core.datasets.reading import Reading
from rpa_core.datasets.records import BadRecord, as_objects, as_text, read_records
from rpa_core.datasets.sources import Repository
from rpa_core.rollouts import Prompt, Turn

TASK = re.compile(
    r"role_(?P<range>related|unrelated)_mrc_(?P<act>answer|refused)_(?P<narration>with|no)_narration"
    r"(?:-(?P<suffix>special-content|special-format|2ndrefused|2ndanswer|refused))?"
)
REPOSITORY = Repository(
    "https://huggingface.co/datasets/Junrulu/RoleMRC/resolve", "main", "", {"roleMRC_test.jsonl": None}, "rolemrc"
)
"""No commit of it is known to us. What arrives is kept, and its content enters every fingerprint."""


def read_rolemrc(path: Path) -> Reading:
    (file,), _ = REPOSITORY.find_files(path)
    return read_records(file, partial(_read_record, file.stem))


def _read_record(stem: str, record: dict[str, Any], position: int) -> Reading:
    task = as_text(record.get("task"), "task")
    if not TASK.fullmatch(task):
        raise BadRecord(f"task: expected one such as role_related_mrc_answer_no_narration, but found '{task}'")
    if not (reference := as_text(record.get("reference"), "reference")):
        raise BadRecord("reference: missing or empty")
    system: list[str] = []
    turns: list[Turn] = []
    messages = as_objects(record.get("question"), "question")
    for message in messages:
        role, text = as_text(message.get("role"), "question.role"), as_text(message.get("content"), "question.content")
        if role.lower() not in ("system", "user", "assistant"):
            raise BadRecord(f"question.role: expected System, User or Assistant, but found '{role}'")
        if role.lower() == "system" and turns:
            raise BadRecord("question: a System message comes after the dialogue has begun")
        if text and role.lower() == "system":
            system.append(text)
        elif text:
            turns.append(Turn("user" if role.lower() == "user" else "character", text))
    if not turns or turns[-1].role != "user":
        raise BadRecord("question: the last message must be the user's")
    prompt = Prompt(f"{stem}:{position}", "", "", "\n".join(system), tuple(turns), reference=reference, column=task)
    return Reading((prompt,), 1, int(len(system) + len(turns) < len(messages)))
