import logging
import pickle
import threading

import pytest

from rpa_assets.engine.building import ShardStage, build_stage
from rpa_assets.engine.journal import StageProgress, new_entries
from rpa_assets.engine.runner import StageRunner
from rpa_assets.launchers.launcher import WorkerCrashed
from rpa_core.models.policy import Policy

REPLIES, VERDICTS = "replies/s/base/heldout", "verdicts/s/base/heldout/own"


class Workers:
    """They build in this process, one at a time, where real ones would spend their time on imports."""

    def __init__(self):
        self.built, self.lost, self.loads, self._turn = [], set(), [], threading.Lock()

    def launch(self, stage, run, *__):
        name = (stage.label.key, stage.index if isinstance(stage, ShardStage) else None)
        if name in self.lost:
            raise WorkerCrashed("lost")
        with self._turn:
            self.built.append(name)
            build_stage(*pickle.loads(pickle.dumps((stage, run))), lambda *_: None)


@pytest.fixture
def workers(home, monkeypatch):
    workers = Workers()
    home.launch = workers.launch

    def load(*given, real=Policy.__init__, **named):
        workers.loads.append(workers.built[-1])
        real(*given, **named)

    monkeypatch.setattr(Policy, "__init__", load)
    monkeypatch.setattr("rpa_assets.engine.runner.publish", lambda *_: None)
    return workers


def evaluate(home, model, shards, items=7):
    """Each stage's folder. The replies are sampled, so that an item's own random numbers are tested too."""
    study = {
        "model": str(model),
        "judges": {"own": {"kind": "local", "model": str(model), "dtype": "float32"}},
        "compute": {"shards": shards, "dtype": "float32"},
        "evaluate": {
            "max_new_tokens": 6,
            "temperature": 1.0,
            "benchmarks": [{"name": "heldout", "max_items": items, "judges": ["own"]}],
        },
    }
    stages, run = home.resolve(home.write("s.yaml", study))
    runner = StageRunner(home.workspace, "a-run", home.launch, lambda key: StageProgress(key, logging.getLogger()))
    for stage in stages.values():
        if stage.kind in ("data", "split", "replies", "verdicts"):
            runner.ensure_built(stage, run)
    return {key: run.folder(stages[key]) for key in (REPLIES, VERDICTS)}


def rows(folders):
    files = (folders[REPLIES].path / "replies.jsonl", folders[VERDICTS].path / "item_scores.jsonl")
    return [folder.fingerprint for folder in folders.values()], [file.read_text().splitlines() for file in files]


def test_shards_give_the_rows_of_one_job_and_only_a_lost_one_is_built_again(home, workers, tiny_model, tmp_path):
    whole = rows(evaluate(home, tiny_model, 1))
    assert workers.built == [(REPLIES, None), (VERDICTS, None)] and len(set(whole[1][0])) == 7
    home.workspace = type(home.workspace)(tmp_path / "sharded").create()
    workers.built, workers.loads, workers.lost = [], [], {(REPLIES, 1)}
    with pytest.raises(WorkerCrashed):
        evaluate(home, tiny_model, 3)
    assert sorted(workers.built) == [(REPLIES, 0), (REPLIES, 2)]
    workers.built, workers.lost = [], set()
    folders = evaluate(home, tiny_model, 3)
    assert workers.built[:2] == [(REPLIES, 1), (REPLIES, None)] and len(workers.built) == 6
    assert rows(folders) == whole
    assert sorted(workers.loads) == [(key, index) for key in (REPLIES, VERDICTS) for index in range(3)]
    assert [folder.finished().facts["shards"] for folder in folders.values()] == [3, 3]
    assert not any((home.workspace.stages / "shard").iterdir())
    with (home.root / "journal").open("rb") as journal:
        assert list(new_entries(journal))[-1].text == "7/7, 3 of 3 shards finished"


def test_no_shard_is_empty(home, workers, tiny_model):
    assert evaluate(home, tiny_model, 200, items=2)[REPLIES].finished().facts["shards"] == 2
