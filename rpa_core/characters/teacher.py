"""A teacher model writes a character's thought, then the reply that follows from it.

Each is a question of its own, in plain words, since a small model will not keep to tags.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.supervised import WritingSettings
from rpa_core.inference.chat import Completion
from rpa_core.types.output_format import split_output
from rpa_core.types.rollouts import Prompt, Turn

AskTeacher = Callable[[str, Sequence[Prompt], DecodingSettings], Sequence[Completion]]
"""Takes a name for one round of questions. It gives an answer to each, which is empty where the teacher failed."""
Manner = Literal["natural", "logical", "emotional"]
"""How the thought is written. The last two are RAR's styles."""

_WORDING = {
    "en": {
        "thought": "{query}\n\nDo not answer yet. Say only what goes through your mind: how you feel, your experience, "
        "your motive, your plan. {manner}Use the first person, and at most {words} words.",
        "natural": "",
        "logical": "Be logical, sober and brief. ",
        "emotional": "Be emotional, vivid and detailed. ",
        "reply": "{query}\n\n(You think to yourself: {thought})\nAnswer as yourself, in at most {words} words.",
        "kind": 'Someone says this to {name}: "{query}"\n\nIs that about the character, such as their life, feelings '
        "or views? A question that anyone could answer is not. Answer yes or no.",
    },
    "zh": {
        "thought": "{query}\n\n先不要回答。只用第一人称写出你的感受、与此有关的经历和立场、你的目的，以及你打算说什么。"
        "{manner}不超过{words}个字。",
        "natural": "",
        "logical": "要讲逻辑，冷静而简短。",
        "emotional": "要有感情，生动而详细。",
        "reply": "{query}\n\n（你心里想：{thought}）\n请以你自己的身份回答，不超过{words}个字。",
        "kind": "有人对{name}说：“{query}”\n\n这句话是否关于角色本人，比如其经历、感受或看法？"
        "任何人都能回答的问题不算。只回答“是”或“否”。",
    },
}
WORDS_PER_TOKEN = 0.4
"""Well under what fits, since models overrun."""
_YES_OR_NO = DecodingSettings(max_new_tokens=16)
_UP_TO_LAST_SENTENCE = re.compile(r".*(?:(?<!\d)[.!?][\"”'’)*]*(?=\s|$)|[。！？][”）]*)", re.DOTALL)


@dataclass(frozen=True)
class TeacherReply:
    """What a teacher wrote for one item."""

    item: str
    thought: str
    reply: str


@dataclass(frozen=True)
class Preference:
    """RAR's two answers to one item. The instructions that made them differ are in neither."""

    item: str
    preferred: Manner
    chosen: TeacherReply
    rejected: TeacherReply


def write_replies(
    ask: AskTeacher, prompts: Sequence[Prompt], settings: WritingSettings, manner: Manner = "natural"
) -> dict[str, TeacherReply]:
    """The teacher's thought and reply for each item, without those in which either holds no whole sentence."""

    def write(part: str, tokens: int, thoughts: dict[str, str]) -> dict[str, str]:
        chosen = [prompt for prompt in prompts if prompt.item in thoughts]
        requests = [_request(prompt, part, manner, tokens, thoughts[prompt.item]) for prompt in chosen]
        decoding = DecodingSettings(temperature=settings.temperature, max_new_tokens=tokens, seed=settings.seed)
        texts = map(whole_sentences, ask(f"{manner}_{part}", requests, decoding))
        return {prompt.item: text for prompt, text in zip(chosen, texts, strict=True) if text}

    thoughts = write("thought", settings.thought_tokens, {prompt.item: "" for prompt in prompts})
    replies = write("reply", settings.reply_tokens, thoughts)
    return {item: TeacherReply(item, thoughts[item], reply) for item, reply in replies.items()}


def write_preferences(ask: AskTeacher, prompts: Sequence[Prompt], settings: WritingSettings) -> list[Preference]:
    """RAR's preference pairs: the emotional answer wins if the teacher finds the query about the role, else logical."""
    answers = ask("kind", [_about_the_role(prompt) for prompt in prompts], _YES_OR_NO)
    kinds = {prompt: kind for prompt, answer in zip(prompts, answers, strict=True) if (kind := _preferred(answer))}
    logical = write_replies(ask, list(kinds), settings, "logical")
    emotional = write_replies(ask, [prompt for prompt in kinds if prompt.item in logical], settings, "emotional")
    preferences = []
    for prompt, kind in kinds.items():
        chosen, rejected = (emotional, logical) if kind == "emotional" else (logical, emotional)
        if (item := prompt.item) in emotional and chosen[item] != rejected[item]:
            preferences.append(Preference(item, kind, chosen[item], rejected[item]))
    return preferences


def _request(prompt: Prompt, part: str, manner: Manner, tokens: int, thought: str) -> Prompt:
    """The dialogue, with the teacher's instruction after the user's last words. Its own id gives it its own seed."""
    wording, (*earlier, last) = _WORDING[prompt.language], prompt.turns
    words = round(tokens * WORDS_PER_TOKEN)
    text = wording[part].format(query=last.text, manner=wording[manner], thought=thought, words=words)
    return replace(prompt, item=f"{prompt.item}/{manner}/{part}", turns=(*earlier, replace(last, text=text)))


def _about_the_role(prompt: Prompt) -> Prompt:
    question = _WORDING[prompt.language]["kind"].format(name=prompt.name, query=prompt.turns[-1].text)
    return Prompt(prompt.item, "", "", "", (Turn("user", question),), prompt.language)


def _preferred(answer: Completion) -> Manner | None:
    found = re.match(r"\W*(?:(yes\b|是)|no\b|否|不)", split_output(answer.text).reply, re.IGNORECASE)
    if found is None:
        return None
    return "emotional" if found.group(1) else "logical"


def whole_sentences(answer: Completion) -> str:
    """The reply's text, without the teacher's own thought or a sentence that the token limit broke off."""
    text = split_output(answer.text).reply
    if answer.finished:
        return text
    whole = _UP_TO_LAST_SENTENCE.match(text)
    return whole.group() if whole else ""
