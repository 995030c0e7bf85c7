"""A user's own data: any mix of cards, characters and chats. A broken file is named, and the rest are read."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path, PurePath

from rpa_core.config.data import Columns
from rpa_core.data.card import Card, cards_of
from rpa_core.data.leakage import DISTINCTIVE_BYTES, name_key
from rpa_core.data.readers.cards import CardIndex, Filed, ReadCard, read_card
from rpa_core.data.readers.chat_logs import Log, LogMessage, RowCard, named_split
from rpa_core.data.readers.chats import (
    Chat,
    cut_items,
    make_chat,
    speakers_of,
    system_of,
    with_named_speakers,
    with_user,
)
from rpa_core.data.readers.field_names import own_labels
from rpa_core.data.readers.files import (
    Bad,
    ColumnsFit,
    FileContent,
    Kind,
    World,
    holds_dialogues,
    is_streamed,
    list_files,
    read_contents,
)
from rpa_core.data.readers.records import BadRecord
from rpa_core.data.readers.rows import refuse_shown_reply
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
    notices: Counter[tuple[Notice, Kind | None]] = field(default_factory=Counter)
    """Each with what it concerns, where that is known."""

    @property
    def cards(self) -> list[Card]:
        return [one.card for one in self.filed]

    @property
    def rejected(self) -> list[Rejected]:
        return [rejected for rejected, _ in self.problems]

    @property
    def warnings(self) -> list[str]:
        return summarise(notice for notice, _ in self.notices.elements())

    def note(self, notices: Iterable[Notice], where: str, kind: Kind) -> None:
        for notice in notices:
            self.notices[Notice(notice.cause, notice.names, where), kind] += 1

    def card(self, name: str) -> Card:
        found = [one.card for one in CardIndex(self.filed).named(name)]
        found = [card for card in found if card.name == name] or found
        if len(found) > 1:
            raise UserError(f"Several characters are called '{name}': {', '.join(card.name for card in found)}.")
        if not found:
            hint = suggestion(name, (card.name for card in self.cards)) if self.filed else "No card could be read."
            raise UserError(f"There is no character called '{name}'. {hint}")
        return found[0]


def read_cast(path: Path, columns: Columns | None = None, *, split_folders: bool = False) -> Cast:
    """Read everything at `path` into memory."""
    reader = CastReader(path, columns, split_folders=split_folders)
    reader.cast.chats += reader.chats()
    reader.cast.prompts = list(reader.items(reader.cast.chats))
    return reader.cast


def read_own_data(path: Path, columns: Columns | None = None, *, split_folders: bool = False) -> Reading:
    """Read a study's own files into memory."""
    prompts: list[Prompt] = []
    reading = stream_own_data(path, prompts.extend, columns, split_folders=split_folders)
    return replace(reading, prompts=tuple(prompts))


def stream_own_data(
    path: Path, consume: Callable[[Iterable[Prompt]], None], columns: Columns | None, *, split_folders: bool
) -> Reading:
    """Hand a study's own items to `consume` as they are read, and return all else that was found.

    Where all files are YAML characters with dialogues, a broken one stops the run.
    """
    listing = list_files(path)
    files = listing.files
    if not columns and all(map(holds_dialogues, files)) and len({file.stem for file in files}) == len(files):
        read = combine(read_character_file(file, file.stem) for file in files)
        consume(read.prompts)
        warnings = summarise([*map(Notice.parse, read.warnings), *listing.notices])
        return replace(read, prompts=(), rejected=(*listing.rejected, *read.rejected), warnings=tuple(warnings))
    reader = CastReader(path, columns, split_folders=split_folders)
    consume(reader.items(reader.chats()))
    cast = reader.cast
    return Reading(
        (),
        read=len(cast.filed) + reader.chats_read,
        repaired=sum(one.repaired for one in cast.filed) + reader.chats_repaired,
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


class CastReader:
    """Reads a folder's cards at once, and its chats one at a time, so that a file of rows need not fit in memory.

    With `split_folders`, each subfolder is a split of a data set, and those not for training stay so.
    """

    def __init__(self, path: Path, columns: Columns | None = None, *, split_folders: bool = False) -> None:
        listing, self._root = list_files(path), path if path.is_dir() else path.parent
        self.cast = cast = Cast(problems=[(rejected, None) for rejected in listing.rejected])
        self.chats_read = self.chats_repaired = 0
        self._columns, self._split_folders, self._listing = columns, split_folders, listing
        self._logs: list[tuple[PurePath, FileContent, Log]] = []
        self._streamed: list[tuple[Path, int]] = []
        """The files whose chats are read later, each with the number of its contents that are read already."""
        self._ids: set[str] = set()
        cards, books = self._sort_files()
        self._worlds = _Worlds(cast, books)
        _add_cards(cast, list(_with_worlds(cast, cards, self._worlds)))
        self._index = CardIndex(cast.filed)
        self._described: dict[str, tuple[RowCard, Filed]] = {}
        """By name, the first description that a row gave of a character with no file of its own."""
        self._unusable: dict[str, str] = {}
        self._profiles: defaultdict[str, set[str]] = defaultdict(set)
        """For the characters that have examples, the profiles that their chats show."""

    def chats(self) -> Iterator[Chat]:
        """The chats. Once they have all been taken, `cast` has every card and problem."""
        cardless: dict[str, str] = {}
        count = 0
        for file, content, log, place in self._each_log():
            chats = self._chats_of(file, content, log, place)
            self.chats_read += len(chats)
            for chat in chats:
                self.chats_repaired += chat.repaired
                if chat.card and chat.card.examples:
                    self._profiles[chat.card.name].add(chat.whole.profile)
            if chats and not chats[0].card:
                cardless.setdefault(chats[0].name, content.where)
                count += 1
            yield from chats
        if cardless:
            shown = abbreviated(f"{name or 'no name'} ({where})" for name, where in cardless.items())
            cause = f"Chats with no card, and only their own system message: {count}. Of {shown}"
            self.cast.note([Notice(cause)], "", "chats")
        self._worlds.reject_unlinked()
        _drop_shown_examples(self.cast, self._profiles)
        self.cast.notices.update((notice, None) for notice in self._listing.notices)

    def items(self, chats: Iterable[Chat]) -> Iterator[Prompt]:
        """The examples' and these chats' items. Only after the last chat is it known which examples to use."""
        of_chats: Iterable[Prompt] = (item for chat in chats for item in chat.items)
        if self._streamed:
            yield from of_chats
        held = list(of_chats)
        yield from self.cast.prompts
        yield from held

    def _below(self, file: Path) -> PurePath:
        # Ids decide splits, and must not change with the case of an extension.
        return file.relative_to(self._root).with_suffix(file.suffix.lower())

    def _contents(self, file: Path) -> Iterator[FileContent]:
        return read_contents(file, self._below(file).with_suffix("").as_posix(), self._columns)

    def _sort_files(
        self,
    ) -> tuple[list[tuple[PurePath, FileContent, ReadCard]], list[tuple[PurePath, FileContent, World]]]:
        """Read all but the chats of streamed files, and return the cards and the lorebooks."""
        cards, books, misfits = [], [], []
        for file in self._listing.files:
            below, streamed = self._below(file), is_streamed(file)
            for at, content in enumerate(self._contents(file)):
                match content.value:
                    case Log() if streamed:
                        self._streamed.append((file, at))
                        break
                    case Log() as log:
                        self._logs.append((below, content, log))
                    case Bad(reason, kind):
                        self.cast.problems.append((Rejected(content.where, reason), kind))
                    case ReadCard() as read:
                        cards.append((below, content, read))
                    case World() as world:
                        books.append((below, content, world))
                    case Reading() as reading:
                        _add_dialogues(self.cast, reading, below, content.where, self._ids)
                    case ColumnsFit(misfit):
                        misfits.append(misfit and f"{content.where}: {misfit}")
        if self._columns and all(misfits):
            causes = [*misfits, *(f"{one.where}: {one.reason}" for one in self.cast.rejected)]
            raise UserError(causes[0] if causes else f"{self._root}: columns are named, but no file holds rows")
        return cards, books

    def _each_log(self) -> Iterator[tuple[PurePath, FileContent, Log, str]]:
        """Each log, with the place that its warnings name: for a streamed row its file, so that they stay few."""
        for below, content, log in self._logs:
            yield below, content, log, content.where
        for file, start in self._streamed:
            below, place = self._below(file), str(file)
            for content in islice(self._contents(file), start, None):
                if isinstance(value := content.value, Log):
                    yield below, content, value, place
                else:
                    bad = value if isinstance(value, Bad) else Bad("no chat: give it a file of its own", "cards")
                    self.cast.problems.append((Rejected(content.where, bad.reason), bad.kind))

    def _chats_of(self, file: PurePath, content: FileContent, written: Log, place: str) -> list[Chat]:
        """A log's chat for each of its characters. There are none if it is rejected."""
        log_id = file.as_posix() + ("" if content.position is None else f":{content.position}")
        chats: list[Chat] = []
        filed = None
        try:
            if log_id in self._ids:
                raise BadRecord("its items would have the ids of another file's; rename it")
            written, variants = self._with_row_cards(written, file, content.where)
            log = with_named_speakers(written)
            if self._split_folders and (split := named_split(file.parts[0])) in ("validation", "heldout"):
                log = replace(log, split=split)
            members = _members(self._index, written, log, file)
            for name, filed in members.items():
                if filed and filed.card.name in self._unusable:
                    raise BadRecord(self._unusable[filed.card.name])
                own = filed and variants.get(filed.card.name, filed)
                card = _card_in_chat(self.cast, own, log, place, self._worlds) if own else None
                refuse_shown_reply(log.reference, [card.profile] if card else [])
                heard = with_user(log, [name]) if len(members) == 1 else log
                chats.append(make_chat(f"{log_id}@{name}" if chats else log_id, log_id, heard, card, name))
        except (BadRecord, UserError) as error:
            if filed and isinstance(error, UserError):
                # A lorebook key that takes too long would take as long for every other chat.
                self._unusable[filed.card.name] = str(error)
            self.cast.problems.append((Rejected(content.where, str(error)), "chats"))
            return []
        if place == content.where:
            self._ids.add(log_id)
        first = chats[0]
        unheard = (name for name in first.others if name not in members)
        remarks = notice_for(unheard, "these speakers have no card, so their replies are not trained on")
        if log.by_name and not (first.card or log.character or any(line.role == "user" for line in log.lines)):
            remarks += notice_for([first.name], "with names in place of roles, these are taken for the character")
        self.cast.note([*log.notices, *first.notices, *remarks], place, "chats")
        return chats

    def _with_row_cards(self, log: Log, file: PurePath, where: str) -> tuple[Log, dict[str, Filed]]:
        """Add the characters that a row describes. Returns the log, and the cards that it describes in its own way.

        A character's first description is its card. Where it has a file of its own, the row's text follows that card.
        """
        variants = {}
        for given in log.cards:
            if (known := self._described.get(name_key(given.name))) is None:
                if not self._index.named(given.name):
                    self._add_row_card(given, file, where)
                elif given.name == log.character and given.profile:
                    log = replace(log, lines=(LogMessage("system", given.profile), *log.lines))
            elif given.profile and given.profile != known[0].profile:
                read, first = _row_card(given), known[1]
                card = replace(read.card, name=first.card.name, examples=first.card.examples)
                variants[card.name] = replace(first, card=card, read=read)
        return log, variants

    def _add_row_card(self, given: RowCard, file: PurePath, where: str) -> None:
        read = _row_card(given)
        filed = Filed(read.card, read.card.name, file, where, read.repaired, read)
        self.cast.prompts += _example_items(read.card)
        self.cast.filed.append(filed)
        self.cast.note(read.notices, where, "cards")
        self._index.add(filed)
        self._described[name_key(given.name)] = given, filed


@lru_cache(maxsize=1024)
def _row_card(given: RowCard) -> ReadCard:
    return read_card({"name": given.name, "description": given.profile, "first_mes": given.greeting})


def _example_items(card: Card) -> list[Prompt]:
    return [
        item for at, turns in enumerate(card.examples) for item in cut_items(card, f"{card.name}/example:{at}", turns)
    ]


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
    cast.notices.update((Notice.parse(warning), "cards") for warning in reading.warnings)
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
            cast.prompts += _example_items(card)
        except UserError as error:
            cast.problems.append((Rejected(one.where, str(error)), "cards"))
        else:
            cast.filed.append(replace(one, card=card))


def _members(index: CardIndex, written: Log, log: Log, file: PurePath) -> Mapping[str, Filed | None]:
    """The chat's character, and then every other speaker that has a card, by their names in the log."""
    system = system_of(log)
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


def _drop_shown_examples(cast: Cast, in_chats: Mapping[str, set[str]]) -> None:
    """Drop examples whose reply a profile or a system message already shows. Held out, they would leak."""
    profiles = {card.name: {card.profile, *card.greetings, *in_chats.get(card.name, ())} for card in cast.cards}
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
