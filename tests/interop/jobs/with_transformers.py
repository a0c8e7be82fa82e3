"""The same training under Transformers' Trainer."""

import time

import torch
import transformers
from parts import Batches, Model, SlowToSave, parse_options
from standin_gpu import report_step

options = parse_options()


class EndOfStep(transformers.TrainerCallback):
    ends = None

    def on_step_end(self, args, state, control, model, optimizer, **_):
        model.gpu.item()
        report_step()
        optimizer.param_groups[0]["shards"] = SlowToSave()
        self.ends = self.ends or time.monotonic() + options.seconds
        control.should_training_stop = time.monotonic() > self.ends


torch.set_num_threads(1)
arguments = transformers.TrainingArguments(
    output_dir="checkpoints",
    use_cpu=True,
    per_device_train_batch_size=1,
    dataloader_num_workers=options.workers,
    save_steps=options.save_every,
    report_to="none",
)
transformers.Trainer(Model(options), arguments, train_dataset=Batches(options), callbacks=[EndOfStep]).train()
