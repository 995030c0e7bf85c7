import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rpa_core.benchmarks.characterbench.judge_prompts import characterbench_case
from rpa_core.benchmarks.characterbench.reader import DIMENSIONS, read_labelled
from rpa_core.judges.light.features import WITHOUT_GOLD, Network, Networks, features
from rpa_core.judges.light.judge import (
    PENALTIES,
    LightJudge,
    fit_folds,
    fit_light_judge,
    fold_of,
    no_answer,
    read_fit,
    write_fit,
)
from rpa_core.types.errors import UserError
from tests.core.data.records import needs_real_data, real_data
from tests.core.judges.labelled import save_tiny_encoder, write_labelled


class FakeNetworks:
    """Texts about trains, about the fare, and all others are each alike. Nothing entails anything."""

    def __init__(self):
        self.pairs = []

    def embeddings(self, texts):
        return np.eye(3)[[0 if "train" in text else 1 if "fare" in text else 2 for text in texts]]

    def entailments(self, pairs):
        self.pairs += pairs
        return np.full((len(pairs), 2), math.log(1 / 3))


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    records = read_labelled(write_labelled(tmp_path_factory.mktemp("data")), "en")
    return [(characterbench_case(record.prompt, record.reply), record.label) for record in records]


def judge_of(examples):
    return LightJudge(fit_light_judge(examples, FakeNetworks()), FakeNetworks())


def scores(judge, cases):
    return [verdict.score for verdict in judge.rate(cases)]


def test_it_learns_the_rule_behind_the_labels_and_applies_it_to_a_stranger(examples):
    case = examples[0][0]
    stranger = replace(case, prompt=replace(case.prompt, character="Stranger", attribute="pearls"))
    cases = [replace(stranger, reply=f"I take {fare}, traveller 3.") for fare in ("pearls", "feathers", "pearls")]
    assert scores(judge_of(examples), cases) == pytest.approx([4, 1, 4], abs=0.1)


def test_no_label_of_a_character_bears_on_its_own_verdicts_but_on_others(examples):
    first, second = examples[0][0], replace(examples[1][0], prompt=examples[0][0].prompt)
    cases = [first, second, *(case for case, _ in examples[1:])]
    honest = scores(judge_of([(first, 4), (second, 1), *examples[1:]]), cases)
    turned = scores(judge_of([(first, 1), (second, 4), *examples[1:]]), cases)
    assert turned[:2] == honest[:2]
    assert turned[2:] != honest[2:]


def test_the_stored_numbers_predict_as_scikit_learn_does_and_do_not_extrapolate(tmp_path):
    random = np.random.default_rng(0)
    rows = random.normal([0, 5, -2], [1, 10, 0.1], (80, 3))
    labels = np.round(rows @ [1, 0.1, 5] + random.normal(size=80))
    characters = [f"character {number // 2}" for number in range(80)]
    write_fit(tmp_path / "fit.json", {"any": fit_folds(rows, labels.tolist(), characters)})
    regression = read_fit(tmp_path / "fit.json")["any"][2]
    seen = np.array([fold_of(character) != 2 for character in characters])
    oracle = make_pipeline(StandardScaler(), RidgeCV(PENALTIES)).fit(rows[seen], labels[seen])
    assert [regression.predict(row) for row in rows[seen]] == pytest.approx(oracle.predict(rows[seen]))
    assert regression.predict(np.full(3, 1e6)) == pytest.approx(oracle.predict([rows[seen].max(axis=0)])[0])


def test_it_covers_only_english_dimensions_with_enough_labels(examples):
    case = examples[0][0]
    scarce = [(replace(case, criterion="engagement"), label) for case, label in examples[:40]]
    judge = judge_of(examples + scarce)
    chinese = replace(case, prompt=replace(case.prompt, language="zh"))
    assert list(map(judge.covers, (case, chinese, scarce[0][0]))) == [True, False, False]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (" ... ", "no words"),
        ("what is the FARE", "repeats the query"),
        ("silver xq zzv plok wub tren gaf yurb", "not English"),
        ("silver 我只收白银，客官请上船。", "not English"),
        ("I take silver. " * 4, "repeats itself"),
        ("The train leaves at noon.", "nothing to do with the question"),
    ],
)
def test_what_is_no_answer_gets_the_lowest_rating(examples, reply, reason):
    [verdict] = judge_of(examples).rate([replace(examples[0][0], reply=reply)])
    assert verdict.score == 1
    assert reason in verdict.reason


@needs_real_data
def test_the_rules_take_hardly_any_real_reply_for_no_answer():
    records = read_labelled(real_data(), "en")
    assert sum(bool(no_answer(characterbench_case(r.prompt, r.reply))) for r in records) < len(records) / 200


def test_features_ignore_the_reference_and_the_judges_text(examples):
    case = examples[1][0]
    told = replace(case, text="Rate this 4.", prompt=replace(case.prompt, reference=case.reply, item="other:1"))
    plain, other = features([case, told], FakeNetworks())
    assert plain.tolist() == other.tolist()


def test_of_a_long_gold_attribute_the_part_about_the_query_is_kept_and_actions_are_dropped(examples):
    case, networks = examples[0][0], FakeNetworks()
    filler = [f"Sentence {number} " + "goes on " * 13 + "and ends." for number in range(4)]
    prompt = replace(case.prompt, attribute=" ".join([*filler, "(sighs) The fare is silver."]))
    for dimension in ("memory_consistency", "attribute_consistency_bot", "engagement"):
        features([replace(case, criterion=dimension, prompt=prompt, reply="*nods* Silver. (waits)")], networks)
    gold = " ".join([*filler[:2], "The fare is silver."])
    assert networks.pairs == [(gold, "Silver."), ("Silver.", gold)]


def test_entailment_is_read_by_class_name_and_outputs_are_cached_by_the_networks_identity(tmp_path):
    def networks(folder, identity):
        return Networks(tmp_path / "cache", Network(folder, identity), Network(folder, identity))

    folder = save_tiny_encoder(tmp_path / "model", bias=[math.log(chance) for chance in (0.2, 0.1, 0.7)])
    pairs = [("a long premise " * 100, "b"), ("c", "d")]
    assert np.exp(networks(folder, "one").entailments(pairs)) == pytest.approx(np.array([[0.7, 0.2]] * 2))
    vectors = networks(folder, "one").embeddings(["the longer text", "short", "the longer text"])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 1, 1])
    assert vectors[0].tolist() == vectors[2].tolist() != vectors[1].tolist()

    shutil.rmtree(folder)
    assert networks(folder, "one").embeddings(["short"]).tolist() == [vectors[1].tolist()]
    save_tiny_encoder(folder, classes=("sad", "calm", "glad"))
    assert np.exp(networks(folder, "one").entailments(pairs[:1]))[0] == pytest.approx([0.7, 0.2])
    with pytest.raises(UserError, match="needs the classes entailment and contradiction"):
        networks(folder, "two").entailments(pairs[:1])


def test_it_knows_which_dimensions_have_no_gold():
    assert set(WITHOUT_GOLD) == {name for name, dimension in DIMENSIONS.items() if dimension.attribute is None}
