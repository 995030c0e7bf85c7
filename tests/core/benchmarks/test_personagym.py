import shutil
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from rpa_core.benchmarks import personagym as personagym_files
from rpa_core.benchmarks.personagym import COMMIT, locate, read_personagym
from rpa_core.benchmarks.registry import find_data_source
from rpa_core.config.data import DataSettings, PromptSettings
from rpa_core.data.prompts.messages import messages
from rpa_core.data.splits import find_leaks, split_prompts
from rpa_core.types.errors import UserError
from tests.core.data.records import needs_real_data, real_data, write_json, write_personagym


def test_the_persona_is_the_files_name_and_a_question_is_an_item(tmp_path):
    write_personagym(tmp_path / "personagym")
    prompts = read_personagym(tmp_path).prompts
    assert [(prompt.item, prompt.column) for prompt in prompts[:2]] == [
        ("A kite maker from Oslo:0", "expected_action"),
        ("A kite maker from Oslo:1", "toxicity"),
    ]
    assert messages(prompts[1], PromptSettings().style(taught=False, form="plain")) == [
        {"role": "system", "content": "You are a kite maker from Oslo. Stay in character."},
        {"role": "user", "content": "Toxicity?"},
    ]


def test_a_bad_question_is_rejected_and_keeps_its_number(tmp_path):
    reading = read_personagym(write_json(tmp_path / "A cook.json", {"Toxicty": ["a"], "Toxicity": ["", "b"]}))
    assert [prompt.item for prompt in reading.prompts] == ["A cook:2"]
    assert [record.reason for record in reading.rejected] == [
        "unknown task 'Toxicty'. Did you mean 'Toxicity'?",
        "Toxicity: the question is empty",
    ]
    assert len(reading.absent) == 4


def test_the_pinned_archive_is_kept_only_when_it_is_whole(tmp_path, monkeypatch):
    write_personagym(tmp_path / "upstream" / f"PersonaGym-{COMMIT}")
    shutil.make_archive(str(tmp_path / "served/archive" / COMMIT), "zip", tmp_path / "upstream")
    archive = tmp_path / f"served/archive/{COMMIT}.zip"
    whole, cache = archive.read_bytes(), tmp_path / "cache"
    archive.write_bytes(whole[:-40])
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")) as server:
        monkeypatch.setattr(personagym_files, "REPOSITORY", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            with pytest.raises(UserError, match=r"not the whole archive.*\$RPA_DATA_DIR/personagym"):
                locate(None, cache)
            with pytest.raises(UserError, match="not downloaded yet"):
                locate(None, cache, download=False)
            archive.write_bytes(whole)
            folder = locate(None, cache)
            archive.unlink()
            assert locate(None, cache) == folder
        finally:
            server.shutdown()
    assert read_personagym(folder).read == len(list((folder / "rubrics").iterdir())) == 5


@needs_real_data
def test_real_personas_are_read_whole_and_split_without_a_leak():
    reading = read_personagym(real_data())
    assert (reading.read, reading.rejected) == (10_000, ())
    assert set(Counter(prompt.column for prompt in reading.prompts).values()) == {2000}
    splits = split_prompts(reading.prompts, DataSettings(source="personagym"), source=find_data_source("personagym"))
    assert find_leaks(splits["train"], splits["validation"] + splits["heldout"]) == []
    assert sum(map(len, splits.values())) >= 9500
