import pytest

from rpa_core.data.vocabulary import content_words
from rpa_core.rewards.built_in import rouge
from rpa_core.types.words import sentences, tokenize


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("किताब पढ़ो।", "किताब पढ़ो"),
        ("வணக்கம், நண்பா", "வணக்கம் நண்பா"),
        ("كَتَبَ الدرس", "كَتَبَ الدرس"),
        ("می\u200cروم", "میروم"),
        ("コーヒーが好きOK", "コ ー ヒ ー が 好 き ok"),
        ("กินข้าว", "กิ น ข้ า ว"),
        ("안녕 친구야", "안녕 친구야"),
        ("love\u2764\ufe0f you", "love you"),
    ],
)
def test_marks_stay_in_their_words_and_scripts_without_spaces_go_by_character(text, expected):
    assert tokenize(text) == tuple(expected.split())


def test_two_hindi_words_with_the_same_consonants_share_nothing():
    assert rouge("दिल", "दाल", "rouge1") == 0


def test_japanese_sentences_one_kana_apart_share_the_rest():
    assert rouge("これはねこです", "それはねこです", "rouge1") == pytest.approx(6 / 7)


def test_thai_has_content_words_and_hindi_has_sentences():
    assert content_words("กินข้าว") == ["กิน", "นข้", "ข้า", "าว"]
    assert sentences("वह आया। वह गया।") == ["वह आया।", "वह गया।"]
