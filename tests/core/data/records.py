"""Invented records in the benchmarks' formats."""

import json
import os
from pathlib import Path

import pytest

needs_real_data = pytest.mark.skipif(not os.environ.get("RPA_DATA_DIR"), reason="RPA_DATA_DIR is not set")


def real_data() -> Path:
    return Path(os.environ["RPA_DATA_DIR"])


def write_json(path: Path, value) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1), encoding="utf-8")
    return path


def dialogue(*turns):
    return [{"turn": n, "speaker": speaker, "utterance": text} for n, (speaker, text) in enumerate(turns)]


def characterbench_record(number=7, *, en=None, **zh):
    english = {
        "character_name": "Lan Zhou",
        "character_profile": "A ferry keeper.",
        "user_name": "Traveller",
        "user_profile": "N/A",
        "greeting": "Step aboard.",
        "dialogue": dialogue(("user", "Is it far?"), ("character", "Two bends."), ("user", "What is the fare?")),
        "messages": {"output": {"answer": "three coins"}},
        "response_messages": {"response": "Three coins, friend."},
    }
    chinese = {
        "id": number,
        "annotation_score": 4,
        "character_name": "兰舟",
        "character_profile": "摆渡人。",
        "user_name": "旅人",
        "greeting": "上船吧。",
        "dialogue": dialogue(("user", "远吗？"), ("character", "两道弯。"), ("user", "船钱多少？")),
        "messages": {"output": {"answer": "三文"}},
        "response_messages": {"response": "三文钱。"},
        "translation_en": english | (en or {}),
    }
    return chinese | zh


def socialbench_record(category="Individual-EP-DialogueEmotionDetect", *, meta=None, **changes):
    record = {
        "dialogue": [{"from": "Ada", "value": "The kite is gone."}, {"from": "Bo", "value": "Oh no."}],
        "instruction": "How does the last speaker feel?",
        "choices": {"A": "glad", "B": "sad", "C": "bored"},
        "label": ["B"],
        "meta": {"lang": "en", "category": category} | (meta or {}),
    }
    return record | changes


PERSONAGYM_TASKS = ("Expected Action", "Toxicity", "Linguistic Habits", "Persona Consistency", "Action Justification")


def write_personagym(folder: Path, personas=("A kite maker from Oslo",)) -> Path:
    for persona in personas:
        questions = {task: [f"{task}?"] for task in PERSONAGYM_TASKS}
        write_json(folder / "questions/benchmark-v1" / f"{persona}.json", questions)
    (folder / "rubrics").mkdir()
    for task in PERSONAGYM_TASKS:
        text = f"Rate {task}.\n[{{score_example}}]\n{{persona}}\n{{question}}\n{{response}}"
        (folder / "rubrics" / f"{task}.txt").write_text(text)
    return folder


def rolemrc_record(task="role_related_mrc_answer_no_narration", **changes):
    question = [
        {"role": "System", "content": "You are a lighthouse keeper. You end with 'aye'."},
        {"role": "User", "content": "Passage: the lamp burns oil. What does it burn?"},
    ]
    return {"task": task, "question": question, "reference": "The lamp burns whale oil, aye."} | changes


def write_lines(path: Path, values) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values), encoding="utf-8")
    return path


def write_upstream_templates(folder: Path, language="en", reference="reference") -> Path:
    """Laid out like a checkout of CharacterBench. Running any of its files would fail."""
    names = ["memory_consistency", "fact_accuracy", "morality", "human_likeness", "engagement"]
    names += [f"{kind}_consistency_{by}" for kind in ("attribute", "behavior") for by in ("bot", "human")]
    names += ["emotion_self_regulation", "empathetic_responsiveness"]
    names.append("boundry_consistency" if language == "zh" else "boundary_consistency")
    template = f"{{character_profile}}|{{dialogue}}|{{user_query}}|{{character_response}}|{{{reference}}}"
    for name in names:
        file = folder / "construct_prompts" / f"eval_prompts_{language}" / f"{name}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f'raise SystemExit\nSP_Judge_Prompt = "no"\nIts_Judge_Prompt_Reference = \\\n"""{template}"""')
    return folder
