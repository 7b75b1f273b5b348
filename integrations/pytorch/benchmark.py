"""Times enqueuing a small all-reduce with the extension and with `torch.distributed`.

Each of two ranks runs this file, on a GPU. Rank 0 prints the medians of the rounds.
"""

import os
import statistics
import time
from collections.abc import Callable

import rccl_torch
import torch
import torch.distributed as dist

BATCH = 32
ROUNDS = 41
WARM_UP_ROUNDS = 3


def time_batch(all_reduce: Callable[[torch.Tensor], object], tensor: torch.Tensor) -> float:
    """The microseconds that one call takes."""
    # After a long wait the first call is slow, whoever makes it.
    all_reduce(tensor)
    start = time.perf_counter()
    for _ in range(BATCH):
        all_reduce(tensor)
    elapsed = time.perf_counter() - start
    torch.cuda.synchronize()
    return elapsed / BATCH * 1e6


def main() -> None:
    comm = rccl_torch.Communicator(timeout=60)
    torch.cuda.set_device(comm.device)
    meeting = f"file://{os.environ['HIP_RS_RENDEZVOUS_FILE']}.torch"
    dist.init_process_group("nccl", meeting, rank=comm.rank, world_size=comm.size)
    tensor = torch.zeros(256, device="cuda")
    rounds = [
        (time_batch(comm.all_reduce, tensor), time_batch(dist.all_reduce, tensor))
        for _ in range(WARM_UP_ROUNDS + ROUNDS)
    ][WARM_UP_ROUNDS:]
    ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
    ratio = statistics.median(a / b for a, b in rounds)
    if comm.rank == 0:
        print(f"rccl_torch {ours:.1f} µs, torch.distributed {theirs:.1f} µs, ratio {ratio:.2f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
