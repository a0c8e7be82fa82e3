"""A small training job that is slow on purpose. gpuwhy's tutorial finds out why."""

import argparse
import time
import warnings

import torch
from gpu_work import DEVICE, keep_gpu_busy
from torch import nn
from torch.utils.data import DataLoader, Dataset

import gpuwhy

STEPS = 20
BATCH_SIZE = 8
FEATURES = 64


class RemoteImages(Dataset[tuple[torch.Tensor, int]]):
    def __len__(self) -> int:
        return STEPS * BATCH_SIZE

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        time.sleep(0.09)  # stands for a download
        return torch.randn(FEATURES), index % 10


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.classify = nn.Linear(FEATURES, 10)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        keep_gpu_busy(seconds=0.25)  # stands for the layers of a large model
        logits: torch.Tensor = self.classify(images)
        return logits


def train(num_workers: int) -> None:
    loader = DataLoader(RemoteImages(), batch_size=BATCH_SIZE, num_workers=num_workers)
    model = Model().to(DEVICE)
    criterion = nn.CrossEntropyLoss()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step, (images, labels) in enumerate(loader, start=1):
        loss = criterion(model(images.to(DEVICE)), labels.to(DEVICE))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        gpuwhy.step(samples=len(labels))
        if step % 5 == 0:
            print(f"step {step} of {STEPS}, loss {loss.item():.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--num-workers", type=int, default=0, help="DataLoader worker processes (default 0)")
    # PyTorch warns of more workers than cores, but these workers only wait.
    warnings.filterwarnings("ignore", "This DataLoader will create")
    # The model is tiny, so more threads would only compete for the cores.
    torch.set_num_threads(1)
    train(parser.parse_args().num_workers)
