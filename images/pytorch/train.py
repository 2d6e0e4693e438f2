"""Fit a small network with PyTorch, each process on its own share of the data.

The last line of output is RESULT and a JSON object, which the pytorch suite checks.
"""

import argparse
import gc
import json
import os
import sys
from datetime import timedelta

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--no-average", action="store_true", help="keep gradients local")
parser.add_argument("--fail", action="store_true", help="raise an error at once")
options = parser.parse_args()
if options.fail:
    raise RuntimeError("failing on purpose, because of --fail")

# PyTorch and its BLAS read this as they load.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Collecting garbage during the import, and tearing down at exit, would slow each short job.
gc.disable()

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

SAMPLES = 256
HIDDEN = 8
STEPS = 80
LEARNING_RATE = 0.1
JOIN_TIMEOUT = timedelta(minutes=5)


def join_peers() -> None:
    """Join the processes that the environment describes, or form a group of one."""
    if "MASTER_ADDR" in os.environ:
        # This keeps trying while the master's name doesn't resolve or its port is closed.
        dist.init_process_group("gloo", timeout=JOIN_TIMEOUT)
    else:
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)


def make_data() -> tuple[Tensor, Tensor]:
    """Sample a noisy curve in order, so that each share shows a different part of it."""
    x = torch.linspace(-2, 2, SAMPLES).unsqueeze(1)
    noise = torch.randn(x.shape, generator=torch.Generator().manual_seed(0))
    return x, 1 + x.sin() + 0.5 * x.abs() + 0.05 * noise


def train(x: Tensor, y: Tensor, share: float | None) -> tuple[list[float], Tensor]:
    """Descend from seeded weights. Given this rank's share of the data, average the gradients."""
    torch.manual_seed(1)
    model = nn.Sequential(nn.Linear(1, HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, 1))
    parameters = list(model.parameters())
    losses = []
    for _ in range(STEPS):
        loss = nn.functional.mse_loss(model(x), y)
        losses.append(loss.item())
        gradient = parameters_to_vector(torch.autograd.grad(loss, parameters))
        if share is not None:
            gradient *= share
            dist.all_reduce(gradient)
        # torch.optim would import the compiler, which takes longer than the training.
        weights = parameters_to_vector(parameters).detach() - LEARNING_RATE * gradient
        vector_to_parameters(weights, parameters)
    return losses, weights


def main() -> None:
    """Train on this rank's share, then alone on all the data, and print both outcomes."""
    join_peers()
    rank, world_size = dist.get_rank(), dist.get_world_size()
    all_x, all_y = make_data()
    x, y = all_x.tensor_split(world_size)[rank], all_y.tensor_split(world_size)[rank]
    count = torch.tensor(len(x))
    dist.all_reduce(count)
    total_samples = int(count)

    losses, weights = train(x, y, None if options.no_average else len(x) / total_samples)
    dist.barrier()
    dist.destroy_process_group()
    _, reference = train(all_x, all_y, None)

    result = {
        "rank": rank,
        "worldSize": world_size,
        "samples": len(x),
        "totalSamples": total_samples,
        "losses": losses,
        "weights": weights.tolist(),
        "referenceWeights": reference.tolist(),
    }
    # A pod's processes share a pipe, which keeps one write of up to 4096 bytes in one piece.
    line = json.dumps(result, separators=(",", ":"), allow_nan=False)
    os.write(sys.stdout.fileno(), f"RESULT {line}\n".encode())


if __name__ == "__main__":
    main()
    os._exit(0)
