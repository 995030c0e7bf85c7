"""Dagster runs that must fail, and must train nothing."""

from tests.assets.lab import small_study

TWIN = "A baker in a harbour town, who rises at three, sings to her dough, and distrusts every clock."


def test_a_selector_that_matches_nothing_fails(lab, tiny_model):
    study = lab.write("s.yaml", small_study(tiny_model))
    result = lab.materialize("tag:algo=typo", RPA_ONLY_STUDY=str(study))
    assert result.returncode != 0
    assert "The selection matches no asset" in result.stderr
    assert lab.stage_kinds() == set()


def test_a_leak_blocks_and_a_broken_study_fails_with_its_message(lab, tiny_model):
    lab.write_cast(Ann=TWIN, Cy=TWIN)
    lab.write("s.yaml", small_study(tiny_model) | {"data": {"source": "cast"}})
    lab.write("typo.yaml", {"model": "org/a", "seedz": 1})
    result = lab.materialize("*report/s,*report/typo")
    assert result.returncode != 0
    assert "Asset check 'no_leaks' on 'split/s/split' did not pass" in result.stderr
    assert "Cy:0 (Cy) has the same profile as the training item Ann:0" in result.stderr
    assert "Did you mean 'seeds'?" in result.stderr
    assert lab.stage_kinds() == {"data"}


def test_an_asset_whose_input_is_not_built_says_what_to_select(lab, tiny_model):
    study = lab.write("s.yaml", small_study(tiny_model))
    result = lab.materialize("sft/s/sft", RPA_ONLY_STUDY=str(study))
    assert result.returncode != 0
    assert "sft/s/sft needs split/s, not built" in result.stderr
    assert "Materialize it with all its upstream assets" in result.stderr
    assert lab.stage_kinds() == set()
