"""Invented CharacterBench records whose labels follow a rule, and tiny networks for the light judge."""

from tests.core.data.records import characterbench_record, write_json

FARES = ("silver", "barley", "candles", "honey", "wool", "timber", "salt")


def labelled_record(number, label=None):
    """Each has its own character. An even one names its fare, and has the top label."""
    fare, right = FARES[number % len(FARES)], number % 2 == 0
    english = {
        "messages": {"output": {"answer": fare}},
        "response_messages": {"response": f"I take {fare if right else 'feathers'}, traveller {number}."},
    }
    label = label or (4 if right else 1)
    return characterbench_record(number, en=english, character_name=f"舟{number}", annotation_score=label)


def write_labelled(data_dir, dimension="attribute_consistency_bot", count=70, labels=None):
    records = [labelled_record(number, labels and labels[number]) for number in range(len(labels or range(count)))]
    return write_json(data_dir / "characterbench" / "eval_data" / "raw_data" / f"{dimension}_test.json", records)


def save_tiny_encoder(folder, classes=("contradiction", "neutral", "entailment"), bias=(0.0, 0.0, 0.0)):
    """It serves as the embedder too. Its logits are `bias`, whatever it reads."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification

    from tests.tiny import tiny_tokenizer

    tokenizer = tiny_tokenizer()
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    torch.manual_seed(0)
    model = BertForSequenceClassification(
        BertConfig(vocab_size=len(tokenizer), id2label=dict(enumerate(classes)), **sizes)
    )
    model.classifier.weight.data.zero_()
    model.classifier.bias.data = torch.tensor(bias)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
