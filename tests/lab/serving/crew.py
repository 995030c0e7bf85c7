"""Cards and chats as a user has them."""

import json

GREETING = "Mind the oven."


def write_card(folder, name, examples=0, **fields):
    dialogues = "".join(f"<START>\n{{{{user}}}}: {name}, {n}?\n{{{{char}}}}: Loaf {n}.\n" for n in range(examples))
    data = {"name": name, "description": f"{name} bakes.", "first_mes": GREETING, "mes_example": dialogues} | fields
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"card{len(list(folder.glob('card*')))}.json"
    file.write_text(json.dumps({"spec": "chara_card_v2", "spec_version": "2.0", "data": data}))
    return file


def write_chats(folder, name, count, exchanges=1, swipes=False):
    """SillyTavern logs. The chosen reply of chat n, turn t is `Yes n.t`, and the one passed over is `No n.t`."""
    folder.mkdir(parents=True, exist_ok=True)
    for chat in range(count):
        lines = [{"user_name": "Sam", "character_name": name}]
        for turn in range(exchanges):
            good, bad = f"Yes {chat}.{turn}", f"No {chat}.{turn}"
            choice = {"swipes": [bad, good], "swipe_id": 1} if swipes else {}
            lines.append({"name": "Sam", "is_user": True, "mes": f"{name}, {chat}.{turn}?"})
            lines.append({"name": name, "is_user": False, "mes": good, **choice})
        (folder / f"{name} - {chat}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
