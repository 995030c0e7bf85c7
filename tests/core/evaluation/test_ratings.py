import csv
import re
from collections import Counter
from zipfile import ZipFile

import pytest
from openpyxl import load_workbook

from rpa_core.evaluation.ratings.pairs import BlindPair, SheetKey, Transcript, blind_sheet
from rpa_core.evaluation.ratings.sheets import Rating, read_sheet, write_csv, write_xlsx
from rpa_core.evaluation.ratings.tally import RaterAgreement, Tally, agreements, fleiss_kappa, tallies
from rpa_core.types.errors import UserError

FORMULA = '=HYPERLINK("x")'
PAIRS = {"s-001", "s-002", "s-003"}
EXPECTED = [Rating("s-001", "a", "a"), Rating("s-003", "tie", "b")]


def talks(word, count=20, turns=5):
    return {
        f"c{n}": Transcript(f"Ann {n}", "A baker.", tuple((f"ask {t}", f"{word} {t}") for t in range(turns)))
        for n in range(count)
    }


def read(path):
    filled = read_sheet(path, PAIRS.__contains__)
    return sorted(filled.ratings, key=lambda rating: rating.pair)


def test_fleiss_kappa_of_wikipedias_worked_example():
    first = [[0, 0, 0, 0, 14], [0, 2, 6, 4, 2], [0, 0, 3, 5, 6], [0, 3, 9, 2, 0], [2, 2, 8, 1, 1]]
    second = [[7, 7, 0, 0, 0], [3, 2, 6, 3, 0], [2, 5, 3, 2, 2], [6, 5, 2, 1, 0], [0, 2, 2, 3, 7]]
    assert fleiss_kappa(first + second) == pytest.approx(0.210, abs=0.0005)


def test_kappa_with_unequal_raters_and_where_it_has_no_value():
    # Agreement (1 + 1/3) / 2; shares 2/3 and 1/3, so 5/9 by chance.
    assert fleiss_kappa([[2, 0], [1, 2]]) == pytest.approx(0.25)
    assert (fleiss_kappa([]), fleiss_kappa([[3, 0], [2, 0]])) == (None, None)


def test_a_win_needs_both_knowledge_and_style():
    key = {f"{side}{n}": SheetKey("c", "crpo", "sft", side) for side in "ab" for n in range(9)}
    choices = [(knowledge, style) for knowledge in ("a", "b", "tie") for style in ("a", "b", "tie")]
    ratings = [Rating(f"a{n}", *choice) for n, choice in enumerate(choices)]
    ratings += [Rating("b0", "b", "b"), Rating("b0", "b", "a")]
    assert tallies(ratings, key) == [
        Tally("crpo", "sft", "both", 10, 2, 8, 1),
        Tally("crpo", "sft", "knowledge", 10, 5, 3, 3),
        Tally("crpo", "sft", "style", 10, 4, 3, 4),
    ]


def test_agreement_is_on_the_models_and_not_on_the_sides():
    key = {side: SheetKey(side, "crpo", "sft", side) for side in "ab"} | {"once": SheetKey("c", "crpo", "sft", "a")}
    ratings = [Rating("a", "a", "a"), Rating("b", "b", "a")] * 2 + [Rating("once", "b", "b")]
    assert agreements(ratings, key) == [
        RaterAgreement("both", 1, 2),
        RaterAgreement("knowledge", None, 2),
        RaterAgreement("style", 1, 2),
    ]


def test_the_key_undoes_a_balanced_and_shuffled_sheet():
    said = {"crpo": "one", "sft": "two", "base": "three"}
    conversations = {model: talks(word) for model, word in said.items()}
    conversations["sft"] |= talks("two", count=2, turns=3)
    sheet = blind_sheet(conversations, 100, seed=0)
    for pair in sheet.pairs:
        secret = sheet.key[pair.id]
        own, other = (pair.a, pair.b) if secret.side == "a" else (pair.b, pair.a)
        assert [reply for _, reply in own.turns] == ["one 0", "one 1", "one 2", "one 3"]
        assert (other.turns[0][1], other.character) == (f"{said[secret.opponent]} 0", own.character)
    secrets = list(sheet.key.values())
    assert list(Counter((secret.opponent, secret.side) for secret in secrets).values()) == [9] * 4
    assert len({(secret.opponent, secret.side) for secret in secrets[:18]}) == 4
    assert sheet == blind_sheet(conversations, 100, seed=0)
    assert sheet.name != blind_sheet(conversations, 100, seed=1).name
    assert len(blind_sheet(conversations, 5, seed=0).pairs) == 10
    with pytest.raises(UserError, match="a, b share no conversation of 4 turns"):
        blind_sheet({"a": talks("one"), "b": talks("two", turns=3)}, 100, seed=0)


def test_a_reply_that_starts_with_an_equals_sign_stays_text(tmp_path):
    talk = Transcript(FORMULA, "-1+1", (("Hi\x07", FORMULA), ("@SUM(1)", f"so;{FORMULA}\n{FORMULA}" + "长" * 40_000)))
    write_xlsx(tmp_path / "s.xlsx", [BlindPair("s-001", talk, talk)])
    assert "<f>" not in ZipFile(tmp_path / "s.xlsx").read("xl/worksheets/sheet1.xml").decode()
    cells = load_workbook(tmp_path / "s.xlsx").active[2]
    assert (cells[1].value, cells[1].data_type, cells[2].value) == (FORMULA, "s", "-1+1")
    assert f"Character: {FORMULA}" in cells[3].value and cells[3].value.endswith("[…cut]")
    write_csv(tmp_path / "s.csv", [BlindPair("s-001", talk, talk)])
    lines = (tmp_path / "s.csv").read_text(encoding="utf-8-sig").splitlines(keepends=True)
    for separator in ",;\t":
        assert not [cell for row in csv.reader(lines, delimiter=separator) for cell in row if re.match("[=+@-]", cell)]


def test_a_workbook_is_read_after_its_rows_and_columns_were_moved(tmp_path):
    talk, path = talks("one")["c0"], tmp_path / "s.xlsx"
    write_xlsx(path, [BlindPair(pair, talk, talk) for pair in sorted(PAIRS, reverse=True)])
    with pytest.raises(UserError, match="no row has a rating"):
        read(path)
    book = load_workbook(path)
    sheet = book.active
    sheet["F2"], sheet["G2"], sheet["F3"], sheet["F4"], sheet["G4"] = "Tie", " b", "A", "a", "Ａ"
    sheet.insert_rows(1, 2)
    sheet.insert_cols(1)
    book.active = 1
    book.save(path)
    assert read(path) == EXPECTED
    assert read_sheet(path, bool).warnings == [f"{path}, row 5, column H (Style): empty, so this pair is left out"]
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(UserError, match="2 of its sheets hold ratings"):
        read(path)


@pytest.mark.parametrize(
    "content",
    [
        b'\xef\xbb\xbfPair,Profile,Knowledge,Style\r\ns-001,"a;\nb",A,A\r\ns-002,,,\r\ns-003,,tie,B\r\n',
        b"sep=;\nAnn's sheet;;\n\nSTYLE; pair ;knowledge;Caf\xe9, note\nb;S-003;TIE;1,5\n;;;\na;s-001;a\n;s-002\n",
        b"Pair\tKnowledge\tStyle\rs-001\ta\ta\rs-003\ttie\tb",
        "Pair\tKnowledge\tStyle\r\ns-001\tＡ\ta\r\ns-003\ttie\tb\r\n".encode("utf-16"),
    ],
)
def test_csv_is_read_however_it_was_saved(tmp_path, content):
    (tmp_path / "s.csv").write_bytes(content)
    assert read(tmp_path / "s.csv") == EXPECTED


def test_bad_cells_are_named_by_file_row_and_column(tmp_path):
    path = tmp_path / "ann.csv"
    path.write_text('Pair,Talk,Knowledge,Style\ns-001,"two\nlines",A,both\ns-001,,A,B\nx-9,,A,B\n,,1,B\n')
    with pytest.raises(UserError) as refusal:
        read(path)
    assert str(refusal.value).splitlines() == [
        f"{path}, row 2, column D (Style): 'both' is not A, B or tie",
        f"{path}, row 3, column A (Pair): s-001 is rated in row 2 too",
        f"{path}, row 4, column A (Pair): 'x-9' is no pair that this workspace exported",
        f"{path}, row 5, column A (Pair): the id is missing",
        f"{path}, row 5, column C (Knowledge): '1' is not A, B or tie",
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("s.xlsx", b"Pair,Knowledge,Style", "not a workbook"),
        ("s.csv", b"Pair,Knowledge\n", "no row has the headings"),
        ("s.csv", b"Pair,Knowledge,Style,Style\n", "two columns are called Style"),
        ("s.csv", b'Pair,Knowledge,Style\ns-001,a,a,"open\ns-003,a,a\n', "row 2: cut off"),
    ],
)
def test_what_is_no_filled_sheet_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read(tmp_path / name)
