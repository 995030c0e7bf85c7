import pytest

from rpa_assets.engine.sources.data import TROUPE
from rpa_core.characters.entailment import Entailment
from rpa_core.characters.probes import split_cast
from rpa_core.config.characters import ProbeSettings
from rpa_core.config.data import DataSettings
from rpa_core.data.source import OWN_FILES
from rpa_core.data.splits import split_prompts


@pytest.fixture(scope="session")
def troupe():
    """Each split's characters."""
    data, settings = OWN_FILES.read(TROUPE), DataSettings(source="troupe")
    return split_cast(data, split_prompts(data.prompts, settings), settings, trains=True)


@pytest.fixture(scope="session")
def entails():
    """The real model."""
    from huggingface_hub import snapshot_download

    try:
        return Entailment(
            snapshot_download(ProbeSettings().entailment, allow_patterns=["*.json", "*.safetensors", "*.model"])
        )
    except OSError:
        pytest.skip("the entailment model is neither in the Hugging Face cache nor within reach")
