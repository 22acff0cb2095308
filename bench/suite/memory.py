"""The memory of this process, on Linux."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

_Value = TypeVar("_Value")


def resident_megabytes(field: str = "VmRSS") -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1.024e-3


def with_peak(work: Callable[[], _Value]) -> tuple[_Value, float]:
    """The result, and the most megabytes that the process gained meanwhile."""
    # This resets the peak.
    Path("/proc/self/clear_refs").write_text("5")
    before, value = resident_megabytes(), work()
    return value, resident_megabytes("VmHWM") - before
