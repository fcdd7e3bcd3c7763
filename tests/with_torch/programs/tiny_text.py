"""A tokenizer and some sentences that need no download."""

from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

WORDS = ["the", "quick", "brown", "fox", "jumps", "over", "a", "lazy", "dog"]
SENTENCES = [" ".join(WORDS[: 2 + index % 8]) for index in range(32)]
SPECIAL_IDS = {"pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 1}
VOCABULARY_SIZE = 1000


def make_tokenizer(**options):
    tokens = ["<pad>", "<eos>", "<unk>", *WORDS]
    tokens += [f"word{index}" for index in range(len(tokens), VOCABULARY_SIZE)]
    ids = {token: index for index, token in enumerate(tokens)}
    words = Tokenizer(models.WordLevel(ids, unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    return PreTrainedTokenizerFast(
        tokenizer_object=words,
        pad_token="<pad>",
        eos_token="<eos>",
        model_input_names=["input_ids", "attention_mask"],
        **options,
    )


def make_llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=VOCABULARY_SIZE,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        **SPECIAL_IDS,
    )
    return LlamaForCausalLM(config)
