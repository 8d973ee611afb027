"""The timer, the result row and the command line that the benchmarks share."""

import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

MIN_REPEATS = 3
MIN_TOTAL_SECONDS = 1.0  # a fast function is repeated until this much time has been measured
MAX_TOTAL_SECONDS = 2.5  # no further call starts after this much


@dataclass(frozen=True)
class BenchmarkRow:
    """One comparison. `ratio` is the peer's value over dtframe's, so higher is better."""

    workload: str
    peer: str
    dtframe_value: float
    peer_value: float
    target: float | None = None
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.peer_value / self.dtframe_value

    def __str__(self) -> str:
        ratio = f"{self.ratio:.2f}" if self.ratio < 10 else f"{self.ratio:.1f}"
        if self.ratio < (self.target or 1):
            ratio = f"**{ratio}**, {'short' if self.target else 'slower'}"
        cells = (
            self.workload,
            self.peer,
            self._format_value(self.dtframe_value),
            self._format_value(self.peer_value),
            ratio,
            "" if self.target is None else f"{self.target:.3g}",
        )
        return f"| {' | '.join(cells)} |"

    def _format_value(self, value: float) -> str:
        for factor, unit in (1e6, "µs"), (1e3, "ms"):
            if self.unit == "s" and value * factor < 999.5:
                return f"{value * factor:.3g} {unit}"
        return f"{value:.3g} {self.unit}" if value < 999.5 else f"{value:,.0f} {self.unit}"


def measure_seconds(function: Callable[..., object], *args: object, warm_up: bool = True) -> float:
    """Return the minimum time of `function(*args)`, after an untimed call that may compile."""
    if warm_up:
        function(*args)
    durations: list[float] = []
    while sum(durations) < MAX_TOTAL_SECONDS:
        start_time = time.perf_counter()
        function(*args)
        durations.append(time.perf_counter() - start_time)
        if len(durations) >= MIN_REPEATS and sum(durations) >= MIN_TOTAL_SECONDS:
            break
    return min(durations)


def run_cases(*cases: Callable[[], Iterable[BenchmarkRow]]) -> None:
    """Print the rows of the cases that the command line names, or of all.

    The function `benchmark_NAME` is the case NAME.
    """
    cases_by_name = {case.__name__.removeprefix("benchmark_"): case for case in cases}
    if unknown_names := set(sys.argv[1:]) - cases_by_name.keys():
        sys.exit(f"No case named {unknown_names.pop()!r}. Choose from: {', '.join(cases_by_name)}")
    for name in sys.argv[1:] or cases_by_name:
        for row in cases_by_name[name]():
            print(row, flush=True)
