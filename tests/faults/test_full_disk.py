import errno
import io
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from rpa_assets.engine.journal import JOURNAL_VARIABLE, JournalEntry, new_entries, write_entry
from rpa_assets.storage.workspace import full_disk

FULL = Path("/dev/full")


def by_python():
    FULL.write_bytes(b"a")


def by_torch():
    import torch

    with FULL.open("wb") as file:
        torch.save(torch.zeros(10**5), file)


def by_sqlite():
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("PRAGMA max_page_count = 1; CREATE TABLE t (a)")


@pytest.mark.parametrize("write", [by_python, by_torch, by_sqlite])
def test_each_librarys_word_for_a_full_disk_is_understood(steps, write):
    with pytest.raises((OSError, RuntimeError, sqlite3.Error)) as caught:
        write()
    assert f"are free in {steps.workspace.root}. Make room" in full_disk(steps.workspace, caught.value)


def test_another_failure_is_not_taken_for_it(steps):
    assert full_disk(steps.workspace, OSError(errno.EACCES, os.strerror(errno.EACCES))) is None


def test_a_journal_that_a_full_disk_tore_is_read_on(tmp_path, monkeypatch):
    entry, journal = JournalEntry("sft", "failed", 'it said {"key": 1}'), tmp_path / "journal"
    journal.write_bytes(b'{"key": "sft", "wh')
    for path in (FULL, journal):
        monkeypatch.setenv(JOURNAL_VARIABLE, str(path))
        write_entry(entry)
    assert list(new_entries(io.BytesIO(journal.read_bytes()))) == [entry]
