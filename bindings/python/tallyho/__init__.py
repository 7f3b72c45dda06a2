"""Counts performance events from inside a Python program."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Literal, NamedTuple, ParamSpec, TypeVar

from . import _native
from ._native import Error

__all__ = ["Count", "Error", "RegionCount", "Session", "collect_regions", "read_regions", "region"]

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

# Enough for the interpreter to specialise the code.
_CALIBRATION_ROUNDS = 32
# Keyword arguments are slow to pass on, so each number of them has an overhead of its own.
_EMPTY_FUNCTIONS: tuple[Callable[..., None], ...] = (
    lambda: None, lambda a: None, lambda a, b: None, lambda a, b, c: None, lambda a, b, c, d: None,
    lambda a, b, c, d, e: None, lambda a, b, c, d, e, f: None)


class Count(NamedTuple):
    """One event's count. If it has no value, `reason` says why."""

    event: str
    value: int | None
    status: Literal["counted", "estimated", "not-counted", "unsupported", "denied", "inconsistent"]
    source: Literal["hardware", "software", "exact", "rusage", "simulated"]
    reason: str | None
    coverage: float  # the share of the time for which it was counted
    raw: int  # before scaling
    unit: str  # of value * scale
    scale: float
    low: int  # an estimate's 95% confidence interval
    high: int


class RegionCount(NamedTuple):
    """One event in one region."""

    total: Count
    name: str
    tid: int  # -1 for the sum over all threads
    calls: int
    min: float  # of one call; NaN unless the status is "counted"
    max: float
    stddev: float


class Session(_native.Session):
    """Counts comma-separated events in the calling thread, or in the process or thread given.

    It is stopped at first. As a context manager, it counts during the block.
    """

    def __new__(cls, events: str, *, pid: int = 0, tid: int = 0) -> "Session":
        return super().__new__(cls, events, pid, tid)

    def read(self) -> list[Count]:
        """The totals so far, in the order in which the events were named."""
        return [Count(*fields) for fields in self._read()]

    def __enter__(self) -> "Session":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


class region(_native.Marker):
    """A named part of the program, as a context manager or a decorator.

    It does nothing unless the program runs under `tallyho stat` or has called collect_regions.
    """

    __slots__ = ()

    def __call__(self, function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        if (inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function)
                or inspect.isasyncgenfunction(function)):
            raise TypeError("a call of a generator or coroutine function returns before its body "
                            "runs; put `with region(...)` inside it")
        if isinstance(function, (type, staticmethod)) or not callable(function):
            raise TypeError(f"a region can't decorate a {type(function).__name__} object; put "
                            "@region(...) directly above a `def`")
        markers = [region(self.name, _form=1 + count) for count in range(len(_EMPTY_FUNCTIONS))]

        @functools.wraps(function)
        def wrapper(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
            with markers[min(len(keywords), len(markers) - 1) if keywords else 0]:
                return function(*arguments, **keywords)

        return wrapper

    @staticmethod
    def _calibrate() -> None:
        """Measures what the interpreter runs in an empty region. The first region calls this."""
        if sys.gettrace() or sys.getprofile():
            return  # the tracer's work would be subtracted even after it is removed
        trial = region("empty region")

        def block() -> None:
            with trial:
                pass

        def repeat(function: Callable[..., None], keywords: dict[str, None]) -> None:
            for _ in range(_CALIBRATION_ROUNDS):
                function(**keywords)

        _native.measure_overhead(trial.name, 0, lambda: repeat(block, {}))
        for form, empty in enumerate(_EMPTY_FUNCTIONS, 1):
            keywords = dict.fromkeys(empty.__code__.co_varnames)
            _native.measure_overhead(trial.name, form, lambda: repeat(trial(empty), keywords))


def collect_regions(events: str) -> None:
    """Counts these events in every thread's regions, from now until the process ends."""
    _native.collect_regions(events)


def read_regions() -> list[RegionCount]:
    """What collect_regions has counted: each thread's counts, and their sums."""
    return [RegionCount(Count(*total), *rest) for total, *rest in _native.read_regions()]
