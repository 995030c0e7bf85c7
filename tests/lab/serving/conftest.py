import pytest
import yaml

from rpa_assets.results.store import StudyStage, publish, record_study
from rpa_assets.stages.train.base import TrainingStage
from tests.assets.built_here import build
from tests.lab.serving.crew import write_card, write_chats

METHODS = [
    "sft",
    {"method": "neeko", "blocks": 2, "lora": {"rank": 4}},
    {"method": "sft", "name": "boxed", "form": "focus"},
    {"method": "sft", "name": "whole", "tuning": "full"},
    {"method": "dpo", "name": "on_whole", "start": "whole", "learning_rate": 0.01},
    {"method": "dpo", "learning_rate": 0.01},
]


@pytest.fixture(scope="session")
def built(tiny_model, tmp_path_factory):
    """The study `crew`, trained, registered and scored. Gives its folder, its stages and the run."""
    root = tmp_path_factory.mktemp("serving")
    lore = {"entries": [{"keys": ["rye"], "content": "Rye is dear.", "enabled": True}]}
    write_card(root / "crew", "Ann", creator_notes="PRIVATE", character_book=lore)
    write_card(root / "crew", "Bo")
    for name in ("Ann", "Bo"):
        write_chats(root / "crew", name, 6, swipes=True)
    study = {
        "model": str(tiny_model),
        "data": {"source": "crew", "split_by": "dialogue", "heldout": 0.3},
        "prompt": {"form": "plain", "max_tokens": 200},
        "rewards": {"built_in": 0, "sum": {"weight": 1, "function": "summing:checksum"}},
        "sft": {"methods": METHODS, "epochs": 1, "batch_size": 4, "validation_items": 0, "learning_rate": 0.02},
        "evaluate": {"max_new_tokens": 4},
        "compute": {"dtype": "float32"},
    }
    (root / "summing.py").write_text(
        "def checksum(prompt, output):\n    return sum(map(ord, output.text)) % 101 / 100\n"
    )
    (root / "crew.yaml").write_text(yaml.safe_dump(study))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        stages, run = build(root / "crew.yaml")
        places = []
        for stage in (stage for stage in stages.values() if stage.stored):
            at = stage.label
            places.append(StudyStage(at.key, stage.kind, run.fingerprint(stage), at.model, at.seed, None, at.benchmark))
            publish(run.workspace, run.folder(stage))
            if isinstance(stage, TrainingStage):
                stage.track(run)
    record_study(run.workspace, "crew", places)
    return root, stages, run


@pytest.fixture
def crew(built, monkeypatch):
    """Commands are typed beside the study, where its folder of cards has its name."""
    root = built[0]
    monkeypatch.chdir(root)
    monkeypatch.setenv("RPA_STUDIES", str(root))
    for variable in ("RPA_HOME", "MLFLOW_TRACKING_URI"):
        monkeypatch.delenv(variable, raising=False)
    return root
