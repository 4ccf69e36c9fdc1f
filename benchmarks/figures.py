"""What a run has measured."""

import sys
from collections.abc import Mapping
from statistics import median

WARM_UP_BATCHES = 3
"""Of each case, which are not timed."""


class Figures(dict[str, dict[str, list[float]]]):
    """The values of each measure, by case. They are seconds, unless the measure's name gives a unit in brackets."""

    def record(self, case: str, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self.setdefault(case, {}).setdefault(name, []).append(value)
            print(f"{case}: {name} {value:.2f}", file=sys.stderr)

    def median(self, case: str, name: str) -> float:
        return median(self[case][name])


def load_case(scale: float) -> str:
    return f"Scale {scale:g}, first load"


def batch_case(scale: float, percent: float, keys: str) -> str:
    return f"Scale {scale:g}, {percent:g}% batch, {keys} keys"


def cycle_case(scale: float, cycle: int) -> str:
    return f"Scale {scale:g}, --follow cycle {cycle}"
