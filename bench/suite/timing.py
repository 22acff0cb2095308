"""How a call is timed."""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

Call = Callable[[], object]
_Value = TypeVar("_Value")

ROUNDS = 3
#: In its turn a call is repeated for so long.
TURN_MS = 60.0
NAP_SECONDS, MOST_NAPS = 0.01, 50


def once_ms(call: Call) -> float:
    began = time.perf_counter()
    call()
    return 1e3 * (time.perf_counter() - began)


def let_threads_rest() -> None:
    """Those of OpenMP and OpenBLAS spin after a call, and would slow the next library's."""
    for _ in range(MOST_NAPS):
        before = time.process_time()
        time.sleep(NAP_SECONDS)
        if time.process_time() - before < NAP_SECONDS / 4:
            return


def turn_ms(call: Call) -> float:
    let_threads_rest()
    times = [once_ms(call)]
    while sum(times) < TURN_MS:
        times.append(once_ms(call))
    return statistics.median(times)


def in_turns(*calls: Call) -> list[float]:
    """The median milliseconds of each. Taking turns spreads the machine's changes of speed over all."""
    rounds = [[turn_ms(call) for call in calls] for _ in range(ROUNDS)]
    return medians(rounds)


def medians(rounds: list[list[float]]) -> list[float]:
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def in_new_process(work: Callable[..., _Value], *arguments: Any) -> _Value:
    """No other library's threads or memory are then in its way."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()
