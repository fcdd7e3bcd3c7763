"""Trains a ResNet from timm or torchvision, fed by data loader workers through pinned memory."""

import sys

import torch
from facts import bytes_of, tell
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

if sys.argv[1] == "timm":
    import timm

    model = timm.create_model("resnet18", num_classes=10)
    model = model.to("cuda", memory_format=torch.channels_last)
else:
    import torchvision

    torch.backends.cudnn.benchmark = True
    model = torchvision.models.resnet18(num_classes=10).cuda()

examples = TensorDataset(torch.rand(24, 3, 64, 64), torch.arange(24) % 10)
loader = DataLoader(examples, batch_size=8, num_workers=2, pin_memory=True)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
pinned, labels_seen = [], []
for images, labels in loader:
    pinned.append(images.is_pinned())
    images, labels = images.cuda(non_blocking=True), labels.cuda(non_blocking=True)
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()
    labels_seen += labels.tolist()
tell(
    pinned=pinned,
    labels=labels_seen,
    batches=model.bn1.num_batches_tracked.item(),
    weights=bytes_of(model.parameters()),
)
