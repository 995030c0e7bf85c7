import pickle
import re

import pytest
import yaml

from rpa_assets.engine.sources.source import find_all, require_all
from rpa_assets.engine.stage import Resolution
from rpa_assets.stages.judges import study_judges
from rpa_assets.storage.workspace import Workspace
from rpa_core.study.study import load_study
from rpa_core.types.errors import UserError
from rpa_lab.cli._options import find_judge, open_judge
from tests.core.judges.cases import case, scores
from tests.server import rating, serve
from tests.tiny import save_tiny_model


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "home").create()


@pytest.fixture
def server():
    with serve(rating(4)) as running:
        yield running


def judges_of(folder, **judges):
    file = folder / "study.yaml"
    file.write_text(yaml.safe_dump({"model": "model", "judges": judges}))
    return study_judges(load_study(file), file)


def resolved(judge, workspace):
    sources = judge.sources().values()
    return Resolution(workspace, require_all(sources, lambda source: source.resolve(workspace, download=True)))


def test_a_missing_key_is_listed_with_no_call_and_a_wrong_one_stops_the_run_before_it_starts(
    tmp_path, workspace, server, monkeypatch
):
    server.key = "right"
    monkeypatch.delenv("TEST_KEY", raising=False)
    judge = judges_of(tmp_path, gpt=server.settings(kind="endpoint", key_variable="TEST_KEY"))["gpt"]

    def missing():
        return find_all(judge.sources().values(), lambda source: source.resolve(workspace, download=False))[1]

    assert re.search(r"study.yaml:3: judges.gpt.key_variable: .* set the environment variable TEST_KEY", missing()[0])
    monkeypatch.setenv("TEST_KEY", "wrong")
    assert (missing(), server.calls, server.listings) == ([], [], 0)
    with pytest.raises(UserError, match="refuses the key in TEST_KEY"):
        resolved(judge, workspace)

    monkeypatch.setenv("TEST_KEY", "right")
    server.calls = []
    run = resolved(judge, workspace)
    assert server.calls == []
    assert scores(judge.open(run).rate([case("Hello.")])) == [4]
    stored = [pickle.dumps((judge, run)), *(path.read_bytes() for path in workspace.root.rglob("*") if path.is_file())]
    assert not any(b"right" in content for content in stored)


def test_a_fingerprint_follows_what_decides_verdicts_and_not_names_or_traffic(tmp_path, workspace, server):
    def fingerprint(name="gpt", **changes):
        judge = judges_of(tmp_path, **{name: server.settings(kind="endpoint", **changes)})[name]
        return judge.fingerprint(resolved(judge, workspace))

    assert fingerprint() == fingerprint("other", concurrency=2, price={"input": 1, "output": 2}, calibrate={})
    assert fingerprint(id="one") == fingerprint(id="one", url=f"{server.url}/moved")
    changes = [{}, {"url": f"{server.url}/moved"}, {"model": "m"}, {"id": "one"}, {"temperature": 1}]
    assert len({fingerprint(**change) for change in changes}) == len(changes)


def test_new_weights_at_an_old_path_miss_the_cache_in_a_panel_too(tmp_path, workspace, server):
    judges = judges_of(
        tmp_path,
        gpt=server.settings(kind="endpoint"),
        small={"kind": "local", "model": "weights"},
        both={"kind": "panel", "members": ["gpt", "small"]},
    )
    assert {name: judge.devices for name, judge in judges.items()} == {"gpt": 0, "small": 1, "both": 1}
    found = []
    for seed in (0, 1):
        save_tiny_model(tmp_path / "weights", seed=seed)
        run = resolved(judges["both"], workspace)
        both, small = (judges[name].open(run).rate([case("Hello.")])[0].score for name in ("both", "small"))
        assert both == pytest.approx((4 + small) / 2)
        found += [small, judges["both"].fingerprint(run)]
    assert len(set(found)) == 4
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("judge", "message"),
    [
        ({"kind": "endpoint", "model": "m"}, "judges.j.url: required"),
        ({"kind": "endpont"}, "Did you mean 'endpoint'"),
        ({"kind": "local", "model": "m", "revison": "x"}, "judges.j.revison: unknown key. Did you mean 'revision'"),
        ({"kind": "endpoint", "model": "m", "url": "http://localhost/v1", "max_cost_per_day": 1}, "needs a `price`"),
        ({"kind": "panel", "members": ["small", "small"]}, "two or more members"),
        ({"kind": "panel", "members": ["small", "smal"]}, "Did you mean 'small'"),
        ({"kind": "panel", "members": ["small", "j"]}, "lists the panel 'j'"),
    ],
)
def test_a_judge_that_cannot_work_is_refused_when_the_study_loads(tmp_path, judge, message):
    with pytest.raises(UserError, match=message):
        judges_of(tmp_path, j=judge, small={"kind": "local", "model": "m"})


def test_the_command_line_names_one_judge_in_three_ways(tmp_path, workspace, server):
    settings = server.settings(kind="endpoint")
    judges_of(tmp_path, gpt=settings)
    (tmp_path / "judge.yaml").write_text("\ufeff" + yaml.safe_dump(settings), newline="\r\n")
    for given in (f"fake@{server.url}", f"{tmp_path}/judge.yaml", f"{tmp_path}/study.yaml:gpt"):
        assert scores(open_judge(find_judge(given), workspace).rate([case("Hello.")])) == [4]
    assert len(server.calls) == 1
    kinds = [find_judge(given).chosen.kind for given in ("light", "someone/model", str(tmp_path))]
    assert kinds == ["light", "local", "local"]
    for given, message in [
        (server.url, "MODEL@URL"),
        (f"fake@{server.url}?key=1", "no password or query"),
        (f"{tmp_path}/study.yaml:gtp", "no judge called 'gtp'"),
        (f"{tmp_path}/study.yaml", "study.yaml:NAME"),
    ]:
        with pytest.raises(UserError, match=message):
            find_judge(given)
