"""A user's own data: any mix of cards, characters and chats. A broken file is named, and the rest are read."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

from rpa_core.data.card import Card, cards_of
from rpa_core.data.leakage import DISTINCTIVE_BYTES, name_key
from rpa_core.data.readers.cards import CardIndex, Filed, ReadCard
from rpa_core.data.readers.chat_logs import Log
from rpa_core.data.readers.chats import Chat, cut_items, make_chat, speakers_of, with_named_speakers
from rpa_core.data.readers.field_names import own_labels
from rpa_core.data.readers.files import Bad, FileContent, Kind, World, holds_dialogues, list_files, read_contents
from rpa_core.data.readers.records import BadRecord
from rpa_core.data.readers.yaml_characters import read_character_file
from rpa_core.data.reading import Notice, Reading, Rejected, abbreviated, combine, notice_for, summarise
from rpa_core.types.errors import UserError, suggestion
from rpa_core.types.rollouts import Prompt


@dataclass
class Cast:
    """All that was read from a user's folder: cards, chats, their items, and problems."""

    filed: list[Filed] = field(default_factory=list)
    chats: list[Chat] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)
    """The items of all examples, dialogues and chats."""
    problems: list[tuple[Rejected, Kind | None]] = field(default_factory=list)
    notices: list[tuple[Notice, Kind | None]] = field(default_factory=list)
    """Each with what it concerns, where that is known."""

    @property
    def cards(self) -> list[Card]:
        return [one.card for one in self.filed]

    @property
    def rejected(self) -> list[Rejected]:
        return [rejected for rejected, _ in self.problems]

    @property
    def warnings(self) -> list[str]:
        return summarise(notice for notice, _ in self.notices)

    def note(self, notices: Iterable[Notice], where: str, kind: Kind) -> None:
        self.notices += [(replace(notice, where=where), kind) for notice in notices]

    def card(self, name: str) -> Card:
        found = [one.card for one in CardIndex(self.filed).named(name)]
        found = [card for card in found if card.name == name] or found
        if len(found) > 1:
            raise UserError(f"Several characters are called '{name}': {', '.join(card.name for card in found)}.")
        if not found:
            hint = suggestion(name, (card.name for card in self.cards)) if self.filed else "No card could be read."
            raise UserError(f"There is no character called '{name}'. {hint}")
        return found[0]


def read_own_data(path: Path) -> Reading:
    """Read a study's own files. Where all are YAML characters with dialogues, a broken one stops the run."""
    listing = list_files(path)
    if all(map(holds_dialogues, files := listing.files)) and len({file.stem for file in files}) == len(files):
        read = combine(read_character_file(file, file.stem) for file in files)
        warnings = summarise([*map(Notice.parse, read.warnings), *listing.notices])
        return replace(read, rejected=(*listing.rejected, *read.rejected), warnings=tuple(warnings))
    cast = read_cast(path)
    records: list[Filed | Chat] = [*cast.filed, *cast.chats]
    return Reading(
        tuple(cast.prompts),
        read=len(records),
        repaired=sum(record.repaired for record in records),
        rejected=tuple(cast.rejected),
        warnings=tuple(cast.warnings),
        cards=tuple(cast.cards),
    )


class _Worlds:
    """The lorebooks in files of their own. Cards and chats link one by its file's name."""

    def __init__(self, cast: Cast, found: Iterable[tuple[PurePath, FileContent, World]]) -> None:
        self._cast = cast
        self._files: dict[str, tuple[str, World]] = {}
        self._unlinked: dict[str, None] = {}
        for file, content, world in found:
            self._files.setdefault(name_key(file.stem), (content.where, world))
            self._unlinked[content.where] = None

    def attach(self, read: ReadCard, name: str, where: str, kind: Kind) -> ReadCard:
        if found := self._files.get(name_key(name)):
            self._unlinked.pop(found[0], None)
            try:
                return read.with_world(found[1].book)
            except BadRecord as error:
                raise BadRecord(f"its lorebook '{found[0]}': {error}") from None
        # An exported card holds a copy of the world that it links.
        if name and (kind == "chats" or not (read.card.lore.entries or read.parts["lore"])):
            self._cast.note(notice_for([name], "no file holds these linked lorebooks (World Info)"), where, kind)
        return read

    def reject_unlinked(self) -> None:
        reason = "a lorebook that no card or chat links. Put its file's name in a card's `extensions.world`"
        self._cast.problems += [(Rejected(where, reason), "cards") for where in self._unlinked]


def read_cast(path: Path) -> Cast:
    listing, root = list_files(path), path if path.is_dir() else path.parent
    cast = Cast(problems=[(rejected, None) for rejected in listing.rejected])
    cards: list[tuple[PurePath, FileContent, ReadCard]] = []
    logs: list[tuple[PurePath, FileContent, Log]] = []
    books: list[tuple[PurePath, FileContent, World]] = []
    ids: set[str] = set()
    for file in listing.files:
        below = file.relative_to(root)
        # Ids decide splits, and must not change with the case of an extension.
        below = below.with_suffix(below.suffix.lower())
        for content in read_contents(file, below.with_suffix("").as_posix()):
            match content.value:
                case Bad(reason, kind):
                    cast.problems.append((Rejected(content.where, reason), kind))
                case ReadCard() as read:
                    cards.append((below, content, read))
                case Log() as log:
                    logs.append((below, content, log))
                case World() as world:
                    books.append((below, content, world))
                case Reading() as reading:
                    _add_dialogues(cast, reading, below, content.where, ids)
    worlds = _Worlds(cast, books)
    _add_cards(cast, list(_with_worlds(cast, cards, worlds)))
    _add_chats(cast, logs, ids, worlds)
    worlds.reject_unlinked()
    _drop_shown_examples(cast)
    cast.notices += [(notice, None) for notice in listing.notices]
    return cast


def _with_worlds(
    cast: Cast, cards: Iterable[tuple[PurePath, FileContent, ReadCard]], worlds: _Worlds
) -> Iterator[Filed]:
    for file, content, alone in cards:
        try:
            read = worlds.attach(alone, alone.world, content.where, "cards")
        except BadRecord as error:
            cast.problems.append((Rejected(content.where, str(error)), "cards"))
        else:
            cast.note(read.notices, content.where, "cards")
            yield Filed(read.card, read.card.name, file, content.where, read.repaired, read)


def _add_dialogues(cast: Cast, reading: Reading, file: PurePath, where: str, ids: set[str]) -> None:
    """Add a YAML character's dialogues to the cast. Files with one `name` are one character."""
    if not ids.isdisjoint(prompt.item for prompt in reading.prompts):
        cast.problems.append((Rejected(where, "its items would have the ids of another file's; rename it"), "cards"))
        return
    ids.update(prompt.item for prompt in reading.prompts)
    cast.prompts += reading.prompts
    cast.problems += [(rejected, "cards") for rejected in reading.rejected]
    cast.notices += [(Notice.parse(warning), "cards") for warning in reading.warnings]
    for card in cards_of(reading.prompts):
        if (key := f"character {name_key(card.name)}") not in ids:
            ids.add(key)
            cast.filed.append(Filed(card, card.name, file, where))


def _add_cards(cast: Cast, cards: list[Filed]) -> None:
    """Add cards and their examples. A copy is refused, and namesakes are told apart by their files."""
    first: dict[Card, Filed] = {}
    for one in cards:
        if (original := first.setdefault(one.card, one)) is not one:
            reason = f"'{one.card.name}' is already read from '{original.where}', and this is a copy"
            cast.problems.append((Rejected(one.where, reason), "cards"))
    namesakes = Counter(name_key(one.card.name) for one in (*cast.filed, *first.values()))
    taken = Counter[str]()
    for one in first.values():
        card = one.card
        if namesakes[name_key(card.name)] > 1:
            name = f"{card.name} ({one.file.as_posix()})"
            taken[name_key(name)] += 1
            card = replace(card, name=name if taken[name_key(name)] == 1 else f"{name} {taken[name_key(name)]}")
            cause = f"another card is called '{one.card.name}' too, so this one is '{card.name}'"
            cast.note([Notice(cause)], one.where, "cards")
        try:
            cast.prompts += [
                item
                for at, turns in enumerate(card.examples)
                for item in cut_items(card, f"{card.name}/example:{at}", turns)
            ]
        except UserError as error:
            cast.problems.append((Rejected(one.where, str(error)), "cards"))
        else:
            cast.filed.append(replace(one, card=card))


def _add_chats(cast: Cast, logs: list[tuple[PurePath, FileContent, Log]], ids: set[str], worlds: _Worlds) -> None:
    index = CardIndex(cast.filed)
    cardless: defaultdict[str, list[str]] = defaultdict(list)
    unusable: dict[str, str] = {}
    for file, content, written in logs:
        log, where = with_named_speakers(written), content.where
        log_id = file.as_posix() + ("" if content.position is None else f":{content.position}")
        chats: list[Chat] = []
        filed = None
        try:
            if log_id in ids:
                raise BadRecord("its items would have the ids of another file's; rename it")
            members = _members(index, written, log, file)
            for name, filed in members.items():
                if filed and filed.card.name in unusable:
                    raise BadRecord(unusable[filed.card.name])
                card = _card_in_chat(cast, filed, log, where, worlds) if filed else None
                chats.append(make_chat(f"{log_id}@{name}" if chats else log_id, log_id, log, card, name))
        except (BadRecord, UserError) as error:
            if filed and isinstance(error, UserError):
                # A lorebook key that takes too long would take as long for every other chat.
                unusable[filed.card.name] = str(error)
            cast.problems.append((Rejected(where, str(error)), "chats"))
            continue
        ids.add(log_id)
        cast.chats += chats
        cast.prompts += [item for chat in chats for item in chat.items]
        unheard = (name for name in chats[0].others if name not in members)
        remarks = notice_for(unheard, "these speakers have no card, so their replies are not trained on")
        cast.note([*log.notices, *chats[0].notices, *remarks], where, "chats")
        if not chats[0].card:
            cardless[chats[0].name].append(where)
    if cardless:
        shown = abbreviated(f"{name or 'no name'} ({places[0]})" for name, places in cardless.items())
        count = sum(map(len, cardless.values()))
        cast.note([Notice(f"Chats with no card, and only their own system message: {count}. Of {shown}")], "", "chats")


def _members(index: CardIndex, written: Log, log: Log, file: PurePath) -> Mapping[str, Filed | None]:
    """The chat's character, and then every other speaker that has a card, by their names in the log."""
    system = next((line.text for line in log.lines[:1] if line.role == "system"), "")
    found, name = index.for_chat(speakers_of(log), system, file)
    if not found and log is not written:
        # A label such as `Mira:` may be only part of the name by which the chat would find its card.
        guessed, full_name = index.for_chat(speakers_of(written), system, file)
        if name.casefold() in own_labels([full_name]):
            found, name = guessed, full_name
    if len(found) > 1:
        raise BadRecord(
            f"{len(found)} cards are called {name}: {abbreviated(one.card.name for one in found)}. "
            "Put the chat in a folder that is named for its card's file"
        )
    members = {name: found[0] if found else None}
    for speaker in dict.fromkeys(line.name for line in log.lines if line.role == "character" and line.name):
        cards = index.named(speaker)
        if len(cards) == 1 and all(cards[0] is not member for member in members.values()):
            members.setdefault(speaker, cards[0])
    return members


def _card_in_chat(cast: Cast, filed: Filed, log: Log, where: str, worlds: _Worlds) -> Card:
    """The card with the chat's own scenario, note and lorebook."""
    if not log.fields and not log.world:
        return filed.card
    read = filed.read or ReadCard(filed.card, {"description": filed.card.profile, "lore": ""})
    read = worlds.attach(replace(read, card=filed.card, notices=()), log.world, where, "chats")
    read = read.with_fields(log.fields, log.user)
    cast.note(read.notices, where, "chats")
    return read.card


def _drop_shown_examples(cast: Cast) -> None:
    """Drop examples whose reply a profile or a system message already shows. Held out, they would leak."""
    profiles = {card.name: {card.profile, *card.greetings} for card in cast.cards}
    for chat in cast.chats:
        if chat.card:
            profiles[chat.card.name].add(chat.whole.profile)
    shown = {
        item.item: item.character
        for item in cast.prompts
        if item.dialogue.startswith(f"{item.character}/example:")
        and len((reply := item.reference or "").encode()) >= DISTINCTIVE_BYTES / 2
        and any(reply in profile for profile in profiles.get(item.character, ()))
    }
    if shown:
        cast.prompts = [item for item in cast.prompts if item.item not in shown]
        cause = "replies of examples are neither trained on nor held out, since a prompt already holds them"
        cast.note([Notice(f"{len(shown)} {cause}. Of {abbreviated(dict.fromkeys(shown.values()))}")], "", "cards")
