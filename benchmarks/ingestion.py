"""Cards and chats, or rows of Parquet, through a study's data and split stages: time and memory, at several sizes."""

import argparse
import base64
import json
import os
import random
import resource
import struct
import subprocess
import sys
import tempfile
import time
import zipfile
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

STUDY = "model: unused\ndata: {{source: cast, split_by: dialogue, columns: {}}}\nsft:\n"
COLUMNS = "{character: who, profile: bio, prompt: ask, reply: answer}"
ROWS_A_GROUP = 100_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cards", type=int, default=1000)
    parser.add_argument("--turns", type=int, default=100_000)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10], help="multiples of those to run")
    parser.add_argument("--rows", type=int, help="rows of one Parquet file, in place of the turns")
    parser.add_argument("--no-split", action="store_true", help="run the data stage alone")
    parser.add_argument("--ingest", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.ingest:
        print(json.dumps(ingest(given.ingest, COLUMNS if given.rows else "null", splits=not given.no_split)))
        return
    print(
        f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}. Memory is the peak of a process that runs the stages."
    )
    for scale in given.scales:
        with tempfile.TemporaryDirectory() as folder:
            cards, turns = given.cards * scale, given.turns * scale
            if given.rows:
                # A child's peak of memory starts at its parent's, so this process stays small.
                with ProcessPoolExecutor(1) as writer:
                    writer.submit(write_rows, Path(folder, "cast"), cards, given.rows * scale).result()
            else:
                write_cast(Path(folder, "cast"), cards, turns)
            size = f"{given.rows * scale:,} rows" if given.rows else f"{turns:,} turns"
            command = [sys.executable, __file__, *sys.argv[1:], "--ingest", folder]
            found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
            print(
                f"{cards:,} cards and {size} ({_megabytes(Path(folder, 'cast')):.0f} MB): "
                f"{found['stages']}, {found['memory']:.0f} MB of memory; "
                f"{found['prompts']:,} items, {found['rejected']} rejected, {found['stored']:.0f} MB stored"
            )


def ingest(folder: Path, columns: str, *, splits: bool) -> dict[str, Any]:
    from rpa_assets.engine.building import build_stage
    from rpa_assets.engine.stage import Resolution
    from rpa_assets.stages.data.split import plan_split
    from rpa_assets.storage.workspace import Workspace
    from rpa_core.study.study import load_study

    file, workspace = folder / "study.yaml", Workspace(folder / "workspace")
    file.write_text(STUDY.format(columns))
    split = plan_split(file, load_study(file), trains=True)
    assert split.data
    run = Resolution(workspace, {split.data.source: split.data.source.resolve(workspace, download=False)})
    times = []
    for stage in (split.data, split) if splits else (split.data,):
        started, used = time.perf_counter(), time.process_time()
        build_stage(stage, run, lambda *_: None)
        times.append(f"{stage.kind} {time.perf_counter() - started:.1f} s ({time.process_time() - used:.1f} s of CPU)")
    manifest = run.folder(split.data).manifest()
    assert manifest
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {**manifest.facts, "stages": ", ".join(times), "memory": peak / 1e6, "stored": _megabytes(workspace.stages)}


def write_cast(folder: Path, cards: int, turns: int) -> None:
    """Cards of 300 words with ten lore entries, and turns of 30 words. One chat has a tenth of all the turns."""
    chance = random.Random(0)
    vocabulary = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(3, 8))) for _ in range(2000)]

    def text(words: int) -> str:
        return " ".join(chance.choices(vocabulary, k=words)) + "."

    (folder / "chats").mkdir(parents=True)
    for number in range(cards):
        examples = (f"<START>\n{{{{user}}}}: {text(10)}\n{{{{char}}}}: {text(20)}" for _ in range(3))
        entries = [{"keys": chance.sample(vocabulary, 2), "content": text(40), "enabled": True} for _ in range(10)]
        data = {
            "name": f"Character {number}",
            "description": "{{char}} " + text(300),
            "first_mes": text(50),
            "mes_example": "\n".join(examples),
            "character_book": {"entries": entries},
        }
        _write_card(folder, number, json.dumps({"spec": "chara_card_v3", "data": data}).encode())
    lengths = [turns // 10, *[30] * ((turns - turns // 10) // 30), (turns - turns // 10) % 30]
    for number, length in enumerate(filter(None, lengths)):
        name, said = f"Character {number % cards}", [(at % 2 == 0, text(30)) for at in range(length)]
        records: list[dict[str, Any]]
        if number % 3 == 0:
            records = [{"user_name": "Ann", "character_name": name}]
            for is_user, line in said:
                swipes = {} if is_user else {"swipes": [text(30), line], "swipe_id": 1}
                records.append({"name": "Ann" if is_user else name, "is_user": is_user, "mes": line, **swipes})
        elif number % 3 == 1:
            messages = [{"role": "user" if is_user else "assistant", "content": line} for is_user, line in said]
            records = [{"character": name, "messages": messages}]
        else:
            messages = [{"from": "human" if is_user else "gpt", "value": line} for is_user, line in said]
            records = [{"character": name, "conversations": messages}]
        (folder / "chats" / f"{number}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def write_rows(folder: Path, cards: int, rows: int) -> None:
    """Rows with a profile of 100 words, a question of 15, a reply of 30 and two more columns."""
    import pyarrow
    from pyarrow import parquet

    chance = random.Random(0)
    vocabulary = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(3, 8))) for _ in range(2000)]
    phrases = [" ".join(chance.choices(vocabulary, k=5)) for _ in range(100_000)]

    def text(words: int) -> str:
        return " ".join(chance.choices(phrases, k=words // 5)) + "."

    def group(numbers: range) -> Any:
        columns = {
            "who": [f"Character {number % cards}" for number in numbers],
            "bio": [profiles[number % cards] for number in numbers],
            "ask": [text(15) for _ in numbers],
            "answer": [text(30) for _ in numbers],
            "topic": chance.choices(vocabulary, k=len(numbers)),
            "id": numbers,
        }
        return pyarrow.table(columns)

    folder.mkdir()
    profiles = [text(100) for _ in range(cards)]
    with parquet.ParquetWriter(folder / "rows.parquet", group(range(1)).schema) as writer:
        for start in range(0, rows, ROWS_A_GROUP):
            writer.write_table(group(range(start, min(start + ROWS_A_GROUP, rows))))


def _write_card(folder: Path, number: int, card: bytes) -> None:
    if number % 3 == 0:
        (folder / f"{number}.json").write_bytes(card)
    elif number % 3 == 1:
        with zipfile.ZipFile(folder / f"{number}.charx", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("card.json", card)
    else:
        header, pixel = struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0), zlib.compress(b"\0\0")
        chunks = (b"IHDR" + header, b"IDAT" + pixel, b"tEXtccv3\0" + base64.b64encode(card), b"IEND")
        image = b"".join((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks)
        (folder / f"{number}.png").write_bytes(b"\x89PNG\r\n\x1a\n" + image)


def _megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


if __name__ == "__main__":
    main()
