"""Lightning and Transformers with the callbacks of examples/. It prints what each has logged."""

import json
import os

import lightning
import lightning_callback
import torch
import transformers
import transformers_callback
from parts import Batches, Model, average_precision, make_loader, parse_options

options = parse_options()


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = Model(options)

    def training_step(self, batch):
        loss = self.model(**batch)["loss"]
        self.model.gpu.item()
        return loss

    def validation_step(self, batch):
        average_precision(0.5)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def with_lightning():
    logger = lightning.pytorch.loggers.CSVLogger("logs")
    trainer = lightning.Trainer(
        accelerator="cpu",
        logger=logger,
        callbacks=[lightning_callback.GpuwhyCallback()],
        max_steps=14,
        val_check_interval=6,
        enable_checkpointing=False,
    )
    trainer.fit(Module(), make_loader(options), torch.utils.data.DataLoader([torch.zeros(8)]))
    return logger.experiment.metrics_file_path


def with_transformers():
    arguments = transformers.TrainingArguments(
        output_dir="checkpoints",
        use_cpu=True,
        per_device_train_batch_size=2,
        max_steps=8,
        save_strategy="no",
        report_to="none",
        include_num_input_tokens_seen=True,
    )
    model = Model(options)
    model.main_input_name = "inputs"
    trainer = transformers.Trainer(model, arguments, train_dataset=Batches(options))
    trainer.add_callback(transformers_callback.GpuwhyCallback(trainer))
    trainer.train()
    return trainer.state.log_history[-1]


torch.set_num_threads(1)
print(os.linesep + json.dumps([with_lightning(), with_transformers()]))
