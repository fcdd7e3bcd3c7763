"""A transformers model with several wastes. Each argument is the kind of a finding, and cures it."""

import sys

import torch
from transformers import LlamaConfig, LlamaForCausalLM

cures = sys.argv[1:]
config = LlamaConfig(
    vocab_size=16384,
    hidden_size=512,
    intermediate_size=1408,
    num_hidden_layers=8,
    num_attention_heads=8,
    use_cache=False,
    attn_implementation="sdpa" if "attention" in cures else "eager",
)
with torch.device("cuda"):
    model = LlamaForCausalLM(config).train()
if "checkpointing" in cures:
    model.gradient_checkpointing_enable()
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(3):
    tokens = torch.randint(config.vocab_size, (4, 1024), device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        outputs = model(tokens, labels=tokens)
    outputs.loss.backward()
    optimizer.step()
    optimizer.zero_grad()
