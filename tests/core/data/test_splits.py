from collections import Counter
from dataclasses import replace

import pytest

from rpa_core.benchmarks.benchmark import StudyData
from rpa_core.benchmarks.characterbench.reader import read_characterbench
from rpa_core.benchmarks.registry import BENCHMARKS, find_data_source
from rpa_core.config.data import DataSettings
from rpa_core.config.evaluation import BenchmarkSettings
from rpa_core.data.source import in_language
from rpa_core.data.splits import find_leaks, split_prompts
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Prompt, Turn
from tests.core.data.records import needs_real_data, real_data

BENCH = DataSettings(source="characterbench")


def divide(prompts, data, *needed):
    return split_prompts(prompts, data, *needed, source=find_data_source(data.source))


def benchmark_items(chosen, data, splits, published):
    study = StudyData(data, find_data_source(data.source), splits)
    return BENCHMARKS[chosen.name].items(chosen, study, published.get(chosen.name, ()))


OWN = DataSettings(source="my_characters")
LONG = "Tell me everything that happened on the night when the lighthouse at the end of the pier went dark."


def prompt(character, *texts, **changes):
    turns = tuple(Turn("user", text) for text in texts or ["Hello."])
    return Prompt(
        **{"item": f"{character}:0", "character": character, "name": "", "profile": "", "turns": turns} | changes
    )


def bench(count=400):
    return [
        prompt(f"角色{n}号", item=f"{column}:{n}", column=column, language=language)
        for n in range(count)
        for column in ("EG", "MC")
        for language in ("en", "zh")
    ]


def places(splits):
    return {prompt.character: split for split, prompts in splits.items() for prompt in prompts}


def test_each_character_is_in_one_split_and_the_shares_hold():
    splits = divide(bench(), BENCH)
    counts = {split: len({prompt.character for prompt in prompts}) for split, prompts in splits.items()}
    assert (sum(counts.values()), sum(map(len, splits.values()))) == (400, 800)
    assert counts == pytest.approx({"train": 280, "validation": 40, "heldout": 80}, abs=20)


def test_a_characters_split_depends_on_the_seed_and_on_nothing_else_in_the_data():
    whole = places(divide(bench(), BENCH))
    narrow = DataSettings(source="characterbench", language="zh", dimensions=("engagement",))
    assert places(divide(reversed(bench()), narrow)) == whole
    assert places(divide(bench(60), BENCH)).items() <= whole.items()
    assert places(divide(bench(), BENCH.model_copy(update={"seed": 1}))) != whole


def test_numbered_versions_of_a_benchmark_character_stay_together():
    versions = [replace(first, character=first.character + "2", item=first.item + "b") for first in bench(60)]
    found = places(divide(bench(60) + versions, BENCH))
    assert [found[f"角色{n}号"] for n in range(60)] == [found[f"角色{n}号2"] for n in range(60)]


def test_a_benchmark_character_is_not_trained_on_under_a_second_name():
    before = places(divide(bench(60), BENCH))
    trained, heldout = (next(name for name in before if before[name] == split) for split in ("train", "heldout"))
    # Only the Chinese profiles are equal, as two translations of one text differ.
    twins = [
        replace(p, profile=LONG) if p.character in (trained, heldout) and p.language == "zh" else p for p in bench(60)
    ]
    assert places(divide(twins, BENCH)) == {name: split for name, split in before.items() if name != trained}


@pytest.mark.parametrize("seed", range(10))
def test_three_characters_fill_three_splits(seed):
    splits = divide(map(prompt, ["Ada", "Bo", "Cy"]), OWN.model_copy(update={"seed": seed}))
    assert [len(prompts) for prompts in splits.values()] == [1, 1, 1]


@pytest.mark.parametrize("seed", range(5))
def test_an_authors_choice_of_split_is_kept(seed):
    given = [prompt("Ada", split="heldout"), prompt("Ada", item="more:0"), prompt("Bo", split="train"), prompt("Cy")]
    splits = divide(given, OWN.model_copy(update={"seed": seed}))
    assert splits == {"heldout": given[:2], "train": [given[2]], "validation": [given[3]]}


@pytest.mark.parametrize("given", [[prompt("Ada"), prompt("Bo")], [prompt(name, split="train") for name in "ABCD"]])
def test_an_empty_split_is_an_error(given):
    with pytest.raises(UserError, match=r"split is empty.*needs a character of its own"):
        divide(given, OWN)


def test_selecting_what_is_not_there_is_an_error():
    with pytest.raises(UserError, match=r"absent .*: fact_accuracy_test\.json$"):
        BENCHMARKS["characterbench"].select(bench(1), DataSettings(dimensions=["engagement", "fact_accuracy"]))
    with pytest.raises(UserError, match="no item in the language 'zh', only in 'en'"):
        in_language([prompt("Ada")], "zh")
    with pytest.raises(UserError, match="no usable item"):
        in_language([], "en")


@pytest.mark.parametrize(
    ("trained", "other", "shared"),
    [
        (prompt("Ada Quill"), prompt("ada  quill"), "character"),
        (prompt("Ada", profile=LONG), prompt("Bo", profile=LONG), "profile"),
        (prompt("Ada", LONG), prompt("Bo", LONG.upper().replace(" ", "  ").replace(".", "！")), "dialogue"),
        (prompt("Ada", "Hi", LONG, "No", "Why"), prompt("Bo", LONG, "No", "Why", "Because"), "dialogue"),
        (prompt("Ada", "Hi", reference=LONG), prompt("Bo", "Hi", reference=LONG), "dialogue and reply"),
    ],
)
def test_a_leak_is_reported_once_with_both_items(trained, other, shared):
    (message,) = find_leaks([prompt("Cy"), trained], [other, other, prompt("Di")])
    assert f"{other.item} ({other.character}) has the same {shared} as the training item {trained.item}" in message


@pytest.mark.parametrize(
    ("trained", "other"),
    [
        (prompt("Ada", "Who are you?", reference="A kite maker."), prompt("Bo", "Who are you?", reference="A baker.")),
        (prompt("Unit 1"), prompt("Unit 2")),
        (prompt("", item="a:0"), prompt("", item="b:0")),
    ],
)
def test_what_characters_share_by_chance_is_no_leak(trained, other):
    assert find_leaks([trained], [other]) == []


def test_one_character_declared_in_two_splits_is_a_leak():
    given = [prompt("Ada", split="train"), prompt("Bo", split="validation"), prompt("Ada", item="b:0", split="heldout")]
    splits = divide(given, OWN)
    assert len(find_leaks(splits["train"], splits["heldout"])) == 1


def test_another_benchmark_loses_the_characters_that_characterbench_trained():
    splits = divide(bench(), BENCH)
    social = [prompt(splits[split][0].character, item=split, column="Know") for split in ("train", "heldout")]
    benchmark, published = BenchmarkSettings(name="socialbench"), {"socialbench": social}
    assert benchmark_items(benchmark, BENCH, splits, published) == (social[1:], 1)
    assert benchmark_items(benchmark, DataSettings(source="personagym"), splits, published) == (social[1:], 1)
    assert benchmark_items(benchmark, OWN, splits, published) == (social, 0)


def test_characterbench_is_its_heldout_part_only_when_the_study_trains_on_it():
    data = DataSettings(source="characterbench", dimensions=("engagement",))
    splits, published = divide(bench(), data), {"characterbench": bench()}
    benchmark = BenchmarkSettings(name="characterbench", language="zh")
    items, _ = benchmark_items(benchmark, data, splits, published)
    assert items == [replace(prompt, language="zh") for prompt in splits["heldout"]]
    assert len(benchmark_items(benchmark, OWN, splits, published)[0]) == 800


def test_a_sample_is_even_over_the_columns_and_grows_without_reshuffling():
    splits = divide(bench(), BENCH)
    sizes = (BenchmarkSettings(name="validation", max_items=n) for n in (6, 10))
    few, more = (benchmark_items(benchmark, BENCH, splits, {})[0] for benchmark in sizes)
    assert Counter(prompt.column for prompt in few) == {"EG": 3, "MC": 3}
    assert few == more[:6]
    assert set(more) <= set(splits["validation"])


@needs_real_data
def test_real_splits_have_no_leak():
    prompts = read_characterbench(real_data()).prompts
    for seed, language in enumerate(("en", "zh")):
        splits = divide(prompts, DataSettings(source="characterbench", language=language, seed=seed))
        assert find_leaks(splits["train"], splits["validation"] + splits["heldout"]) == []
        assert sum(map(len, splits.values())) >= 0.98 * len(prompts) / 2
