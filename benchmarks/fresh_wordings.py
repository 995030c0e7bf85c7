"""The pairs of probes that models pass on the troupe's held-out characters, in wordings that the benchmark lacks.

Run: python benchmarks/fresh_wordings.py MODEL [MODEL ...]

Each is a hub name, or a folder from `rpa export --merged`. The first is compared with each of the others.
"""

import argparse
from pathlib import Path
from statistics import fmean

import yaml
from huggingface_hub import snapshot_download
from scipy.stats import ttest_rel

from rpa_assets.engine.sources.data import TROUPE
from rpa_core.characters.checks import check_replies
from rpa_core.characters.entailment import Entailment
from rpa_core.characters.probes import characters_of, make_probes, wordings
from rpa_core.config.characters import ProbeSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.training import ComputeSettings
from rpa_core.data.source import OWN_FILES
from rpa_core.inference.local_model import StoredModel
from rpa_core.models.weights import Weights
from rpa_core.types.rollouts import Prompt

PAIRS = 16
"""Of each kind."""


def fresh_probes() -> list[Prompt]:
    fresh = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    # Every fifth entry of a list is held out.
    wordings("en")["asked"] |= {key: [entry for entry in own for _ in range(5)] for key, own in fresh.items()}
    cast = characters_of(one for one in OWN_FILES.read(TROUPE).prompts if one.split == "heldout")
    return sorted(make_probes(cast, "heldout", PAIRS, shared_cast=False), key=lambda one: one.character)


def folder_of(name: str) -> Path:
    files = ["*.json", "*.safetensors", "*.model"]
    return Path(name if Path(name).is_dir() else snapshot_download(name, allow_patterns=files))


def pairs_passed(model: str, probes: list[Prompt], entails: Entailment) -> list[int]:
    loaded = StoredModel(Weights(folder_of(model)), ComputeSettings(), DecodingSettings(max_new_tokens=40))
    answers = loaded.answer(probes)
    passed = check_replies([(probe, answers[at].text) for at, probe in enumerate(probes)], entails)
    return [int(first and second) for first, second in zip(passed[::2], passed[1::2], strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="MODEL")
    probes, entails = fresh_probes(), Entailment(folder_of(ProbeSettings().entailment))
    (name, first), *others = ((model, pairs_passed(model, probes, entails)) for model in parser.parse_args().models)
    print(f"{name}: {fmean(first):.3f} of {len(first)} pairs")
    for other, scores in others:
        low, high = ttest_rel(first, scores).confidence_interval()
        gain = fmean(first) - fmean(scores)
        print(f"{other}: {fmean(scores):.3f}. {name} less that: {gain:+.3f} [{low:+.3f}, {high:+.3f}]")


if __name__ == "__main__":
    main()
