"""The memory that some processes hold on NVIDIA GPUs. It needs the `gpu` extra and a driver."""

import contextlib
import dataclasses
import functools
import os
import re
from collections.abc import Iterable
from typing import Any

_GPU_FILE = re.compile(r"/dev/(nvidia\d+|dxg)")  # the second is WSL's
_HOSTS_PID_NAMESPACE = "pid:[4026531836]"  # a constant of the kernel


@dataclasses.dataclass(frozen=True)
class GpuMemory:
    """Bytes in use, summed over the GPUs.

    Attributes:
        whole_device: The driver doesn't say what these processes use, as in most containers, so
            `used` includes every other program's. It can change while a process starts up, and
            readings that differ in it can't be compared.
    """

    used: int
    whole_device: bool = False


def gpu_memory(pids: Iterable[int]) -> GpuMemory | None:
    """None with no library, driver or GPU, or if the driver fails. It never raises."""
    try:
        nvml = _library(os.getpid())
        return None if nvml is None else _read(nvml, set(pids))
    except Exception:  # a GPU that is lost or being reset must not end a run
        return None


@functools.cache
def _library(_process: int) -> Any:
    """Started once in each process, because a fork can't use its parent's session."""
    try:
        import pynvml

        pynvml.nvmlInit()
        return pynvml if pynvml.nvmlDeviceGetCount() and _devices(pynvml) else None
    except Exception:
        return None


def _devices(nvml: Any) -> list[Any]:
    """The GPUs whose memory can be read. Of one that MIG splits, the slices that we may see."""
    found = []
    for index in range(nvml.nvmlDeviceGetCount()):
        device = nvml.nvmlDeviceGetHandleByIndex(index)
        try:
            nvml.nvmlDeviceGetMemoryInfo(device)
        except nvml.NVMLError:
            if not (slices := _slices(nvml, device)):
                raise
            found += slices
        else:
            found.append(device)
    return found


def _slices(nvml: Any, device: Any) -> list[Any]:
    found = []
    for index in range(nvml.nvmlDeviceGetMaxMigDeviceCount(device)):
        with contextlib.suppress(nvml.NVMLError):  # not made, or another job's
            nvml.nvmlDeviceGetMemoryInfo(
                part := nvml.nvmlDeviceGetMigDeviceHandleByIndex(device, index)
            )
            found.append(part)
    return found


def _read(nvml: Any, pids: set[int]) -> GpuMemory:
    users = set(filter(_has_a_gpu_open, pids))
    if not users:
        return GpuMemory(0)
    devices = _devices(nvml)
    try:
        listed = [entry for device in devices for entry in _sizes_by_pid(nvml, device).items()]
    except nvml.NVMLError:  # not every GPU, or every user, may list them
        pass
    else:
        # A container is shown the host's numbers, or none. Those name no GPU user of ours.
        ours = [size for pid, size in listed if pid in users]
        sees_pids = ours or os.readlink("/proc/self/ns/pid") == _HOSTS_PID_NAMESPACE
        if (sees_pids or any(_has_a_gpu_open(pid) for pid, _ in listed)) and None not in ours:
            return GpuMemory(sum(filter(None, ours)))
    used = sum(nvml.nvmlDeviceGetMemoryInfo(device).used for device in devices)
    return GpuMemory(used, whole_device=True)


def _sizes_by_pid(nvml: Any, device: Any) -> dict[int, int | None]:
    """A process that both computes and draws is in both lists, with its whole size in each."""
    computing = nvml.nvmlDeviceGetComputeRunningProcesses(device)
    drawing = nvml.nvmlDeviceGetGraphicsRunningProcesses(device)
    return {process.pid: process.usedGpuMemory for process in (*drawing, *computing)}


def _has_a_gpu_open(pid: int) -> bool:
    with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
        for descriptor in descriptors:
            with contextlib.suppress(OSError):  # closed meanwhile
                if _GPU_FILE.fullmatch(os.readlink(descriptor)):
                    return True
    return False
