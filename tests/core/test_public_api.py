import subprocess
import sys

import rpa_core

LIGHT = ["NOT_APPLICABLE", "Group", "Output", "Prompt", "Turn", "UserError", "load_study", "split_output"]
FOR_PLUGINS = ["Benchmark", "Case", "ChatEnv", "DataSource", "Episode", "Judge", "Method", "Setup", "Trace", "Verdict"]


def test_the_public_names_are_these():
    assert set(rpa_core.__all__) == {*LIGHT, *FOR_PLUGINS}
    assert [getattr(rpa_core, name).__name__ for name in FOR_PLUGINS] == FOR_PLUGINS
    assert rpa_core.split_output("<think>a</think>\\boxed{b}").reply == "b"


def test_all_but_the_names_for_plugins_load_without_torch():
    code = f"import sys; from rpa_core import {', '.join(LIGHT)}; print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "False\n"
