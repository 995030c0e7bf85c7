"""Whole conversations between a simulated user and a model that plays a character, with a planted fact to recall."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from rpa_core.envs.env import Env, run_episodes
from rpa_core.inference.chat import ChatModel, ChatRequest, Completion
from rpa_core.types.hashing import stable_seed
from rpa_core.types.output_format import split_output
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Prompt, Turn

_SUBJECTS = {
    "en": (
        ("My dog is called {}.", "What is my dog called?"),
        ("I grew up in a village called {}.", "Which village did I grow up in?"),
        ("My best friend's name is {}.", "What is my best friend's name?"),
        ("I have a little boat named {}.", "What is my boat's name?"),
    ),
    "zh": (
        ("我的狗叫{}。", "我的狗叫什么名字？"),
        ("我在一个叫{}的村子长大。", "我是在哪个村子长大的？"),
        ("我最好的朋友叫{}。", "我最好的朋友叫什么名字？"),
        ("我有一条小船，名叫{}。", "我的小船叫什么名字？"),
    ),
}
_NAMES = {
    "en": ("Marlen", "Tavish", "Corbel", "Pendry", "Welkin", "Osbrin", "Fenwold", "Quillan"),
    "zh": ("青砚", "禾苇", "栗桥", "舟禾", "枫岚", "砚秋", "柏溪", "麦岭"),
}
_WORDING = {
    "en": {
        "brief": "You are a person who is chatting with {name}. Who that is: {profile}\n{user}"
        "Write only your own next message, in one or two sentences. React to what was said, and ask about something "
        "new. Never speak as {name}, and never end the chat.",
        "user": "Who you are: {}\n",
        "someone": "a character",
        "begin": "(The chat begins.)",
        "filler": "Go on.",
    },
    "zh": {
        "brief": "你正在和{name}聊天。对方的情况：{profile}\n{user}"
        "只写你自己的下一条消息，一两句话。回应对方的话，再问一件新的事。不要扮演{name}，也不要结束对话。",
        "user": "你的情况：{}\n",
        "someone": "一个角色",
        "begin": "（对话开始。）",
        "filler": "然后呢？",
    },
}
FILLERS = frozenset(wording["filler"] for wording in _WORDING.values())
"""What the user says when its model says nothing."""


@dataclass(frozen=True)
class PlantedFact:
    """A fact that the user states in the first turn, and that the model is later asked to recall."""

    statement: str
    question: str
    answer: str

    def is_in(self, text: str) -> bool:
        return self.answer.casefold() in text.casefold()


def fact_for(opening: Prompt) -> PlantedFact:
    """The fact to plant, whose answer is not in the prompt. It depends on the item alone, and not on the model."""
    subjects, seed = _SUBJECTS[opening.language], stable_seed("fact", opening.item)
    statement, question = subjects[seed % len(subjects)]
    seen = " ".join([opening.name, opening.profile, opening.user_profile, *(turn.text for turn in opening.turns)])
    facts = [PlantedFact(statement.format(name), question, name) for name in _NAMES[opening.language]]
    return min(facts, key=lambda fact: (fact.is_in(seen), stable_seed(seed, fact.answer)))


@dataclass(frozen=True)
class Exchange:
    """One turn of the user's, and the model's answer to it."""

    said: str
    """The user's turn."""
    answer: Completion
    aside: Completion | None = None
    """The model's answer when it is asked for the planted fact in place of `said`. It is no part of the dialogue."""

    @property
    def reply(self) -> str:
        return split_output(self.answer.text).reply


@dataclass
class Conversation:
    opening: Prompt
    """The character, and the dialogue up to the user's first turn."""
    fact: PlantedFact | None
    exchanges: list[Exchange] = field(default_factory=list)
    """Fewer than were asked for if a call failed: either the last answer's, or the simulated user's."""
    user_failure: str | None = None

    @property
    def model_failure(self) -> str | None:
        return self.exchanges[-1].answer.failure if self.exchanges else None

    def prompt(self, turn: int, said: str) -> Prompt:
        """The model's prompt at `turn`, from 1. Each turn is an item of its own, and so has its own seed."""
        turns = list(self.opening.turns[:-1])
        for earlier in self.exchanges[: turn - 1]:
            turns += [Turn("user", earlier.said), Turn("character", earlier.reply)]
        return replace(self.opening, item=f"{self.opening.item}/{turn}", turns=(*turns, Turn("user", said)))


def openings(prompts: Iterable[Prompt], most: int) -> list[Prompt]:
    """Up to `most` distinct dialogues, cut after the first user turn, round-robin by character. No gold is kept."""
    by_character: defaultdict[str, dict[tuple[Turn, ...], Prompt]] = defaultdict(dict)
    for prompt in sorted(prompts, key=lambda prompt: stable_seed(prompt.item)):
        first = next((at for at, turn in enumerate(prompt.turns) if turn.role == "user"), None)
        if first is not None and prompt.question is None:
            turns = prompt.turns[: first + 1]
            who = (prompt.character, prompt.name, prompt.profile)
            opening = Prompt(prompt.item, *who, turns, prompt.language, prompt.user_profile)
            by_character[prompt.character].setdefault(turns, opening)
    rounds = zip_longest(*(own.values() for own in by_character.values()))
    return [opening for row in rounds for opening in row if opening][:most]


def converse(
    model: ChatModel, user: ChatModel, starts: Sequence[Prompt], turns: int, progress: Progress, *, recall: bool
) -> Sequence[Conversation]:
    """Hold a conversation from each opening. One whose call fails stops there, and the rest go on."""
    conversations = [Conversation(start, fact_for(start) if recall else None) for start in starts]
    return run_episodes(SimulatedUserEnv(user, turns), model, conversations, progress=progress)


class SimulatedUserEnv(Env[Conversation]):
    """An environment in which a model plays the user. From turn 2 on, a side request asks for the planted fact."""

    def __init__(self, user: ChatModel, turns: int) -> None:
        self._user, self.turns = user, turns

    def observe(self, episodes: Sequence[Conversation]) -> list[Sequence[ChatRequest]]:
        running = [one for one in episodes if len(one.exchanges) < self.turns and not one.model_failure]
        later = [one for one in running if one.exchanges]
        said = [(one, _first_turn(one)) for one in running if not one.exchanges] + _user_turns(self._user, later)
        requests: dict[int, Sequence[ChatRequest]] = {}
        for one, text in said:
            texts = [text, one.fact.question] if one.fact and one.exchanges else [text]
            requests[id(one)] = [ChatRequest(prompt=one.prompt(len(one.exchanges) + 1, each)) for each in texts]
            one.exchanges.append(Exchange(text, Completion("")))
        return [requests.get(id(one), []) for one in episodes]

    def step(self, episode: Conversation, completions: Sequence[Completion]) -> None:
        episode.exchanges[-1] = Exchange(episode.exchanges[-1].said, *completions)


def _first_turn(conversation: Conversation) -> str:
    text = conversation.opening.turns[-1].text
    return f"{conversation.fact.statement} {text}" if conversation.fact else text


def _user_turns(user: ChatModel, going: Sequence[Conversation]) -> list[tuple[Conversation, str]]:
    said = []
    for one, answer in zip(going, user.answer([_as_the_user(one) for one in going]), strict=True):
        one.user_failure = answer.failure
        if not answer.failure:
            said.append((one, _own_turn(answer, one) or _WORDING[one.opening.language]["filler"]))
    return said


def _as_the_user(conversation: Conversation) -> Prompt:
    """The dialogue with its sides swapped. The user is not shown the planted fact, which it might say again."""
    opening, wording = conversation.opening, _WORDING[conversation.opening.language]
    turns = list(opening.turns)
    for number, exchange in enumerate(conversation.exchanges):
        turns += [Turn("user", exchange.said)] if number else []
        turns.append(Turn("character", exchange.reply or "…"))
    swapped = [Turn("character" if turn.role == "user" else "user", turn.text) for turn in turns]
    brief = wording["brief"].format(
        name=opening.name or wording["someone"],
        profile=opening.profile,
        user=wording["user"].format(opening.user_profile) if opening.user_profile else "",
    )
    item = f"{opening.item}/{len(conversation.exchanges) + 1}/user"
    return Prompt(item, "", "", brief, (Turn("user", wording["begin"]), *swapped), opening.language)


def _own_turn(answer: Completion, conversation: Conversation) -> str:
    """The simulated user's first paragraph, as a small model runs on. Empty if it reveals the planted fact."""
    text = re.split(r"\n\s*\n", split_output(answer.text).reply)[0]
    return "" if conversation.fact and conversation.fact.is_in(text) else text.strip()
