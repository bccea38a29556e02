"""What an MPI launcher tells a process, and the library's calls for the start and the end of a job."""

import contextlib
import ctypes
import dataclasses
import enum
import os
import socket
from pathlib import Path
from typing import Any

from frit import _library

_DAEMONS = {"mpirun", "mpiexec", "orterun", "orted", "prterun", "prted", "prte", "hydra_pmi_proxy"}


@dataclasses.dataclass(frozen=True)
class Place:
    """Of this process in its job, and among the job's processes on this machine."""

    rank: int
    size: int
    local_rank: int | None = None
    local_size: int | None = None


def _place(*names: str) -> Place | None:
    rank, size, *local = (int(text) if (text := os.environ.get(name, "")).isdecimal() else None for name in names)
    return None if rank is None or size is None else Place(rank, size, *local)


def place_under_mpirun() -> Place | None:
    """As the launcher of Open MPI, MVAPICH, MPICH and Intel MPI (Hydra), or Cray (PALS) gives it."""
    for prefix in ("OMPI_COMM_WORLD_", "MV2_COMM_WORLD_"):
        if place := _place(*(prefix + name for name in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE"))):
            return place
    if "PALS_RANKID" in os.environ:
        return _place("PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE")
    place = _place("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS")
    return None if place == place_under_srun() else place  # Slurm's srun sets the first two as well.


def place_under_srun() -> Place | None:
    return _place("SLURM_PROCID", "SLURM_NTASKS") if {"PMI_RANK", "PMIX_RANK"} & os.environ.keys() else None


def _living_processes() -> dict[int, tuple[str, int]]:
    """The name and the parent of each."""
    found = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, ValueError):
            name, _, rest = file.read_text(errors="replace").partition("(")[2].rpartition(")")
            state, parent, *_ = rest.split()
            if state != "Z":
                found[int(file.parent.name)] = name, int(parent)
    return found


def has_lost_a_neighbour(place: Place) -> bool:
    """Whether the launcher's daemon on this machine is known to have fewer children than it started."""
    processes, ancestor = _living_processes(), os.getppid()
    while ancestor in processes and processes[ancestor][0] not in _DAEMONS:
        ancestor = processes[ancestor][1]
    children = sum(parent == ancestor for _, parent in processes.values())
    return ancestor in processes and children < (place.local_size or 0)


def _failure_of(name: str, *arguments: Any) -> str | None:
    try:
        _library.check(_library.function(name)(*arguments))
    except _library.FritError as error:
        return str(error)
    return None


def why_it_cannot_start() -> str | None:
    """Loads MPI, but neither starts it nor waits for another process."""
    return _failure_of("check_job")


def join(rank: int, size: int) -> str | None:
    """Starts MPI together with the other processes. Returns what went wrong, if anything."""
    return _failure_of("join_job", rank, size)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def coordinator_address(place: Place, port: str | None) -> str:
    """Process 0 chooses it, and tells the others."""
    text = ctypes.create_string_buffer(1024)
    if place.rank == 0:
        host = "127.0.0.1" if place.local_size == place.size else socket.gethostname()
        text.value = f"{host}:{port or _free_port()}".encode()
    if failure := _failure_of("share_with_job", text, ctypes.c_size_t(len(text))):
        raise RuntimeError(
            f"process {place.rank} cannot learn the coordinator's address through MPI: {failure}. Or else set "
            "JAX_COORDINATOR_ADDRESS"
        )
    return text.value.decode()


class Pause(enum.IntEnum):
    OVER = 0
    GOES_ON = 1
    FAILED = 2


def pause(seconds: float) -> Pause:
    """Waits that long at most for all the processes to call this."""
    return Pause(_library.load().frit_network_pause(ctypes.c_double(seconds)))


def abandon(reason: str) -> None:
    """Has the job end with this process."""
    _library.load().frit_network_abandon(reason.encode())
