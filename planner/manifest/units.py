"""Kubernetes quantities and Go durations. Each function gives None for other text."""

import re

_NUMBER = r"[0-9]{1,18}(?:\.[0-9]{1,18})?"
_FACTORS = {"m": 1e-3, "": 1.0} | {
    suffix: float(base**power)
    for base, suffixes in ((1000, "kMGTP"), (1024, ("Ki", "Mi", "Gi", "Ti", "Pi")))
    for power, suffix in enumerate(suffixes, 1)
}
_SECONDS = {"h": 3600, "ms": 1e-3, "m": 60, "s": 1}


def quantity(text: str) -> float | None:
    match = re.fullmatch(rf"({_NUMBER})({'|'.join(_FACTORS)})", text)
    return float(match[1]) * _FACTORS[match[2]] if match else None


def seconds(text: str) -> int | None:
    term = rf"({_NUMBER})({'|'.join(_SECONDS)})"
    if not re.fullmatch(rf"0|({term})+", text):
        return None
    return round(sum(float(number) * _SECONDS[unit] for number, unit in re.findall(term, text)))
