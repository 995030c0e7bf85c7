"""Where this process sends heavy stages. No study says, so that one file runs anywhere."""

import os

from rpa_assets.launchers.launcher import Launcher
from rpa_assets.launchers.local import LocalLauncher


def chosen_launcher() -> Launcher:
    if not os.environ.get("RPA_RAY_ADDRESS", "").strip():
        return LocalLauncher()
    from rpa_assets.launchers.ray.launcher import RayLauncher

    return RayLauncher()
