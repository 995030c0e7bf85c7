"""A simulated user and a teacher write dialogues from cards, all of them a turn at a time."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from rpa_core.characters.dialogue_plans import FOCUS, Script, wording
from rpa_core.characters.teacher import WORDS_PER_TOKEN, whole_sentences
from rpa_core.config.characters import DialogueSettings
from rpa_core.data.vocabulary import content_words
from rpa_core.envs.env import Env, run_episodes
from rpa_core.inference.chat import ChatModel, ChatRequest, Completion
from rpa_core.rubrics.classifiers import COPIED_WORDS, speaks_as_assistant, uncopied
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Prompt, Turn
from rpa_core.types.words import tokenize

USER_TOKENS = 40
USER_TRIES = 2
SHOWN_EXCHANGES = 3
"""How many of a character's own exchanges the teacher sees, for their voice."""
SHOWN_CHARACTERS = 600
NEAR_DUPLICATE = 0.8
"""The share of their words that two texts have in common, from which one is a copy of the other."""


@dataclass
class _Dialogue:
    script: Script
    exchanges: int
    turns: list[Turn]
    items: list[Prompt] = field(default_factory=list)

    @property
    def goes_on(self) -> bool:
        """Whether it wants more exchanges. One whose last reply was unfit ends there."""
        return not self.items or (len(self.items) < self.exchanges and self.turns[-1].role == "character")


def write_dialogues(
    user: ChatModel,
    teacher: ChatModel,
    scripts: Iterable[Script],
    shown: Sequence[Prompt],
    settings: DialogueSettings,
    progress: Progress | None = None,
) -> tuple[list[Prompt], int]:
    """Generate dialogues, and return their items and the count of off-topic messages. `shown` gives few-shot turns."""
    exchanges = {"chat": settings.turns, "facts": 1}
    dialogues = [
        _Dialogue(script, exchanges[script.kind], [Turn("character", g) for g in script.card.greetings[:1]])
        for script in scripts
    ]
    env = _ScriptEnv(user, shown, settings)
    run_episodes(env, teacher, dialogues, progress=progress)
    return [item for one in dialogues for item in one.items], env.off_topic


class _ScriptEnv(Env[_Dialogue]):
    """The simulated user follows each dialogue's script, and the teacher answers."""

    def __init__(self, user: ChatModel, shown: Sequence[Prompt], settings: DialogueSettings) -> None:
        self._user, self._examples, self._tokens = user, _examples(shown), settings.reply_tokens
        self.turns, self.off_topic = settings.turns, 0

    def observe(self, episodes: Sequence[_Dialogue]) -> list[Sequence[ChatRequest]]:
        running = [one for one in episodes if one.goes_on]
        messages = dict(zip(map(id, running), _messages(self._user, running), strict=True))
        self.off_topic += list(messages.values()).count("")
        return [[self._request(one, message)] if (message := messages.get(id(one))) else [] for one in episodes]

    def step(self, episode: _Dialogue, completions: Sequence[Completion]) -> None:
        _take(episode, len(episode.items), _own_part(completions[0]))

    def _request(self, dialogue: _Dialogue, message: str) -> ChatRequest:
        dialogue.turns.append(Turn("user", message))
        examples = self._examples[dialogue.script.card.name]
        return ChatRequest(prompt=_to_teacher(dialogue, len(dialogue.items), examples, self._tokens))


def without_duplicates(written: Sequence[Prompt], own: Sequence[Prompt]) -> list[Prompt]:
    """Drop near-duplicates within a character: a message with the rest of its dialogue, or a reply by itself."""
    messages: defaultdict[str, list[set[str]]] = defaultdict(list)
    replies: defaultdict[str, list[set[str]]] = defaultdict(list)
    for prompt in own:
        messages[prompt.character].append(set(tokenize(prompt.turns[-1].text if prompt.turns else "")))
        replies[prompt.character].append(set(tokenize(prompt.reference or "")))
    kept, ended = [], set()
    for prompt in written:
        if prompt.dialogue in ended or _seen(prompt.turns[-1].text, messages[prompt.character]):
            ended.add(prompt.dialogue)
        else:
            repeated = prompt.reference and _seen(prompt.reference, replies[prompt.character])
            kept.append(replace(prompt, reference=None) if repeated else prompt)
    return kept


def _seen(text: str, earlier: list[set[str]]) -> bool:
    words = set(tokenize(text))
    found = any(len(words & other) >= NEAR_DUPLICATE * len(words | other) for other in earlier)
    earlier.append(words)
    return found


def _examples(shown: Sequence[Prompt]) -> defaultdict[str, list[Turn]]:
    examples: defaultdict[str, list[Turn]] = defaultdict(list)
    for prompt in shown:
        if prompt.reference and prompt.turns and len(examples[prompt.character]) < 2 * SHOWN_EXCHANGES:
            exchange = Turn("user", prompt.turns[-1].text), Turn("character", prompt.reference)
            examples[prompt.character] += exchange if sum(len(t.text) for t in exchange) <= SHOWN_CHARACTERS else ()
    return examples


def _messages(user: ChatModel, dialogues: Sequence[_Dialogue]) -> list[str]:
    """Each dialogue's next message, or nothing where the user missed its cue every time."""
    messages = [""] * len(dialogues)
    for attempt in range(USER_TRIES):
        due = [(index, one) for index, one in enumerate(dialogues) if not messages[index]]
        answers = user.answer([_to_user(one, len(one.items), attempt) for _, one in due])
        for (index, one), answer in zip(due, answers, strict=True):
            text = _own_part(answer)
            messages[index] = text if one.items or _follows_cue(text, one.script) else ""
    return messages


def _to_user(dialogue: _Dialogue, turn: int, attempt: int) -> Prompt:
    """The simulated user's prompt. Examples come first: a small model follows them best, and they share a prefix."""
    script, language = dialogue.script, dialogue.script.card.language
    words, turns = wording(language), list[Turn]()
    someone = replace(script, card=replace(script.card, called=words["someone"]))
    for topic, message in words["kinds"][script.kind]["shown"]:
        turns += Turn("user", replace(someone, topic=topic).text("cue")), Turn("character", message)
    turns.append(Turn("user", words["go_on"].format(reply=dialogue.turns[-1].text) if turn else script.text("cue")))
    return Prompt(f"{script.id}/{turn}/user/{attempt}", "", "", words["user"], tuple(turns), language)


def _follows_cue(message: str, script: Script) -> bool:
    """Whether a message keeps to its script's topic. Only then does the gold hold."""
    topic = set(content_words(script.topic)) - set(content_words(script.card.called))
    said = topic.intersection(content_words(message))
    if script.kind != "facts":
        return bool(said)
    asks = re.search("[?？]", message) and re.search(wording(script.card.language)["you"], message, re.IGNORECASE)
    return bool(asks and said) and said != topic


def _to_teacher(dialogue: _Dialogue, turn: int, examples: Sequence[Turn], tokens: int) -> Prompt:
    """The teacher's prompt, with a hint at the right reply. The item holds no trace of that."""
    script, (*earlier, last) = dialogue.script, dialogue.turns
    words = wording(script.card.language)
    greeted = len(script.card.greetings[:1])
    asked = _hinted(last.text, script) if turn == dialogue.exchanges - 1 else last
    prompt = script.card.prompt(f"{script.id}/{turn}", dialogue.turns)
    profile = f"{prompt.profile}\n{words['manner'].format(words=round(tokens * WORDS_PER_TOKEN))}"
    return replace(prompt, profile=profile, turns=(*earlier[:greeted], *examples, *earlier[greeted:], asked))


def _hinted(message: str, script: Script) -> Turn:
    hint = script.text("hint")
    return Turn("user", wording(script.card.language)["hinted"].format(query=message, hint=hint) if hint else message)


def _take(dialogue: _Dialogue, turn: int, reply: str) -> None:
    """Add the turn as an item. If the teacher's reply is unfit, it has no reference: RL and evaluation need none."""
    script = dialogue.script
    given = f"{script.card.profile}\n{dialogue.turns[-1].text}"
    good = bool(tokenize(reply)) and not speaks_as_assistant(reply) and not _recites(reply, given)
    gold = {"focus": FOCUS[script.kind], "attribute": script.text("attribute") or None}
    marks = {"dialogue": script.id, "model_written": True, "split": script.split}
    item = f"{script.id}.{turn + 1}" if script.kind == "chat" else script.id
    dialogue.items.append(script.card.prompt(item, dialogue.turns, reference=reply if good else None, **gold, **marks))
    if good:
        dialogue.turns.append(Turn("character", reply))


def _recites(reply: str, given: str) -> bool:
    return len(tokenize(reply)) > COPIED_WORDS and uncopied(reply, given) < 0.5


def _own_part(answer: Completion) -> str:
    """The first paragraph, out of its quotes: a small model runs on into the other's part."""
    text = re.split(r"\n\s*\n", whole_sentences(answer).strip())[0].strip()
    quoted = re.fullmatch(r'["“]([^"“”]*)["”]?', text)
    return quoted.group(1).strip() if quoted else text
