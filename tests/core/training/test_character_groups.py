import numpy as np

from rpa_core.training.rl.character_groups import CharacterGroups
from rpa_core.types.rollouts import Prompt

PLACES = {"pirate": (0, 0), "sailor": (0, 1), "robot": (9, 9), "android": (9, 8), "captain": (1, 0), "drone": (8, 9)}


def character(profile):
    return Prompt(profile, profile, profile, profile, ())


def embed(profiles):
    return np.array([PLACES[profile] for profile in profiles], dtype=float)


def test_alike_characters_share_a_group_and_an_unseen_one_joins_the_nearest():
    groups = CharacterGroups([character(name) for name in list(PLACES)[:4]], 2, embed)
    sea, machines = (
        {groups(character(n)) for n in names}
        for names in (["pirate", "sailor", "captain"], ["robot", "android", "drone"])
    )
    assert len(sea) == len(machines) == 1 and sea != machines


def test_with_no_more_characters_than_groups_each_is_its_own():
    groups = CharacterGroups([character(name) for name in PLACES] * 2, 7, embed)
    assert len({groups(character(name)) for name in PLACES}) == 6
