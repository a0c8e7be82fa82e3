"""Explains a Lightning training when it ends: Trainer(callbacks=[GpuwhyCallback()]). Copy it, and change it."""

from __future__ import annotations

import contextlib
from typing import Any

import lightning
from lightning.pytorch.utilities.data import extract_batch_size

import gpuwhy


class GpuwhyCallback(lightning.Callback):
    """The options are those of gpuwhy.watch(). Rank 0 watches itself, and `watch` has the verdict afterwards."""

    def __init__(self, **options: Any) -> None:
        self.watch = gpuwhy.watch(**options)
        self.validation = contextlib.ExitStack()

    def on_train_start(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        if trainer.is_global_zero:
            self.watch.start()

    def on_train_batch_end(self, trainer: lightning.Trainer, module: Any, outputs: Any, batch: Any, index: int) -> None:
        # For tokens a second and MFU, report tokens=batch["input_ids"].numel() too.
        try:
            samples = extract_batch_size(batch)
        except Exception:  # Lightning finds no tensor in the batch
            samples = None
        gpuwhy.step(samples=samples)

    def on_validation_start(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        self.validation.enter_context(gpuwhy.phase("validation"))

    def on_validation_end(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        self.validation.close()

    def on_train_end(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        if trainer.is_global_zero:
            print(self.watch.stop())
            for logger in trainer.loggers:
                logger.log_metrics(self.watch.to_dict(numbers_only=True), step=trainer.global_step)

    def on_exception(self, trainer: lightning.Trainer, module: lightning.LightningModule, error: BaseException) -> None:
        self.validation.close()
        if trainer.is_global_zero:
            print(self.watch.stop(error))
