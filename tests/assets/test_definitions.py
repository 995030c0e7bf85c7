import sys

import pytest
from dagster import AssetKey, AssetSelection, Definitions

from rpa_assets.assets.factory import RESOURCES, build_assets
from rpa_assets.engine.stage import verbatim
from rpa_assets.plan.catalog import Broken, find_plan, load_catalog, with_studies_run
from rpa_assets.plan.plan import load_plan
from rpa_assets.storage.study_files import SHIPPED
from rpa_core.types.errors import UserError
from tests.assets.lab import small_study

GRAPH = """\
data/characterbench <-
data/socialbench <-
eval/s/base/characterbench/base_characterbench_scores <- \
replies/s/base/characterbench/base_characterbench_replies split/s/split
eval/s/base/socialbench/base_socialbench_scores <- replies/s/base/socialbench/base_socialbench_replies \
split/s/split
eval/s/crpo/characterbench/crpo_characterbench_scores <- \
replies/s/crpo/characterbench/crpo_characterbench_replies split/s/split
eval/s/crpo/socialbench/crpo_socialbench_scores <- replies/s/crpo/socialbench/crpo_socialbench_replies \
split/s/split
eval/s/sft/characterbench/sft_characterbench_scores <- replies/s/sft/characterbench/sft_characterbench_replies \
split/s/split
eval/s/sft/socialbench/sft_socialbench_scores <- replies/s/sft/socialbench/sft_socialbench_replies split/s/split
policy/s/crpo <- sft/s/sft split/s/split
replies/s/base/characterbench/base_characterbench_replies <- split/s/split
replies/s/base/socialbench/base_socialbench_replies <- split/s/split
replies/s/crpo/characterbench/crpo_characterbench_replies <- policy/s/crpo split/s/split
replies/s/crpo/socialbench/crpo_socialbench_replies <- policy/s/crpo split/s/split
replies/s/sft/characterbench/sft_characterbench_replies <- sft/s/sft split/s/split
replies/s/sft/socialbench/sft_socialbench_replies <- sft/s/sft split/s/split
report/s <- eval/s/base/characterbench/base_characterbench_scores \
eval/s/base/socialbench/base_socialbench_scores eval/s/crpo/characterbench/crpo_characterbench_scores \
eval/s/crpo/socialbench/crpo_socialbench_scores eval/s/sft/characterbench/sft_characterbench_scores \
eval/s/sft/socialbench/sft_socialbench_scores
sft/s/sft <- split/s/split
split/s/split <- data/characterbench data/socialbench"""
ON_BENCHMARKS = {
    "model": "org/model",
    "data": {"source": "characterbench"},
    "sft": {},
    "rl": {"methods": ["crpo"]},
    "evaluate": {"benchmarks": ["characterbench", "socialbench"]},
}


def graph_of(catalog):
    definitions = Definitions(assets=build_assets(catalog), resources=RESOURCES)
    Definitions.validate_loadable(definitions)
    return definitions.resolve_asset_graph()


def names(keys):
    return sorted(key.to_user_string() for key in keys)


def trained(plan):
    return [(at.key, at.model, at.seed) for stage in plan.stages if (at := stage.label).key[:3] in ("sft", "pol")]


def test_the_asset_graph(lab):
    graph = graph_of({"s": load_plan(lab.write("s.yaml", ON_BENCHMARKS))})
    lines = (" ".join([node.key.to_user_string(), "<-", *names(node.parent_keys)]) for node in graph.asset_nodes)
    assert "\n".join(sorted(lines)) == GRAPH
    assert names(AssetSelection.from_string("tag:algo=crpo and tag:stage=policy").resolve(graph)) == ["policy/s/crpo"]
    (check,) = graph.asset_check_keys
    assert (check.name, graph.get_check_spec(check).blocking) == ("no_leaks", True)


def test_an_asset_shows_its_model_and_its_settings_before_any_run(lab):
    study = ON_BENCHMARKS | {"rl": {"methods": ["crpo"], "learning_rate": 0.5}}
    shown = graph_of({"s": load_plan(lab.write("s.yaml", study))}).get(AssetKey(["policy", "s", "crpo"])).metadata
    assert (shown["base_model"], shown["starts_from"].value) == ("org/model", AssetKey(["sft", "s", "sft"]))
    assert shown["settings"].value["learning_rate"] == 0.5


def test_a_study_that_was_run_by_its_path_is_shown_and_takes_no_name(lab):
    own = lab.write("s.yaml", {"model": "org/a"})
    for name in ("s", "crew"):
        lab.workspace.remember_study(name, lab.write(f"../elsewhere/{name}.yaml", {"model": "org/b"}))
    shown = with_studies_run({"s": load_plan(own)}, lab.workspace)
    assert {name: plan.file.parent.name for name, plan in shown.items()} == {"s": "studies", "crew": "elsewhere"}


def test_only_the_benchmark_that_is_trained_on_is_marked_as_a_part(lab):
    plan = load_plan(lab.write("s.yaml", ON_BENCHMARKS))
    parts = {(stage.label.benchmark, stage.label.part) for stage in plan.stages if stage.kind == "eval"}
    assert parts == {("characterbench", "held-out part"), ("socialbench", None)}


def test_every_shipped_study_loads(lab):
    catalog = load_catalog()
    assert set(catalog) == {file.stem for file in SHIPPED.glob("*.yaml")} >= {"smoke", "demo", "characterbench_small"}
    assert [entry for entry in catalog.values() if isinstance(entry, Broken)] == []
    graph = graph_of(catalog)
    assert {f"report/{name}" for name in catalog} <= set(names(graph.get_all_asset_keys()))
    boxes = [(node.group_name, node.key.path[-1]) for node in graph.asset_nodes]
    assert len(set(boxes)) == len(boxes)


def test_definitions_import_neither_torch_nor_mlflow(lab):
    lab.write("s.yaml", small_study("org/model"))
    code = "import sys, rpa_assets.definitions; print(sorted({'torch', 'mlflow', 'transformers'} & set(sys.modules)))"
    assert lab.call([sys.executable, "-c", code]).stdout == "[]\n"


def test_a_grid_of_models_and_seeds(lab):
    models = [{"name": "a", "source": "org/a"}, {"name": "b", "source": "org/b"}]
    plan = load_plan(lab.write("s.yaml", {"model": models, "seeds": [3, 4], "sft": {}, "rl": {"methods": ["grpo"]}}))
    assert trained(plan)[:4] == [
        ("sft/s/a_sft_seed3", "a_sft", 3),
        ("policy/s/a_grpo_seed3", "a_grpo", 3),
        ("sft/s/a_sft_seed4", "a_sft", 4),
        ("policy/s/a_grpo_seed4", "a_grpo", 4),
    ]
    stages = {stage.label.key: stage for stage in plan.stages}
    assert stages["policy/s/b_grpo_seed4"].start.trained is stages["sft/s/b_sft_seed4"]
    assert stages["policy/s/b_grpo_seed4"].start.base.name == "org/b"
    assert [key for key in stages if key.startswith("eval") and "base" in key] == [
        "eval/s/a_base/heldout",
        "eval/s/b_base/heldout",
    ]


def test_a_pinned_sft_starts_every_seed(lab):
    study = {"model": "org/a", "seeds": [3, 4], "sft": {"seed": 9}, "rl": {"methods": ["grpo"]}}
    plan = load_plan(lab.write("s.yaml", study))
    assert trained(plan) == [
        ("sft/s/sft", "sft", 9),
        ("policy/s/grpo_seed3", "grpo", 3),
        ("policy/s/grpo_seed4", "grpo", 4),
    ]
    assert {stage.start.trained.label.key for stage in plan.stages if stage.kind == "policy"} == {"sft/s/sft"}


@pytest.mark.parametrize(("sft", "explained"), [({"sft": {}}, {"base"}), ({}, {"base", "grpo"})])
def test_the_form_is_explained_to_the_models_that_were_not_taught_it(lab, sft, explained):
    study = {"model": "org/a", "prompt": {"explain_form": "unless_taught"}, "rl": {"methods": ["grpo"]}} | sft
    replies = [stage for stage in load_plan(lab.write("s.yaml", study)).stages if stage.kind == "replies"]
    assert {stage.label.model for stage in replies if stage.model.style.explain_form} == explained


@pytest.mark.parametrize("seeds", [[0], [0, 1]])
@pytest.mark.parametrize(
    ("method", "cause"), [("b_base", "two models would be called 'a_b_base'"), ("x" * 62, "longer than")]
)
def test_names_that_clash_or_are_too_long_are_refused(lab, seeds, method, cause):
    models = [{"name": "a", "source": "org/a"}, {"name": "a_b", "source": "org/b"}]
    study = {"model": models, "seeds": seeds, "rl": {"methods": [{"method": "grpo", "name": method}]}}
    with pytest.raises(UserError, match=rf"s\.yaml:1: model: .*{cause}"):
        load_plan(lab.write("s.yaml", study))


def test_broken_studies_show_their_errors_and_leave_the_others(lab):
    lab.write("good.yaml", {"model": "org/a", "data": {"source": "ann.yaml"}})
    lab.write("ann.yaml", {"name": "Ann", "profile": "A character, not a study."})
    lab.write("typo.yaml", {"model": "org/a", "seedz": 1})
    lab.write("my study!.yaml", {"model": "org/a"})
    lab.write("one.yaml", {"model": "org/a", "name": "twin"})
    lab.write("two.yaml", {"model": "org/a", "name": "twin"})
    nodes = {node.key.to_user_string(): node for node in graph_of(load_catalog()).asset_nodes}
    broken = {key: node.description for key, node in nodes.items() if node.group_name == "broken_studies"}
    assert set(broken) == {"report/typo", "report/my_study_", "report/twin"}
    assert "Did you mean 'seeds'?" in broken["report/typo"]
    assert "one.yaml" in broken["report/twin"] and "two.yaml" in broken["report/twin"]
    assert "eval/good/base/heldout/base_heldout_scores" in nodes


def test_a_users_study_replaces_the_shipped_one_of_its_name_even_when_broken(lab):
    file = lab.write("demo.yaml", {"model": "org/mine"})
    assert find_plan("demo").file == file
    lab.write("demo.yaml", "model: [")
    with pytest.raises(UserError, match=str(file)):
        find_plan("demo")


def test_a_models_text_cannot_leave_its_code_block():
    assert verbatim(["```\n![x](y)\n````"]) == "`````text\n```\n![x](y)\n````\n`````"
