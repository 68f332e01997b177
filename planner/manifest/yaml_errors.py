"""Explains a YAML syntax error by its likely cause, such as a tab or a pasted placeholder."""

import re

import yaml

_CAUSES = (
    (r"^ *\t", "is indented with a tab, which YAML forbids", "Indent it with spaces."),
    (r"\u00a0", "has a non-breaking space", "Type an ordinary space in its place."),
    (r"^\s*```", "is a Markdown code fence", "Remove the lines that hold ```."),
    (r"^\s*//", "is a // comment, which neither JSON nor YAML has", "Remove it, or use #."),
    (r"(?i)\\ud[89a-f]", "has an unpaired surrogate escape", "Write the character itself."),
    (r"^(<{7}|={7}|>{7})", "is a merge conflict marker", "Resolve the conflict."),
    (r"\{\{|\$\{", "has a template variable", "Render the template first."),
    (r"\*{3}|(?i:redacted)", "has a redacted value", "Put the real value back."),
)


def explain(text: str, error: yaml.MarkedYAMLError) -> tuple[int, str, str]:
    """The line, the message and the fix."""
    lines = text.splitlines()
    numbers = [mark.line for mark in (error.problem_mark, error.context_mark) if mark]
    for number in [*numbers, max(numbers[0] - 1, 0)]:  # an error often shows only on the next line
        for pattern, cause, fix in _CAUSES:
            if number < len(lines) and re.search(pattern, lines[number]):
                message = f"Line {number + 1} {cause}."
                return number + 1, message, fix
    line = min(numbers[0] + 1, max(len(lines), 1))
    context = f" ({error.context} from line {numbers[-1] + 1})" if error.context else ""
    message = f"The text isn't valid YAML: {error.problem}{context}."
    fix = f"Check the indentation, colons, quotes and brackets on line {line} and just above it."
    return line, message, fix
