"""Trains with a library that sets up the job itself: `with_libraries.py LIBRARY STRATEGY`."""

import sys
import tempfile

import torch
from common import WIDTH, Block, blocks, tell

STEPS = 3


def with_trainer(strategy, folder):
    import transformers

    config = transformers.LlamaConfig(
        vocab_size=256,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=2,
        num_attention_heads=4,
    )
    tokens = torch.arange(32)
    data = [{"input_ids": tokens, "labels": tokens}] * 64
    sharding = {"fsdp": True} if strategy == "fsdp" else {}
    arguments = transformers.TrainingArguments(
        folder,
        per_device_train_batch_size=2,
        max_steps=STEPS,
        logging_steps=1,
        bf16=True,
        **sharding,
    )
    model = transformers.LlamaForCausalLM(config)
    whole = model.num_parameters()
    trainer = transformers.Trainer(model, arguments, None, data, data)
    trainer.train()
    trainer.evaluate()
    return whole, trainer.optimizer


def with_accelerate(_strategy, _folder):
    import accelerate

    accelerator = accelerate.Accelerator()
    model = blocks()
    whole = sum(each.numel() for each in model.parameters())
    optimizer = torch.optim.AdamW(model.parameters())
    loader = torch.utils.data.DataLoader(torch.ones(64, WIDTH), 2, shuffle=True)
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    for batch in loader:
        loss = model(batch).mean()
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        assert len(accelerator.gather(loss)) == accelerator.num_processes
    accelerator.wait_for_everyone()
    return whole, optimizer


def with_lightning(strategy, folder):
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.block = Block()

        def training_step(self, batch):
            loss = self.block(batch).mean()
            self.log("loss", loss, sync_dist=True)
            return loss

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    model = Model()
    whole = sum(each.numel() for each in model.parameters())
    trainer = lightning.Trainer(
        devices=8, strategy=strategy, max_steps=STEPS, default_root_dir=folder
    )
    trainer.fit(model, torch.utils.data.DataLoader(torch.ones(64, WIDTH), 2))
    return whole, trainer.optimizers[0]


def local_elements(tensor):
    return getattr(tensor, "_local_tensor", tensor).numel()


library, strategy = sys.argv[1:]
train = {
    "trainer": with_trainer,
    "accelerate": with_accelerate,
    "lightning": with_lightning,
}[library]
with tempfile.TemporaryDirectory() as folder:
    whole, optimizer = train(strategy, folder)
kept = sum(local_elements(state["exp_avg"]) for state in optimizer.state.values())
tell(share_of_optimizer_state=kept / whole)
