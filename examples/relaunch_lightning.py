"""A Lightning program that knows nothing of leakfree-envs, and leaks.

leakfree run --relaunch --signal TERM --max-memory 800MB -- python examples/relaunch_lightning.py
"""

import os
import sys

import lightning
import torch
from lightning.pytorch.callbacks import OnExceptionCheckpoint

forgotten = []  # the leak


class Line(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, x):
        forgotten.append(torch.ones(50_000))
        return (self.layer(x) - 3 * x).square().mean()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.01)


# On SIGTERM, Lightning ends its batch and raises an exception, on which this saves.
saver = OnExceptionCheckpoint("lightning-run")
trainer = lightning.Trainer(
    max_steps=int(sys.argv[1]) if len(sys.argv) > 1 else 10_000,
    callbacks=[saver],
    accelerator="cpu",
    logger=False,
    enable_checkpointing=True,
    enable_progress_bar=False,
)
model, data = Line(), torch.utils.data.DataLoader(torch.linspace(-1, 1, 400)[:, None], 4, True)
trainer.fit(model, data, ckpt_path=saver.ckpt_path if os.path.exists(saver.ckpt_path) else None)
print(f"steps: {trainer.global_step}, slope: {model.layer.weight.item():.2f}")
