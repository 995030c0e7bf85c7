import subprocess
import sys

import pytest

from rpa_core.config.data import DataSettings
from rpa_core.config.loader.validation import load_yaml_model, place
from rpa_core.study.study import load_study
from rpa_core.types.errors import UserError


@pytest.fixture
def write(tmp_path):
    def write(text, name="trial.yaml"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def refusal(path):
    with pytest.raises(UserError) as error:
        load_study(path)
    return str(error.value).replace(str(path), "")


def test_the_name_comes_from_the_file_unless_given(write):
    assert load_study(write("model: m")).name == "trial"
    assert load_study(write("model: m\nname: other", "my-trial.yaml")).name == "other"
    assert "It comes from the file's name" in refusal(write("model: m", "my-trial.yaml"))


def test_numbers_are_read_as_people_mean_them(write):
    study = load_study(write("model: m\nsft: {learning_rate: 1e-4, batch_size: 012, max_items: 1_000}\nseeds: 1e1"))
    assert (study.sft.learning_rate, study.sft.batch_size, study.sft.max_items, study.seeds) == (
        0.0001,
        12,
        1000,
        (10,),
    )


def test_a_file_saved_on_windows_reads_the_same(write):
    text = "model: m\ndescription: 角色\n"
    assert load_study(write(text.replace("\n", "\r\n").encode("utf-8-sig"))) == load_study(write(text))


def test_anchors_and_merges_work(write):
    text = "model: m\nrl:\n  methods:\n    - &a {method: crpo, steps: 3}\n    - {<<: *a, name: b, steps: 4}"
    assert {name: m.steps for name, m in load_study(write(text)).rl.resolved().items()} == {"crpo": 3, "b": 4}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sede: 1", ":2: sede: unknown key. Did you mean 'seeds'?"),
        ("sft:\n  learning_rte: 1", ":3: sft.learning_rte: unknown key. Did you mean 'learning_rate'?"),
        (
            "rl:\n  methods:\n    - grpo\n    - method: crpo\n      anchor: 2",
            ":6: rl.methods[1].anchor: unknown key. Did you mean 'anchors'?",
        ),
        ("rl: {methods: [crpo], anchors: 2}", ":2: rl.anchors: unknown key. It belongs under rl.methods (crpo)."),
        ("sft:\nepochs: 2", ":3: epochs: unknown key. It belongs under sft or under arcane.sft."),
        ("rewards:\n  focus: {wieght: 1}", ":3: rewards.focus.wieght: unknown key. Did you mean 'weight'?"),
        ("rl:\n  methods: [crop]", ":3: rl.methods[0]: unknown method 'crop'. Did you mean 'crpo'?"),
        ("rl:\n  methods: [{steps: 1}]", ":3: rl.methods[0]: the key 'method' is required, but missing"),
        ("rl:\n  steps: 1", ":2: rl.methods: required, but missing"),
        ("rl:\n  methods: []", ":3: rl.methods: must not be empty"),
        (
            "evaluate:\n  benchmarks:\n    - heldout\n    - social_bench",
            ":5: evaluate.benchmarks[1]: there is no benchmark called 'social_bench'. Did you mean 'socialbench'?",
        ),
        ("sft: {batch_size: many}", ":2: sft.batch_size: expected a whole number, but found 'many'"),
        ("sft: {batch_size: 1:30}", ":2: sft.batch_size: expected a whole number, but found '1:30'"),
        ("sft:\n  epochs: 1,5", ":3: sft.epochs: expected a number, but found '1,5'"),
        ("sft: {epochs: 0}", ":2: sft.epochs: must be more than 0, but is 0"),
        ("sft: {epochs: nan}", ":2: sft.epochs: expected a finite number, but found 'nan'"),
        ("sft: true", ":2: sft: expected lines of `key: value`, but found true"),
        ("rewards: {focus: high}", ":2: rewards.focus: expected a number, but found 'high'"),
        ("description: 12", ":2: description: expected text, but found 12; put it in quotes"),
        ("name: latest", ":2: name: MLflow reserves the name 'latest'"),
        ("1: 2", ":2: 1: unknown key."),
        ("sft:\n  epochs: 1\n  epochs: 2", ":4: sft.epochs: given twice, first on line 3"),
        ("sft:\n\tepochs: 1", ":3: not valid YAML: a tab"),
        ("seeds: [1, 2\nsft:\n", ":2: not valid YAML: the bracket that opens here is never closed"),
        ('description: "a\nsft:\n', ":2: not valid YAML: the quote that opens here is never closed"),
        ("description: note: this", ":2: not valid YAML: unexpected ':'"),
        ("description：试验\nseeds: 1", ":2: not valid YAML: use a plain ':'"),
        ("description:\xa0trial\nseeds: 1", ":2: not valid YAML: use a plain ':'"),
        ("---\nmodel: n", ":2: not valid YAML: a second document"),
        ("sft: !!python/object:os.PathLike {}", ":2: not valid YAML"),
        ("seeds: !!int ''", ":2: not valid YAML: tags are not read"),
        ('description: "\\UFFFFFFFF"', ": not valid YAML"),
        ("seeds: " + "[" * 101 + "]" * 101, ": the values are nested more than 100 deep"),
        ("seeds: &a [*a]", ": the values are nested more than 100 deep, or an alias contains itself"),
        ("description: a\0", ":2: YAML does not allow the character U+0000"),
        ("format: 2\nnew_key: 1", ":2: format: the study is in format 2"),
    ],
)
def test_a_mistake_gets_one_line_with_its_place_and_cause(write, text, message):
    (line,) = refusal(write("model: m\n" + text)).splitlines()
    assert line.startswith(message)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", ":1: the file is empty"),
        ("# later\n---\n", ":1: the file is empty"),
        ("!!set {model}", ":1: not valid YAML: tags are not read. Put text that starts with ! in quotes"),
        ("- model: m", ":1: expected lines of `key: value`, but found a list"),
        ("modle: m", ":1: modle: unknown key. Did you mean 'model'?"),
        ("seeds: 1", ":1: `model` is missing. A study that only evaluates may have `evaluate.models` instead"),
        ("model: m\ndescription: café\n".encode("latin-1"), ":2: not UTF-8 text; save it as UTF-8"),
        pytest.param("#" * 1_000_001, ": the file has 1,000,001 bytes, and the limit is 1 MB", id="large"),
    ],
)
def test_a_file_that_is_no_study_is_refused(write, content, message):
    assert refusal(write(content)) == message


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    assert refusal(tmp_path / "gone.yaml") == ": no such file"
    assert refusal(tmp_path).startswith(": cannot be read")


def test_aliases_cannot_blow_a_small_file_up(write):
    levels = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 12)]
    assert "more than 200,000 values" in refusal(write("\n".join(["k0: &k0 x", *levels])))


def test_aliases_cannot_blow_a_text_up(write):
    assert "over the limit of 20 MB" in refusal(write(f"a: &a {'x' * 50_000}\nb: [{'*a, ' * 400}]"))


def test_reading_stops_at_the_limit_of_values_and_a_key_is_none(write, monkeypatch):
    monkeypatch.setattr("rpa_core.config.loader.yaml_file.MAX_VALUES", 4)
    assert load_study(write("model: m\nname: a\nseeds: 1")).name == "a"
    assert "values, with its aliases" in refusal(write("model: m\nseeds: [1, 2, 3]\nnever_closed: ["))


@pytest.mark.parametrize("text", ["a: 1\n" * 500, "".join(f"k{n}: 1\n" for n in range(500))], ids=["twice", "unknown"])
def test_only_the_first_of_very_many_mistakes_are_listed(write, text):
    assert len(refusal(write("model: m\n" + text)).splitlines()) <= 31


def test_all_mistakes_are_reported_in_the_order_of_the_file(write):
    lines = refusal(write("sft: {epochs: x}\nmodel: m\nzzz: 1\nseeds: [-1]")).splitlines()
    assert [line.split(": ")[:2] for line in lines] == [[":1", "sft.epochs"], [":3", "zzz"], [":4", "seeds[0]"]]


@pytest.mark.parametrize(
    ("text", "keys", "expected"),
    [
        ("seeds: 1\nmodel: m", ("model", 0, "source"), ":2: model"),
        ("model:\n  revision: r\n  source: m", ("model", 0, "source"), ":3: model.source"),
        ("model:\n  - {source: a, name: a}\n  - name: b\n    source: b", ("model", 1, "source"), ":4: model[1].source"),
        ("model: m\ndata:\n  seed: 1", ("data", "source"), ":2: data.source"),
        ("model: m", ("data", "source"), ":1: data.source"),
        ("model: [", ("model",), ":1: model"),
    ],
)
def test_a_place_is_named_as_the_file_has_it(write, text, keys, expected):
    path = write(text)
    assert place(path, *keys) == f"{path}{expected}"


def test_any_settings_can_be_loaded(write):
    assert load_yaml_model(write("language: zh"), DataSettings) == DataSettings(language="zh")


def test_checking_a_study_imports_nothing_slow():
    code = (
        "import sys, rpa_core.config.loader.validation, rpa_core.data.splits, rpa_core.data.readers.yaml_characters,"
        "rpa_core.evaluation.metrics.rewards, rpa_core.benchmarks.socialbench;"
        "print(sorted({'torch', 'numpy', 'nltk', 'sacrebleu', 'pooch'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
