"""Trains and validates an autoencoder with Lightning, which stops early on a loss that is not finite."""

import lightning
import torch
from facts import bytes_of, tell
from lightning.pytorch.callbacks import DeviceStatsMonitor, EarlyStopping
from torch import nn
from torch.utils.data import DataLoader


class Autoencoder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 784))

    def training_step(self, images, _index):
        loss = nn.functional.mse_loss(self.layers(images), images)
        self.log("train_loss", loss, prog_bar=True)
        return loss

    def validation_step(self, images, _index):
        self.log("val_loss", nn.functional.mse_loss(self.layers(images), images))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


model = Autoencoder()
loader = DataLoader(torch.rand(96, 784), batch_size=32)
trainer = lightning.Trainer(
    max_epochs=2,
    precision="16-mixed",
    gradient_clip_val=1.0,
    log_every_n_steps=1,
    callbacks=[EarlyStopping("val_loss"), DeviceStatsMonitor()],
)
trainer.fit(model, loader, loader)
tell(
    device=trainer.strategy.root_device.type,
    steps=trainer.global_step,
    weights=bytes_of(model.parameters()),
)
