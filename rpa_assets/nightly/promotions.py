"""A study's champion alias, and the log of its moves. The log is in MLflow too, so all who share the one see both."""

import getpass
import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal

from rpa_assets.results.store import query
from rpa_assets.storage.files import write_text
from rpa_assets.storage.workspace import Workspace
from rpa_assets.tracking.version_lookup import aliases_of, registered_model
from rpa_core.types.errors import UserError

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import RegisteredModel

CHAMPION = "champion"
TAG = "rpa.promotion."
LAST_NIGHTS_CHAMPIONS = """
SELECT DISTINCT study, version FROM nightly_scores
QUALIFY run_at = max(run_at) OVER (PARTITION BY study) AND role = 'champion'
"""


@dataclass(frozen=True)
class Move:
    """One change of the champion alias."""

    action: Literal["promote", "accept", "rollback", "outside"]
    """`accept` is a promotion that is not held to the former champion. `outside`: something else moved the alias."""
    version: str | None
    """The champion after the move."""
    model: str | None = None
    at: str | None = None
    by: str | None = None


@dataclass(frozen=True)
class ChampionHistory:
    moves: tuple[Move, ...]
    logged: int
    """How many of `moves` MLflow has. An `outside` move is noticed at once, and logged with the next of ours."""

    @property
    def line(self) -> list[Move]:
        """The moves that were not rolled back, one for each champion in turn."""
        line: list[Move] = []
        for move in self.moves:
            if move.action == "rollback":
                del line[-1:]
            elif line and line[-1].version == move.version:
                line[-1] = move
            else:
                line.append(move)
        return line

    @property
    def champion(self) -> str | None:
        return self.moves[-1].version if self.moves else None

    @property
    def former(self) -> str | None:
        """The version that the champion must be no worse than."""
        line = self.line
        return line[-2].version if len(line) > 1 and self.champion and line[-1].action != "accept" else None


def champion_history(model: "RegisteredModel | None") -> ChampionHistory:
    tags = sorted(model.tags.items()) if model else []
    moves = tuple(Move(**json.loads(value)) for name, value in tags if name.startswith(TAG))
    logged, champion = ChampionHistory(moves, len(moves)), aliases_of(model).get(CHAMPION)
    return logged if logged.champion == champion else ChampionHistory((*moves, Move("outside", champion)), len(moves))


def known_champions(workspace: Workspace) -> dict[str, str]:
    """Each study's champion as this workspace last saw it. A store that is damaged, or another one, cannot say."""
    seen = {row["study"]: row["version"] for row in query(workspace, LAST_NIGHTS_CHAMPIONS)}
    seen |= {note.stem: note.read_text("utf-8") for note in (workspace.nightly / "champions").glob("*.txt")}
    return {study: version for study, version in seen.items() if version}


def note_champion(workspace: Workspace, study: str, version: str | None) -> None:
    write_text(workspace.nightly / "champions" / f"{study}.txt", version or "")


def require_champion(workspace: Workspace, study: str, succession: ChampionHistory) -> None:
    """Only a rollback may leave a study that had a champion with none."""
    if succession.champion or (succession.moves and succession.moves[-1].action == "rollback"):
        note_champion(workspace, study, succession.champion)
    elif lost := known_champions(workspace).get(study) or next((move.version for move in succession.line[-2:]), None):
        raise UserError(
            f"Its champion, version {lost}, is not in MLflow, and was not rolled back. Restore the store, or check "
            f"MLFLOW_TRACKING_URI. Else promote a model again, or run `rpa promote {study} --rollback`."
        )


def make_champion(client: "MlflowClient", workspace: Workspace, study: str, move: Move) -> ChampionHistory:
    """Point the champion alias at a version. Promoting the champion again changes nothing, unless to accept it."""
    with workspace.lock("promotions"):
        before = champion_history(registered_model(client, study))
        if before.champion == move.version and not (move.action == "accept" and before.former):
            return before
        return _make(client, workspace, study, before, move)


def roll_back(client: "MlflowClient", workspace: Workspace, study: str) -> ChampionHistory:
    """Undo the last move that stands. Undoing the first leaves no champion, as does giving up one that is lost."""
    with workspace.lock("promotions"):
        before = champion_history(registered_model(client, study))
        if not (line := before.line):
            if study not in known_champions(workspace):
                raise UserError(f"'{study}' has no promotion to roll back")
            note_champion(workspace, study, None)
            return before
        earlier = line[-2] if len(line) > 1 else Move("rollback", None)
        return _make(client, workspace, study, before, Move("rollback", earlier.version, earlier.model))


def _make(
    client: "MlflowClient", workspace: Workspace, study: str, before: ChampionHistory, move: Move
) -> ChampionHistory:
    """Move the alias, and then log it: after a kill between the two, the move still shows, as one from outside."""
    if move.version:
        client.set_registered_model_alias(study, CHAMPION, move.version)
    else:
        client.delete_registered_model_alias(study, CHAMPION)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    moves = (*before.moves, Move(move.action, move.version, move.model, now, _user()))
    for number, new in enumerate(moves[before.logged :], before.logged + 1):
        client.set_registered_model_tag(study, f"{TAG}{number:06}", json.dumps(asdict(new)))
    note_champion(workspace, study, move.version)
    return ChampionHistory(moves, len(moves))


def _user() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a user id that has no name.
        return None
