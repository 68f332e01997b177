"""Checks that many topics share: the forms of AWS's IDs and ARNs, number ranges, and names."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from ipaddress import ip_address
from typing import TypeVar

from planner.findings import Finding, Place
from planner.manifest.report import listed, shown
from planner.manifest.suggestions import nearest
from planner.names import partition

T = TypeVar("T")


def is_id(value: str, *prefixes: str) -> bool:
    return any(re.fullmatch(rf"{prefix}-[0-9a-z]+", value) for prefix in prefixes)


def is_address(text: str) -> bool:
    try:
        ip_address(text)
    except ValueError:
        return False
    return True


def is_ipv4(text: str) -> bool:
    return is_address(text) and ":" not in text


def check_id(value: str | None, place: Place, what: str, prefix: str) -> Iterator[Finding]:
    if value and not is_id(value, prefix):
        fix = f"Use the ID, such as {prefix}-0123456789abcdef0, not a name."
        yield place.error("invalid-id", f"{shown(value)} isn't the ID of {what}.", fix)


def check_arn(value: str | None, place: Place, service: str, resource: str) -> Iterator[Finding]:
    if value and not re.fullmatch(rf"arn:aws[-a-z]*:{service}:[-\w]*:\w*:{resource}/\S+", value):
        region = "" if service == "iam" else "REGION"
        fix = f"Write arn:aws:{service}:{region}:ACCOUNT:{resource}/NAME."
        yield place.error("invalid-arn", f"{shown(value)} isn't the ARN of a {resource}.", fix)


def check_region(arn: str | None, place: Place, region: str | None) -> Iterator[Finding]:
    if not (region and (match := re.match(r"arn:([^:]+):[^:]+:([^:]*):", arn or ""))):
        return
    if match[2] not in ("", region):
        message = f"This ARN is in {match[2]}, but the cluster is in {region}."
        yield place.error("arn-of-other-region", message, f"Use a resource in {region}.")
    elif match[1] != (own := partition(region)):
        message = f"This ARN is in the partition {match[1]}, but {region} is in {own}."
        yield place.error("arn-of-other-partition", message, f"Begin it with arn:{own}:.")


def check_range(value: int | None, place: Place, low: int, high: int) -> Iterator[Finding]:
    if value is not None and not low <= value <= high:
        message = f"{place.path.rpartition('.')[2]} can't be {value}."
        yield place.error("out-of-range", message, f"Use a number from {low:,} to {high:,}.")


def check_choice(value: str | None, place: Place, choices: Collection[str]) -> Iterator[Finding]:
    if value and value not in choices:
        message = f"{shown(value)} isn't a value that AWS accepts here."
        finding = place.error("invalid-choice", message, f"Use {listed(choices, 'or')}.")
        close = nearest(value, choices, 0.85)
        yield finding.fixed_by(place.set_to(close)) if close else finding


def unknown_name(name: str, place: Place, what: str, names: Collection[str]) -> Finding:
    fix = f"Use {listed(names, 'or', most=8)}, or add it." if names else f"Add that {what}."
    code = f"unknown-{what.rpartition(' ')[2]}"
    finding = place.error(code, f"The manifest has no {what} {shown(name)}.", fix)
    same = [other for other in names if other.lower() == name.lower()]
    return finding.fixed_by(place.set_to(same[0])) if len(same) == 1 else finding


def no_effect(place: Place, reason: str, fix: str = "Remove it.") -> Finding:
    message = f"{place.path.rpartition('.')[2]} has no effect: {reason}."
    return place.warning("field-without-effect", message, fix)


def repeats(items: Iterable[T], key: Callable[[T], Hashable]) -> Iterator[T]:
    """Each item whose key an earlier one has."""
    seen: set[Hashable] = set()
    for item in items:
        if key(item) in seen:
            yield item
        seen.add(key(item))
