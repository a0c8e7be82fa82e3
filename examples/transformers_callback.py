"""Explains a Transformers training when it ends. Copy it, and change it.

trainer.add_callback(GpuwhyCallback(trainer))
"""

from __future__ import annotations

from typing import Any

import transformers

import gpuwhy


class GpuwhyCallback(transformers.TrainerCallback):
    """The options are those of gpuwhy.watch(). Rank 0 watches itself, and `watch` has the verdict afterwards.

    gpuwhy knows the Trainer's evaluation by its stack, so that needs no phase.
    """

    def __init__(self, trainer: transformers.Trainer, **options: Any) -> None:
        self.trainer = trainer
        self.watch = gpuwhy.watch(**options)
        self.tokens_seen = 0
        self.batches = 0  # in this step so far; an epoch's last step may have fewer than the others

    def on_train_begin(self, args: Any, state: transformers.TrainerState, control: Any, **others: Any) -> None:
        self.tokens_seen = state.num_input_tokens_seen  # a resumed run has some already
        if state.is_world_process_zero:
            self.watch.start()

    def on_substep_end(self, args: Any, state: transformers.TrainerState, control: Any, **others: Any) -> None:
        self.batches += 1

    def on_step_end(self, args: Any, state: transformers.TrainerState, control: Any, **others: Any) -> None:
        # The Trainer counts the tokens of all ranks together, and only with include_num_input_tokens_seen.
        tokens = (state.num_input_tokens_seen - self.tokens_seen) / args.world_size
        self.tokens_seen = state.num_input_tokens_seen
        # A callback does not see the batches, so an epoch's short last one counts as a full one.
        gpuwhy.step(tokens=tokens or None, samples=(self.batches + 1) * args.train_batch_size)
        self.batches = 0

    def on_train_end(self, args: Any, state: transformers.TrainerState, control: Any, **others: Any) -> None:
        if state.is_world_process_zero:
            print(self.watch.stop())
            self.trainer.log(self.watch.to_dict(numbers_only=True))
