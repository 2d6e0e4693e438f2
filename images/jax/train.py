"""Fit a small network with JAX, each process on its own share of the data.

The last line of output is RESULT and a JSON object, which the jax suite checks.
"""

import argparse
import gc
import json
import os
import socket
import time
from collections.abc import Callable

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--no-average", action="store_true", help="keep gradients local")
parser.add_argument("--fail", action="store_true", help="raise an error at once")
options = parser.parse_args()
if options.fail:
    raise RuntimeError("failing on purpose, because of --fail")

# The libraries read these as they load.
os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("XLA_FLAGS", "--xla_cpu_multi_thread_eigen=false")
# Collecting garbage during the import, and tearing down at exit, would slow each short job.
gc.disable()

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.typing import NDArray

Array = NDArray[np.float32]

SAMPLES = 256
HIDDEN = 8
STEPS = 80
LEARNING_RATE = 0.1
JOIN_SECONDS = 300


def join_peers() -> None:
    """Join the processes that Trainer's or Training Operator's variables describe, if any."""
    env = os.environ
    if "JAX_COORDINATOR_ADDRESS" in env:
        host, port = env["JAX_COORDINATOR_ADDRESS"].rsplit(":", 1)
        count, rank = int(env["JAX_NUM_PROCESSES"]), int(env["JAX_PROCESS_ID"])
    elif "COORDINATOR_ADDRESS" in env:
        host, port = env["COORDINATOR_ADDRESS"], env["COORDINATOR_PORT"]
        count, rank = int(env["NUM_PROCESSES"]), int(env["PROCESS_ID"])
    else:
        return
    address = "127.0.0.1" if rank == 0 else await_listener(host, int(port))
    jax.config.update("jax_cpu_collectives_implementation", "gloo")
    jax.distributed.initialize(
        coordinator_address=f"[{address}]:{port}" if ":" in address else f"{address}:{port}",
        num_processes=count,
        process_id=rank,
        cluster_detection_method="deactivate",
        initialization_timeout=JOIN_SECONDS,
    )


def await_listener(host: str, port: int) -> str:
    """Return the host's IP address once it listens.

    A pod's name resolves only after it starts, and JAX's own retries back off for much longer.
    """
    print(f"waiting for the coordinator at {host}:{port}", flush=True)
    deadline = time.monotonic() + JOIN_SECONDS
    while True:
        try:
            with socket.create_connection((host, port), timeout=2) as connection:
                return str(connection.getpeername()[0])
        except OSError as error:
            if time.monotonic() > deadline:
                raise TimeoutError(f"no coordinator at {host}:{port}") from error
            time.sleep(0.2)


def sum_over_ranks() -> Callable[[Array], Array]:
    """Return a collective that adds up one vector from each process."""
    mesh = Mesh(jax.devices(), ("ranks",))
    by_rank = PartitionSpec("ranks")
    psum = jax.jit(
        jax.shard_map(
            lambda part: jax.lax.psum(part, "ranks"),
            mesh=mesh,
            in_specs=by_rank,
            out_specs=PartitionSpec(),
        )
    )

    def collective(vector: Array) -> Array:
        parts = jax.make_array_from_process_local_data(NamedSharding(mesh, by_rank), vector)
        return np.asarray(psum(parts).addressable_data(0))

    return collective


def mean_squared_error(weights: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
    """Score a network of one hidden layer, whose weights are one flat vector."""
    slopes, offsets, outputs = weights.reshape(3, HIDDEN)
    predicted = jax.numpy.tanh(x[:, None] * slopes + offsets) @ outputs
    return ((predicted - y) ** 2).mean()


loss_and_gradient = jax.jit(jax.value_and_grad(mean_squared_error))


def train(x: Array, y: Array, combine: Callable[[Array], Array]) -> tuple[list[float], Array]:
    """Descend from seeded weights, passing each gradient through combine."""
    weights = np.random.default_rng(1).normal(0, 0.5, 3 * HIDDEN).astype(np.float32)
    losses = []
    for _ in range(STEPS):
        loss, gradient = jax.device_get(loss_and_gradient(weights, x, y))
        losses.append(float(loss))
        weights = weights - LEARNING_RATE * combine(gradient)
    return losses, weights


def main() -> None:
    """Train on this rank's share, then alone on all the data, and print both outcomes."""
    join_peers()
    rank, world_size = jax.process_index(), jax.process_count()
    add_up = sum_over_ranks()

    # The inputs are in order, so each share shows a different part of the curve.
    all_x = np.linspace(-2, 2, SAMPLES, dtype=np.float32)
    noise = np.random.default_rng(0).normal(0, 0.05, SAMPLES)
    all_y = (1 + np.sin(all_x) + 0.5 * np.abs(all_x) + noise).astype(np.float32)
    x, y = np.array_split(all_x, world_size)[rank], np.array_split(all_y, world_size)[rank]
    total_samples = int(add_up(np.array([len(x)], np.float32))[0])

    def average(gradient: Array) -> Array:
        return add_up(gradient * (len(x) / total_samples))

    losses, weights = train(x, y, np.asarray if options.no_average else average)
    _, reference = train(all_x, all_y, np.asarray)
    jax.distributed.shutdown()

    result = {
        "rank": rank,
        "worldSize": world_size,
        "samples": len(x),
        "totalSamples": total_samples,
        "losses": losses,
        "weights": weights.tolist(),
        "referenceWeights": reference.tolist(),
    }
    print("RESULT", json.dumps(result, separators=(",", ":"), allow_nan=False), flush=True)


if __name__ == "__main__":
    main()
    os._exit(0)
