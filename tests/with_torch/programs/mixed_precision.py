"""Trains with GradScaler, clipping and accumulation, and then again with a fused optimizer and checkpointing."""

import torch
from facts import tell
from torch import nn
from torch.utils.checkpoint import checkpoint_sequential

STEPS = 3
ACCUMULATED = 2


def train(fused, checkpointed):
    torch.cuda.reset_peak_memory_stats()
    blocks = [nn.Sequential(nn.Linear(512, 512), nn.GELU()) for _ in range(16)]
    model = nn.Sequential(*blocks).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), fused=fused)
    scaler = torch.amp.GradScaler(init_scale=1024, growth_interval=2)
    for batch in range(1, STEPS * ACCUMULATED + 1):
        inputs = torch.randn(32768, 512, device="cuda")
        with torch.autocast("cuda", torch.float16):
            if checkpointed:
                outputs = checkpoint_sequential(model, 4, inputs, use_reentrant=False)
            else:
                outputs = model(inputs)
            loss = nn.functional.mse_loss(outputs, inputs) / ACCUMULATED
        assert torch.isfinite(loss)
        scaler.scale(loss).backward()
        if batch % ACCUMULATED == 0:
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
    return {
        "steps": next(iter(optimizer.state.values()))["step"].item(),
        "scale": scaler.get_scale(),
        "peak": torch.cuda.max_memory_allocated(),
    }


tell(
    plain=train(fused=False, checkpointed=False),
    checkpointed=train(fused=True, checkpointed=True),
)
