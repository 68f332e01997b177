"""What a benchmark reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str = ""
    at_most: float | None = None  # the target, if it has one

    @property
    def missed(self):
        return self.at_most is not None and self.value > self.at_most

    def __str__(self):
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        line = f"{self.what:<68} {value:>7} {self.unit:<7}"
        if self.at_most is None:
            return line.rstrip()
        return f"{line} {'MISSES' if self.missed else 'within'} {round(self.at_most, 2):,g}"
