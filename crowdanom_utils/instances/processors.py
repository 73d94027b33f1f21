"""Where the work runs: the device that trains, and one thread for each job."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from crowdanom_utils.errors import CrowdanomError

T = TypeVar("T")


def find_device(name: str) -> torch.device:
    """The PyTorch device called `name`, such as "cpu", "cuda", "cuda:1" or "mps", if this machine has it."""
    present = ["cpu", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]
    present += ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available()
    if str(name) not in present:
        raise CrowdanomError(f"PyTorch finds no device {name!r} here; set device to {' or '.join(present)}.")
    return torch.device(name)


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit the calling thread's work to itself: sums that are split over threads round differently."""
    torch.get_num_threads()  # PyTorch sets up each thread on first use, which would lift the limit.
    with threadpool_limits(1, "openmp"):
        yield


def side_by_side(function: Callable[..., T], jobs: Iterable[tuple[Any, ...]]) -> list[T]:
    """`[function(*job) for job in jobs]` on all cores, with the same results on any number of them."""
    alone = delayed(one_thread()(function))
    with threadpool_limits(1, "blas"):  # This limit is the process's, where OpenMP's is each thread's own.
        return Parallel(n_jobs=-1, backend="threading")(alone(*job) for job in jobs)
