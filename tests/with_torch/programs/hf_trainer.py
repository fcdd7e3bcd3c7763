"""Fine-tunes a classifier with Trainer: padded batches, evaluation and checkpoints."""

import os

from facts import bytes_of, tell
from tiny_text import SENTENCES, VOCABULARY_SIZE, make_tokenizer
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    DataCollatorWithPadding,
    Trainer,
    TrainingArguments,
)

tokenizer = make_tokenizer()
examples = [
    {**tokenizer(sentence), "label": index % 2}
    for index, sentence in enumerate(SENTENCES)
]
config = BertConfig(
    vocab_size=VOCABULARY_SIZE,
    hidden_size=256,
    intermediate_size=512,
    num_hidden_layers=2,
    num_attention_heads=4,
)
model = BertForSequenceClassification(config)
arguments = TrainingArguments(
    output_dir="classifier",
    num_train_epochs=2,
    per_device_train_batch_size=8,
    gradient_accumulation_steps=2,
    fp16=True,
    eval_strategy="epoch",
    save_strategy="epoch",
    load_best_model_at_end=True,
)
trainer = Trainer(
    model=model,
    args=arguments,
    train_dataset=examples,
    eval_dataset=examples[:12],
    processing_class=tokenizer,
    data_collator=DataCollatorWithPadding(tokenizer),
    compute_metrics=lambda result: {"positives": int(result.label_ids.sum())},
)
result = trainer.train()
tell(
    steps=result.global_step,
    loss=result.training_loss,
    positives=trainer.evaluate()["eval_positives"],
    checkpoints=sorted(os.listdir("classifier")),
    weights=bytes_of(model.parameters()),
)
