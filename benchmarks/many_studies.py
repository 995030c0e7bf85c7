"""What a folder of a thousand studies costs: loading Dagster's definitions, and checking one study by its name."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from rpa_assets.storage.study_files import SHIPPED

LOAD = "from rpa_assets.definitions import defs; print(len(defs.get_repository_def().asset_graph.get_all_asset_keys()))"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    given = parser.parse_args()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with TemporaryDirectory() as folder:
        for number in range(given.studies):
            Path(folder, f"study{number}.yaml").write_text((SHIPPED / "smoke.yaml").read_text())
        environment = os.environ | {"RPA_STUDIES": folder, "RPA_HOME": f"{folder}/.rpa"}
        assets = measure("the definitions", [sys.executable, "-c", LOAD], environment)
        measure("rpa check --json", [f"{Path(sys.executable).parent}/rpa", "check", "study0", "--json"], environment)
    print(f"{given.studies:,} studies beside the shipped ones, {int(assets):,} assets")


def measure(name: str, command: list[str], environment: dict[str, str]) -> str:
    began = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{name} failed")
    seconds, cpu = time.perf_counter() - began, used.ru_utime + used.ru_stime
    print(f"{name:<17} {seconds:6.1f} s ({cpu:.1f} s of CPU) {used.ru_maxrss * 1024 / 1e9:5.2f} GB")
    return output


if __name__ == "__main__":
    main()
