"""A PyTorch job with a slow data set, which watches itself through the Python API."""

import json
import sys

import torch
from parts import Model, make_loader, parse_options

import gpuwhy


def train(options, steps):
    model = Model(options)
    with gpuwhy.watch() as watch:
        for _, batch in zip(range(steps), make_loader(options)):
            model(batch["inputs"])["loss"].backward()
            model.gpu.item()
            gpuwhy.step(samples=8)
    return watch


if __name__ == "__main__":
    torch.set_num_threads(1)
    watch = train(parse_options(), 16)
    print(watch, file=sys.stderr)
    print(json.dumps({"package": gpuwhy.__file__, "binary": gpuwhy.find_binary(), **watch.to_dict(prefix="")}))
