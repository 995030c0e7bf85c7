import shutil

import pytest
import torch

from rpa_assets.engine.sources.registered import RegisteredSource
from rpa_assets.tracking.store import open_client
from rpa_core.models.policy import load_network
from rpa_core.types.errors import UserError
from tests.assets.lab import small_study
from tests.assets.nightly.team import laughing_study


def logits(weights):
    with torch.no_grad():
        return load_network(weights, torch.device("cpu"), torch.float32)(torch.tensor([[5, 6, 7]])).logits


def find(team, uri):
    source = RegisteredSource(uri, None)
    resolved = source.resolve(team.workspace, download=False)
    return source.weights(resolved), source.style(resolved), resolved.identity


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_a_registered_model_gives_the_same_output_after_a_move(team, tmp_path, tuning):
    """RL's adapter sits on the user's folder, or on the whole weights of the SFT stage."""
    small = small_study("tiny")
    study = laughing_study(sft=small["sft"] | {"tuning": tuning}, rewards=small["rewards"] | {"built_in": 0})
    team.run(study | {"rl": small["rl"] | {"steps": 1, "methods": ["grpo"]}, "evaluate": {"max_new_tokens": 1}})
    stages, run = team.resolve(team.studies / "s.yaml")
    trained = stages["policy/s/grpo"]
    expected, (*_, identity) = logits(trained.result().weights(run)), find(team, "models:/s/2")

    team = team.moved(tmp_path / "moved")
    shutil.rmtree(team.workspace.stages)
    weights, style, same = find(team, "models:/s@grpo-seed0")
    assert torch.equal(logits(weights), expected)
    assert (style, same) == (trained.style, identity)
    assert find(team, "models:/s/1")[2] != identity

    if tuning == "lora":
        (team.studies / "tiny" / "generation_config.json").write_text("{}")
        with pytest.raises(UserError, match="no longer holds the weights that its adapter was trained on"):
            find(team, "models:/s/2")


def test_a_version_from_another_tool_loads_and_a_wrong_name_is_refused(team):
    client = open_client(team.workspace)
    client.create_registered_model("theirs")
    client.create_model_version("theirs", (team.studies / "tiny").as_uri())
    client.set_registered_model_alias("theirs", "champion", "1")
    weights, style, _ = find(team, "models:/theirs@champion")
    assert (weights.folder, style) == (team.studies / "tiny", None)
    refusals = {
        "models:/theirs": "write models:/NAME@ALIAS",
        "models:/their/1": "Did you mean 'theirs'",
        "models:/theirs@champ": "Did you mean 'champion'",
        "models:/theirs/2": "has no version 2",
    }
    for uri, cause in refusals.items():
        with pytest.raises(UserError, match=cause):
            find(team, uri)
