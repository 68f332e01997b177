"""Stored data names its format, so that an older Sheerplan refuses what it would misread."""

from pydantic import AfterValidator


class NewerFormatError(Exception):
    """No ValueError, which pydantic would bury in a list of whatever else it can't read."""


def readable_up_to(known: int, what: str) -> AfterValidator:
    def check(found: int) -> int:
        if found > known:
            raise NewerFormatError(
                f"This {what} was written by a newer Sheerplan, in format {found}; this one reads "
                f"up to format {known}. Upgrade Sheerplan."
            )
        return found

    return AfterValidator(check)
