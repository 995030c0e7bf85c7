import json
import os
import runpy
from pathlib import Path
from random import Random

import pytest
from PIL import Image

from benchmarks import crpo_ablation
from rpa_assets.results.store import record_study
from rpa_assets.storage.workspace import Workspace
from tests.assets.results.built import evaluated, scores

GAINS = {"sft": 0, "grpo": 0, "crpo": 0.2, "no_dual_stream": 0.2, "no_adaptation": 0.2, "no_anchor": 0.4}


@pytest.mark.skipif(not os.environ.get("RPA_TEST_SLOW"), reason="It trains and times two sides. Set RPA_TEST_SLOW=1.")
def test_the_gpu_benchmark_runs_its_small_form_and_finds_parity(tmp_path, monkeypatch, capsys):
    script = Path(__file__).parents[1] / "benchmarks/gpu.py"
    options = ["--small", "--peer", "plain", "--repeats", "1", "--new-tokens", "4", "--json"]
    monkeypatch.syspath_prepend(script.parent)
    monkeypatch.setattr("sys.argv", [script.name, *options, "--output", str(tmp_path / "gpu.json")])
    runpy.run_path(str(script), run_name="__main__")
    result = json.loads(capsys.readouterr().out)
    assert max(result["parity"].values()) < 1e-4 and result["rewards"][-1] > result["rewards"][0] + 0.25
    assert json.loads((tmp_path / "gpu.json").read_text()) == result
    assert result["speedup"] == result["peer"]["seconds"] / result["ours"]["seconds"]


def ablation(folder, gains, noise=0.1):
    """Scores with noise about each model's gain, on both benchmarks."""
    workspace, random, stages = Workspace(folder), Random(0), []
    for model, gain in gains.items():
        for benchmark, metric in (("characterbench", "reward"), ("socialbench", "ED_likelihood")):
            rows = scores([0.3 + gain + random.uniform(-noise, noise) for _ in range(40)], metric=metric)
            stages.append(evaluated(workspace, f"{model}-{benchmark}", rows, model, benchmark=benchmark))
    record_study(workspace, crpo_ablation.STUDY, stages)
    return workspace


def test_the_ablations_table_and_plot_give_each_pair_on_each_measure(tmp_path):
    families = crpo_ablation.differences(ablation(tmp_path / "home", GAINS))
    rows = [line.strip("| ").split(" | ")[-6:] for line in crpo_ablation.table(families).splitlines()[2:]]
    assert [row[-1] for row in rows] == ["cannot tell", "better", "better", "cannot tell", "cannot tell", "worse"] * 2
    for (first, second), (pair, _, difference, *_) in zip(crpo_ablation.PAIRS["crpo_ablation"] * 2, rows, strict=True):
        assert pair == f"`{first}` − `{second}`"
        assert float(difference) == pytest.approx(GAINS[first] - GAINS[second], abs=0.04)
    crpo_ablation.plot(families, tmp_path / "plot.png")
    assert len(Image.open(tmp_path / "plot.png").getcolors(2**24)) > 2


def test_the_ablation_gives_no_table_that_lacks_a_pair(tmp_path):
    with pytest.raises(SystemExit, match="CharacterBench, reward: some of the pairs cannot be compared"):
        crpo_ablation.differences(ablation(tmp_path, {"sft": 0, "crpo": 0.2}))


def test_a_pair_that_ties_on_every_item_keeps_its_row_and_says_why_it_has_no_interval(tmp_path):
    families = crpo_ablation.differences(ablation(tmp_path / "home", GAINS, noise=0))
    tie = "`grpo` − `sft` | 0.300, 0.300 | +0.000 | None. Every item scored the same. |  | cannot tell |"
    assert crpo_ablation.table(families).count(tie) == 2
    crpo_ablation.plot(families, tmp_path / "plot.png")
    assert len(Image.open(tmp_path / "plot.png").getcolors(2**24)) > 2
