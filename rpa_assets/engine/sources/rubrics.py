"""The folder in which authors edit their characters' rubrics.

Each file that a run puts there is stamped with its draft. Until its criteria differ from that, it is in no fingerprint.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rpa_assets.engine.sources.source import Resolved, Source
from rpa_assets.storage.files import write_text
from rpa_assets.storage.workspace import Workspace
from rpa_core.config.loader.yaml_file import read_text
from rpa_core.config.rubrics import Rubric, RubricStage
from rpa_core.rubrics.character_rubrics import HELD_OUT, held_out_stages, refuse_unusable, trained_part
from rpa_core.rubrics.files import dump_rubric, parse_rubric
from rpa_core.types.errors import UserError
from rpa_core.types.hashing import fingerprint

_ADVICE = (
    "# The stage `style` is CRPO's style stream, and any other its task stream.\n"
    f"# A stage called `{HELD_OUT}` is scored in evaluation, and never trained on.\n"
)
_STAMPED = "# Model-written draft {}. Once you change a criterion, this file takes the manager's place.\n"
_STAMP = re.compile(r"^# Model-written draft (\w+)\.", re.MULTILINE)
_SEAL = "# A new draft replaces this file only while you have changed nothing in it ({}).\n"
_LONGEST_STEM = 60
DRAFTS, REPLACED = "drafts", "replaced"
"""Subfolders, which are never read."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RubricFile:
    path: Path
    rubric: Rubric
    stamp: str | None
    untouched: bool = False
    """Its text is still what a run wrote, to the last comment."""

    @property
    def is_edited(self) -> bool:
        return _digest(self.rubric) != self.stamp

    def over(self, draft: Rubric) -> Rubric:
        """The author's rubric; or the present draft, with the criteria that the author holds out."""
        if self.is_edited:
            return self.rubric
        held_out = held_out_stages(self.rubric)
        if twice := _names(draft.staged()) & _names(held_out):
            raise UserError(f"{self.path}: the manager's new draft has a criterion '{min(twice)}' too; rename yours")
        return Rubric(description=draft.description, stages=(*draft.staged(), *held_out))


@dataclass(frozen=True)
class RubricFolder(Source):
    held_out: bool
    """Whether the held-out criteria count, as they do for all but training."""

    def find(self, workspace: Workspace, *, download: bool) -> Resolved:
        files = self.read()
        trained = {stem: _digest(file.rubric) for stem, file in files.items() if file.is_edited}
        unseen = {stem: _held_out_identity(file.rubric) for stem, file in files.items() if held_out_stages(file.rubric)}
        return Resolved(fingerprint([trained, unseen] if self.held_out else [trained]), self.as_path)

    def find_local(self, workspace: Workspace) -> Resolved:
        return self.find(workspace, download=False)

    def read(self) -> dict[str, RubricFile]:
        if self.as_path.is_file():
            raise UserError(f"{self.as_path} is a file; expected a folder with a rubric for each character")
        files: dict[str, RubricFile] = {}
        for path in sorted(self.as_path.glob("[!.]*")):
            if path.suffix.lower() in (".yaml", ".yml"):
                if other := files.get(path.stem.casefold()):
                    raise UserError(f"{path} and {other.path} are one character's rubric; remove one")
                files[path.stem.casefold()] = _read(path)
        return files

    def offer(self, drafts: Mapping[str, Rubric]) -> None:
        """Put each draft where its author can edit it, or beside a file that has any edit."""
        files, passed = self.read(), []
        for character, stem in file_stems(drafts).items():
            draft, file = drafts[character], files.get(stem)
            if file and (file.is_edited or file.stamp == _digest(draft)):
                continue
            path = file.path if file else self.as_path / f"{stem}.yaml"
            if file and not file.untouched:
                passed.append(path.name)
                path = self.as_path / DRAFTS / path.name
            body = dump_rubric(file.over(draft) if file else draft)
            _write(path, _STAMPED.format(_digest(draft)) + _sealed(_ADVICE + body))
        if passed:
            cause = "are kept as they are. None has a changed criterion, so the manager's new drafts are used"
            log.warning("%d rubrics, such as %s, %s: see %s", len(passed), passed[0], cause, self.as_path / DRAFTS)

    def keep(self, stem: str, rubric: Rubric) -> Path:
        """Save a rubric as the author's own, keeping their held-out criteria. An edited file is backed up first."""
        file = self.read().get(stem)
        path = file.path if file else self.as_path / f"{stem}.yaml"
        merged = RubricFile(path, file.rubric, _digest(file.rubric)).over(rubric) if file else rubric
        if file and not file.untouched:
            text = read_text(path, 1)
            _write(self.as_path / REPLACED / f"{stem}-{fingerprint(text)[:6]}.yaml", text)
        _write(path, _ADVICE + dump_rubric(merged))
        return path


def file_stems(characters: Iterable[str]) -> dict[str, str]:
    """A file stem for each character. Names that would share a file are told apart by a digest."""
    plain = {name: re.sub(r"[\W_]+", "-", name.casefold())[:_LONGEST_STEM].strip("-") for name in characters}
    sharing = Counter(plain.values())
    return {
        name: stem if stem and sharing[stem] == 1 else f"{stem}-{fingerprint(name)[:6]}".lstrip("-")
        for name, stem in plain.items()
    }


def _read(path: Path) -> RubricFile:
    text = read_text(path, 1)
    rubric = parse_rubric(text, str(path))
    try:
        refuse_unusable(rubric)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    stamp, text = found[1] if (found := _STAMP.search(text)) else None, text.replace("\r\n", "\n")
    return RubricFile(path, rubric, stamp, text == _STAMPED.format(stamp) + _sealed(text.split("\n", 2)[-1]))


def _sealed(text: str) -> str:
    return _SEAL.format(fingerprint(text)[:12]) + text


def _write(path: Path, text: str) -> None:
    try:
        write_text(path, text)
    except OSError as error:
        raise UserError(
            f"{path}: cannot be written: {error.strerror}. Name another folder in characters.rubrics"
        ) from None


def _digest(rubric: Rubric) -> str:
    return fingerprint(trained_part(rubric).identity())[:12]


def _held_out_identity(rubric: Rubric) -> list[tuple[str, float, str]]:
    return [(c.name, c.weight, c.identity()) for stage in held_out_stages(rubric) for c in stage.criteria]


def _names(stages: Iterable[RubricStage]) -> set[str]:
    return {criterion.name for stage in stages for criterion in stage.criteria}
