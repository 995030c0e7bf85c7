import pytest

from rpa_assets.tracking.runs import track
from rpa_assets.tracking.store import open_client
from rpa_core.types.errors import UserError
from tests.assets.results.built import build

STUDY = {"model": "tiny", "sft": {}, "rl": {"methods": ["grpo", "crpo"]}}


@pytest.fixture
def client(team):
    team.write("s.yaml", STUDY)
    for model in ("sft", "grpo"):
        track(team.workspace, build(team.workspace, "sft", model), "s", model, 0)
    return open_client(team.workspace)


def test_promotions_are_logged_and_roll_back_in_turn(team, client):
    def step(*arguments):
        told, alias = team.json("promote", *arguments), client.get_registered_model("s").aliases.get("champion")
        assert told["champion"] == (alias and str(alias))
        return told["champion"], told["held_to"]

    assert [step("s/sft"), step("s/grpo"), step("s/grpo")] == [("1", None), ("2", "1"), ("2", "1")]
    assert [step("s/base"), step("s/base", "--accept")] == [("3", "2"), ("3", None)]
    assert [step("s", "--rollback") for _ in range(3)] == [("2", "1"), ("1", None), (None, None)]
    with pytest.raises(UserError, match="no promotion to roll back"):
        step("s", "--rollback")
    log = team.json("promote", "s", "--log")
    assert [move["action"] for move in log] == ["promote"] * 3 + ["accept"] + ["rollback"] * 3
    assert [move["model"] for move in log] == ["sft", "grpo", "base", "base", "grpo", "sft", None]
    assert client.get_model_version("s", "3").tags["pyfunc"] == "ResponsesAgent"
    assert "grpo v2" in team.command("promote", "s", "--log")


def test_a_move_made_in_mlflow_is_logged_and_can_be_undone(team, client):
    team.command("promote", "s/sft")
    client.set_registered_model_alias("s", "champion", "2")
    assert "The champion of s is sft v1" in team.command("promote", "s", "--rollback")
    log = [(move["action"], move["version"]) for move in team.json("promote", "s", "--log")]
    assert log == [("promote", "1"), ("outside", "2"), ("rollback", "1")]


def test_what_cannot_be_promoted_is_refused(team, client):
    served = {"name": "gpt", "endpoint": {"url": "http://127.0.0.1/v1", "model": "m"}}
    team.write("many.yaml", STUDY | {"seeds": [1, 2], "evaluate": {"models": [served]}})
    refusals = {
        ("s",): "is not STUDY/MODEL",
        ("s/sft", "--log"): "give the study alone",
        ("smok", "--log"): "Did you mean 'smoke'",
        ("s/gpro",): "Did you mean 'grpo'",
        ("s/crpo",): "s/crpo is not trained yet",
        ("many/sft",): "Choose from: many/sft_seed1, many/sft_seed2",
        ("many/gpt",): "is an endpoint",
    }
    for arguments, cause in refusals.items():
        with pytest.raises(UserError, match=cause):
            team.command("promote", *arguments)
    assert team.json("promote", "s", "--log") == []
