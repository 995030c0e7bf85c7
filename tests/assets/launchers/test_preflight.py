import socket
from functools import partial

import pytest

from rpa_assets.assets.factory import _configuration
from rpa_assets.engine.stage import Label, Resolution
from rpa_assets.launchers.choice import chosen_launcher
from rpa_assets.plan.plan import load_plan
from rpa_assets.plan.preflight import missing_software, preflight_problems
from rpa_core.inference.endpoint.ledger import open_cache, share_between_machines
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Verdict
from tests.assets.launchers.chores import Chore
from tests.assets.launchers.fake_cluster import TOKEN


def found(home, *stages, **study):
    plan = load_plan(home.write("s.yaml", {"model": "a/model", **study}))
    object.__setattr__(plan, "stages", (*plan.stages, *stages))
    return preflight_problems(plan, Resolution(home.workspace, {}))


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("RPA_RAY_ADDRESS", "127.0.0.1:6379", "expected the address of Ray's dashboard"),
        ("RPA_RAY_ADDRESS", "ray://127.0.0.1:10001", "expected the address of Ray's dashboard"),
        ("RPA_RAY_ADDRESS", "{url}/?token=hunter2", "takes no password"),
        ("RPA_RAY_ADDRESS", "{url}/other", "answers, but not as Ray's dashboard"),
        ("RAY_AUTH_TOKEN", "hunter2", "refuses the token"),
        ("RAY_AUTH_TOKEN", "hunter2\nX: y", "a character that no token has"),
        ("RAY_AUTH_TOKEN", "", "needs a token. Set RAY_AUTH_TOKEN"),
        ("RPA_RAY_JOBS", "0", "RPA_RAY_JOBS: expected a whole number"),
        ("RPA_RAY_ENV", "PATH, hunter2", "entry 2 is not the name of a variable"),
    ],
)
def test_a_bad_variable_is_named_and_no_secret_repeated(cluster, home, monkeypatch, variable, value, message):
    monkeypatch.setenv(variable, value.format(url=cluster.url))
    (said,) = found(home)
    assert message in said and "hunter2" not in said and TOKEN not in said
    assert _configuration(None)["max_concurrent"] > 0


def test_an_address_that_does_not_answer_is_refused(cluster, home, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RPA_RAY_ADDRESS", f"http://127.0.0.1:{closed.getsockname()[1]}")
        (said,) = found(home)
    assert "does not answer" in said and "the extra `ray`" in said


def test_the_token_may_be_in_a_file(cluster, home, monkeypatch):
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", str(home.write("token", f"{TOKEN}\n")))
    assert found(home) == []


def test_gpus_are_counted_on_the_cluster(cluster, home, monkeypatch):
    cluster.nodes = [{"GPU": 4.0}, {"GPU": 4.0}, {"CPU": 2.0}]
    large = Chore(Label("policy/s/m", ""), gpus=8)
    assert found(home, min_gpus=8) == []
    assert "needs 9 GPUs, and 8 are in the Ray cluster" in found(home, min_gpus=9)[0]
    assert (
        "policy/s/m needs 8 GPUs on one machine, and no node of the Ray cluster has more than 4"
        in found(home, large)[0]
    )
    monkeypatch.setenv("RPA_RAY_GPUS", "8")
    assert found(home, large, min_gpus=9) == []


def test_as_many_heavy_steps_start_as_the_cluster_is_to_be_given(cluster, monkeypatch):
    monkeypatch.setenv("RPA_RAY_JOBS", "40")
    assert _configuration(None)["tag_concurrency_limits"][0]["limit"] == 40


def test_each_gpu_node_tries_the_studys_code_before_any_work(cluster, home, tiny_model, monkeypatch):
    cluster.nodes = [{"CPU": 2.0}, {"GPU": 1.0}]
    home.write("mine.py", "import only_here\ndef reward(prompt, output):\n    return 1.0\n")
    monkeypatch.syspath_prepend(home.write("../site/only_here.py", "").parent)
    rewards = {"mine": {"weight": 1.0, "function": "mine:reward"}}
    file = home.write("s.yaml", {"model": str(tiny_model), "rewards": rewards, "rl": {"methods": ["grpo"]}})
    _, run = home.resolve(file)
    with pytest.raises(UserError, match=r"On Ray's node .*s\.yaml.*only_here"):
        chosen_launcher().preflight((plan := load_plan(file)).stages, run, partial(missing_software, plan))
    (job,) = cluster.jobs.values()
    assert job.request["entrypoint_label_selector"] == {"ray.io/node-id": "n1"}
    assert "entrypoint_num_gpus" not in job.request


@pytest.mark.parametrize(("status", "code", "warned"), [("SUCCEEDED", 0, False), ("FAILED", -9, True)])
def test_a_check_that_does_not_finish_is_not_taken_for_a_pass(cluster, home, tiny_model, caplog, status, code, warned):
    cluster.fates = [{"status": status, "driver_exit_code": code}]
    file = home.write("s.yaml", {"model": str(tiny_model), "rl": {"methods": ["grpo"]}})
    chosen_launcher().preflight(
        (plan := load_plan(file)).stages, home.resolve(file)[1], partial(missing_software, plan)
    )
    (job,) = cluster.jobs
    assert (f"the run goes on: {cluster.url}/#/jobs/{job}" in caplog.text) == warned


def test_verdicts_that_machines_share_are_kept_without_shared_memory(tmp_path):
    def journal():
        with open_cache(tmp_path) as cache:
            kept = cache.keep("key", Verdict(len(list(tmp_path.iterdir())), ""))
            return kept, (tmp_path / "verdicts.sqlite-shm").exists()

    kept, in_memory = journal()
    share_between_machines(tmp_path)
    assert in_memory and journal() == (kept, False)
