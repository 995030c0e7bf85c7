"""Runs the gold rubrics' code rules on real deliverables: the points against their authors' executor, and the time.

python benchmarks/code_rules.py $RPA_DATA_DIR
"""

import json
import os
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

from rpa_core.arcane.gdpval.readers import read_gold_rubrics
from rpa_core.rubrics.deliverables import read_deliverables
from rpa_core.rubrics.verify_files import run_rules

REFERENCE = Path(__file__).parents[1] / "tests/reference/code_rules.json"


def main(data: Path) -> int:
    rubrics = read_gold_rubrics(data).rubrics
    expected: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for row in json.loads(REFERENCE.read_bytes())["rows"]:
        expected[row["task_id"], row["folder"]].append(row)
    clock, processor, wrong = [], [], 0
    for (task, folder), rows in expected.items():
        rules = {criterion.name: criterion for criterion in rubrics[task].rubric.every_criterion() if criterion.code}
        deliverables = read_deliverables(data / "gdpval/model_deliverables" / task / folder)
        start = os.times()
        results = dict(zip(rules, run_rules(list(rules.values()), deliverables), strict=True))
        end = os.times()
        clock.append(end.elapsed - start.elapsed)
        processor.append(sum(end[:4]) - sum(start[:4]))
        for row in rows:
            result, points = results[row["rule"]], min(max(row["points"], 0), row["weight"])
            status = "error" if row["raised"] else "scored"
            if result.status != status or abs((result.share or 0) * row["weight"] - points) > 1e-6:
                wrong += 1
                print(f"{task}/{folder}: {row['rule']}: expected {points:g} points, but got {result}")
    values = sum(map(len, expected.values()))
    print(f"{values - wrong} of {values} values agree, on {len(expected)} folders")
    for name, seconds in (("clock", clock), ("processor", processor)):
        print(f"A rubric's rules on one folder, {name} time: median {median(seconds):.2f} s, most {max(seconds):.2f} s")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
