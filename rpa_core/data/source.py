"""`DataSource`: where a set of prompts comes from, and what it has."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rpa_core.config.data import Columns, DataSettings
from rpa_core.data.reading import Reading
from rpa_core.plugins import call_plugin
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Language, Prompt, Turn


class DataSource:
    """A source of prompts. A user's own defines `prompts`; one with files defines `locate`, `files` and `read`."""

    languages: Sequence[Language] = ("en", "zh")
    has_dialogues = True
    """Whether it can be trained on."""
    has_replies = True
    """Whether its prompts have a `reference` to learn from."""
    has_preferences = True
    """Whether they may have replies that were `passed_over`, for DPO."""
    has_dimensions = False
    """Whether `data.dimensions` chooses among its prompts."""
    published = False
    """Users cannot mend published data, so a character that recurs under several names is dropped, and not refused."""
    shared = False
    """Whether all studies mean the same files by its name, and so share one asset."""
    has_cards = False
    """Whether it is a file or folder of cards and chats."""

    def prompts(self) -> Iterable[Prompt]:
        raise UserError(f"{type(self).__name__} must define prompts")

    def locate(self, data_dir: Path | None, downloads: Path, *, download: bool = True) -> Path:
        """The folder of a published source's files: under `data_dir` if that is set, and else under `downloads`."""
        raise NotImplementedError

    def files(self, path: Path) -> list[Path]:
        """The files at `path` whose content decides the prompts."""
        raise NotImplementedError

    def absent_files(self, path: Path) -> str:
        """A few words on how incomplete the files at `path` are, or nothing. It reads none of them."""
        return ""

    def read(self, path: Path) -> Reading:
        name, prompts = type(self).__name__, call_plugin(lambda: tuple(self.prompts()))
        for position, prompt in enumerate(prompts, 1):
            if not (isinstance(prompt, Prompt) and prompt.turns and all(isinstance(t, Turn) for t in prompt.turns)):
                raise UserError(f"{name}.prompts: number {position} is not a Prompt with at least one Turn")
        counts = Counter((prompt.item, prompt.language) for prompt in prompts)
        if twice := [item for (item, _), count in counts.items() if count > 1]:
            raise UserError(f"{name}.prompts: two prompts have the item '{twice[0]}'")
        return Reading(tuple(replace(prompt, turns=tuple(prompt.turns)) for prompt in prompts), len(prompts))

    def select(self, prompts: Iterable[Prompt], settings: DataSettings) -> list[Prompt]:
        """The prompts that a study's `data` section asks for."""
        return in_language(prompts, settings.language)


@dataclass(frozen=True)
class CardFiles(DataSource):
    """A data source of files: any mix of cards, characters, chats and rows."""

    shared: bool = False
    has_preferences: bool = True
    columns: Columns | None = None
    on_hub: bool = False
    has_cards = True

    def files(self, path: Path) -> list[Path]:
        from rpa_core.data.readers.files import cast_files

        return cast_files(path)

    def read(self, path: Path) -> Reading:
        from rpa_core.data.readers.folder import read_own_data

        return read_own_data(path, self.columns, split_folders=self.on_hub)

    def stream(self, path: Path, consume: Callable[[Iterable[Prompt]], None]) -> Reading:
        """Like `read`, but the prompts go to `consume` as they are read."""
        from rpa_core.data.readers.folder import stream_own_data

        return stream_own_data(path, consume, self.columns, split_folders=self.on_hub)


def in_language(prompts: Iterable[Prompt], language: Language) -> list[Prompt]:
    if not (everything := list(prompts)):
        raise UserError("the data holds no usable item")
    if not (chosen := [prompt for prompt in everything if prompt.language == language]):
        raise UserError(f"the data has no item in the language '{language}', only in '{everything[0].language}'")
    return chosen


OWN_FILES = CardFiles()
