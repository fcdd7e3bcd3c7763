"""Trains LoRA adapters with peft, in a loop that accelerate prepares."""

import torch
from accelerate import Accelerator
from facts import bytes_of, tell
from peft import LoraConfig, get_peft_model
from tiny_text import SENTENCES, make_llama, make_tokenizer
from torch.utils.data import DataLoader
from transformers import DataCollatorForLanguageModeling

tokenizer = make_tokenizer()
model = make_llama()
model.gradient_checkpointing_enable()
model = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", r=16))
adapters = [weight for weight in model.parameters() if weight.requires_grad]
loader = DataLoader(
    [tokenizer(sentence) for sentence in SENTENCES],
    batch_size=4,
    collate_fn=DataCollatorForLanguageModeling(tokenizer, mlm=False),
)

accelerator = Accelerator(mixed_precision="bf16", gradient_accumulation_steps=2)
model, optimizer, loader = accelerator.prepare(
    model, torch.optim.AdamW(adapters), loader
)
model.train()
tokens = 0
for batch in loader:
    with accelerator.accumulate(model):
        accelerator.backward(model(**batch).loss)
        if accelerator.sync_gradients:
            accelerator.clip_grad_norm_(adapters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
    tokens += batch["attention_mask"].sum().item()
accelerator.unwrap_model(model).save_pretrained("adapter")
tell(tokens=tokens, adapters=bytes_of(adapters), weights=bytes_of(model.parameters()))
