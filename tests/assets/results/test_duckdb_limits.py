import json

from rpa_assets.results.tables import connect, given_rows, write_stage_rows

TEXT = "茶\u3000\u00a0$x"


def test_a_row_longer_than_duckdb_expects_is_stored_whole(tmp_path):
    rows, stored = tmp_path / "replies.jsonl", tmp_path / "replies.parquet"
    rows.write_text("".join(json.dumps({"text": "x" * length}) + "\n" for length in (1, 35_000_000, 2)))
    with connect() as connection:
        write_stage_rows(connection, stored, "replies", rows, "fingerprint", "build")
        lengths = connection.execute("SELECT length(text) FROM read_parquet(?) ORDER BY position", [str(stored)])
        assert lengths.fetchall() == [(1,), (35_000_000,), (2,)]


def test_a_warning_may_name_a_file_that_is_not_utf8():
    name = b"caf\xe9 '\0.json".decode(errors="surrogateescape")
    with connect() as connection:
        found = connection.sql(f"SELECT warnings FROM ({given_rows('builds', [{'warnings': [name, TEXT]}])})")
        assert found.fetchall() == [(["caf? '\0.json", TEXT],)]


def test_each_connection_spills_to_a_folder_of_its_own_and_removes_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with connect() as one, connect() as other:
        for connection in (one, other):
            connection.execute("SET threads = 1; SET memory_limit = '8MB'")
            connection.execute("CREATE TABLE large AS SELECT random() FROM range(2000000)")
        assert [folder.name[:10] for folder in tmp_path.iterdir()] == ["rpa-duckdb"] * 2
    assert list(tmp_path.iterdir()) == []
