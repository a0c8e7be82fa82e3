"""The same training under Lightning."""

import time

import lightning
import torch
from parts import Model, ask, average_precision, make_loader, parse_options
from standin_gpu import report_step

options = parse_options()


class RemoteLogger(lightning.pytorch.loggers.Logger):
    name = version = "remote"

    def log_hyperparams(self, params):
        pass

    def log_metrics(self, metrics, step=None):
        ask(options.log_to)


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = Model(options)
        self.ends = None

    def training_step(self, batch):
        loss = self.model(**batch)["loss"]
        self.log("loss", loss)
        self.model.gpu.item()
        report_step()
        self.ends = self.ends or time.monotonic() + options.seconds
        self.trainer.should_stop = time.monotonic() > self.ends
        return loss

    def validation_step(self, batch):
        self.model(batch)
        self.model.gpu.item()

    def on_validation_epoch_end(self):
        average_precision(0.8)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


torch.set_num_threads(1)
lightning.Trainer(
    accelerator="cpu",
    logger=RemoteLogger() if options.log_to else False,
    log_every_n_steps=options.log_every,
    val_check_interval=options.validate_every,
    num_sanity_val_steps=0,
    max_epochs=1,
    enable_checkpointing=False,
).fit(Module(), make_loader(options), torch.utils.data.DataLoader([torch.zeros(8)]))
