"""Adam's two moments in 32 bits, or in 8 bits with a scale for each block of values, as bitsandbytes keeps them."""

import gpt
import torch

VALUES_PER_SCALE = 256


class EightBitAdam(torch.optim.Optimizer):
    """It has the memory of such an optimizer, whose kernel works in place. It does not train."""

    def step(self):
        for weight in self.param_groups[0]["params"]:
            state = self.state[weight]
            for moment in () if state else ("first", "second"):
                state[moment] = torch.zeros_like(weight, dtype=torch.uint8)
                scales = -(-weight.numel() // VALUES_PER_SCALE)
                state[f"{moment}_scales"] = weight.new_zeros(scales)


model = gpt.build(width=1024)
if gpt.CURED:
    optimizer = EightBitAdam(model.parameters(), {})
else:
    optimizer = torch.optim.AdamW(model.parameters())
gpt.train(model, optimizer, batch=1, length=128)
