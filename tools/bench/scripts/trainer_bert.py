"""BERT-base on tokenised text under the Hugging Face Trainer, with its default arguments."""

import torch
from harness.trial import Trial
from transformers import BertConfig, BertForSequenceClassification

from .parts import hugging_face

BATCH = 8


def main(trial: Trial) -> None:
    config = BertConfig(**hugging_face.small_if_dry(trial))
    texts, tokens = trial.size((10_000, 128), (4000, 8))
    with torch.device(trial.device):
        model = BertForSequenceClassification(config)
        ids = torch.randint(config.vocab_size, (texts, tokens))
        columns = {
            "input_ids": ids,
            "token_type_ids": torch.zeros_like(ids),
            "attention_mask": torch.ones_like(ids),
            "labels": torch.randint(2, (texts,)),
        }
    rows = zip(*(column.tolist() for column in columns.values()))
    dataset = [dict(zip(columns, row)) for row in rows]
    example = {name: column[:BATCH] for name, column in columns.items()}
    hugging_face.train(trial, model, dataset, example, trial.workers(0, tuned=2))
