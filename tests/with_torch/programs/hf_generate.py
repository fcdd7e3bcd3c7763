"""Loads saved models in both usual ways, and generates from prompts of different lengths."""

import torch
from facts import bytes_of, tell
from tiny_text import SPECIAL_IDS, VOCABULARY_SIZE, make_llama, make_tokenizer
from transformers import (
    AutoModelForCausalLM,
    T5Config,
    T5ForConditionalGeneration,
    pipeline,
)

PROMPTS = ["the quick brown fox jumps", "a dog"]
NEW_TOKENS = 12

make_llama().save_pretrained("llama")
tokenizer = make_tokenizer(padding_side="left")
moved = AutoModelForCausalLM.from_pretrained("llama").to("cuda")
model = AutoModelForCausalLM.from_pretrained(
    "llama", device_map="auto", dtype=torch.bfloat16
)
loaded = torch.cuda.memory_allocated()

inputs = tokenizer(PROMPTS, padding=True, return_tensors="pt").to(model.device)
ways = {"greedy": {}, "sampling": {"do_sample": True, "top_p": 0.9}}
ways["beams"] = {"num_beams": 3}
outputs = {
    name: model.generate(**inputs, max_new_tokens=NEW_TOKENS, **options)
    for name, options in ways.items()
}

generator = pipeline("text-generation", model=moved, tokenizer=tokenizer)
(piped,) = generator(PROMPTS[0], max_new_tokens=NEW_TOKENS, return_tensors=True)

config = T5Config(
    vocab_size=VOCABULARY_SIZE, num_layers=2, decoder_start_token_id=0, **SPECIAL_IDS
)
translator = T5ForConditionalGeneration(config).to("cuda").eval()
translated = translator.generate(**inputs, max_new_tokens=NEW_TOKENS)

tell(
    loaded=loaded,
    weights=bytes_of([*moved.parameters(), *model.parameters()]),
    lengths={name: tokens.shape[1] for name, tokens in outputs.items()},
    prompts=tokenizer.batch_decode(outputs["greedy"][:, :5], skip_special_tokens=True),
    piped=len(piped["generated_token_ids"]),
    translated=translated.shape[1],
)
