import json
import shutil

import pytest

from rpa_assets.results.store import query, record_study
from rpa_assets.storage.workspace import Workspace
from rpa_core.types.errors import UserError
from tests.lab.serving.commands import as_json, rpa
from tests.lab.serving.parity import chat_replies, stock_replies

LIMIT = 12


def export(model, folder, *more):
    return as_json("export", model, folder, "--character", "Ann", *more)


def test_stock_transformers_and_peft_give_the_greedy_replies_of_rpa_chat(crew, tmp_path):
    exports = {
        "adapter": ["crew/dpo"],
        "merged": ["crew/dpo", "--merged"],
        "neeko": ["crew/neeko"],
        "neeko_merged": ["crew/neeko", "--merged"],
        "on_a_stage": ["crew/on_whole"],
    }
    told = [export(model, tmp_path / name, *more) for name, (model, *more) in exports.items()]
    assert [one["merged"] for one in told] == [False, True, False, True, True]
    models = ("crew/base", "crew/dpo", "crew/neeko", "crew/on_whole")
    chats = {model: chat_replies(model, "Ann", LIMIT) for model in models}
    assert len({json.dumps(replies) for replies in chats.values()}) == len(models)
    assert stock_replies([tmp_path / name for name in exports], LIMIT) == [chats[own[0]] for own in exports.values()]
    for name in ("adapter", "merged"):
        assert chat_replies(tmp_path / name, "Ann", LIMIT) == chats["crew/dpo"]
    for file in tmp_path.glob("*/*"):
        assert not any(private.encode() in file.read_bytes() for private in (str(crew), ".rpa", "PRIVATE")), file


def test_the_model_card_has_the_measured_mean_and_difference_with_their_intervals(crew, built, tmp_path):
    result = rpa("export", "crew/sft", tmp_path / "it's here", "--character", "Ann")
    card = (tmp_path / "it's here/README.md").read_text()
    rows = query(built[2].workspace, "FROM leaderboard WHERE metric = 'reward' AND model IN ('sft', 'base')")
    base, own = sorted(rows, key=lambda row: row["model"])
    assert own["clustered_by"] == "dialogue"
    assert f"| sft | {own['mean']:.3f} [{own['low']:.3f}, {own['high']:.3f}]" in card
    assert f"{own['mean'] - base['mean']:+.3f} [" in card and "with no thought and no tags" in card
    assert (tmp_path / "it's here/system_prompt.txt").read_text() == "You are Ann. Stay in character.\nAnn bakes."
    assert f"cd '{tmp_path}/it'\"'\"'s here'" in result.stdout and "lorebook" in result.stdout


def test_a_moved_workspace_exports_and_gives_no_results_once_the_study_has_other_weights(crew, tmp_path, monkeypatch):
    monkeypatch.setenv("RPA_HOME", str(shutil.copytree(crew / ".rpa", tmp_path / "moved")))
    record_study(Workspace.from_environment(), "crew", [])
    told = export("crew/boxed", tmp_path / "out")
    card = (tmp_path / "out/README.md").read_text()
    assert "held no scores of these weights" in card and "boxed reply" in card
    assert any("a chat client will show its thought" in warning for warning in told["warnings"])


def test_nothing_is_overwritten(crew, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(UserError, match="nothing is overwritten"):
        export("crew", tmp_path)


def test_a_damaged_export_is_named(crew, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "rpa.json").write_text('{"prompt": {')
    with pytest.raises(UserError, match=r"rpa\.json: Invalid JSON"):
        rpa("chat", tmp_path)
