"""What IAM rejects in a role's inline policy, with MalformedPolicyDocument.

Names of actions and condition keys aren't checked: IAM accepts any, and AWS adds new ones daily.
"""

import re
from collections.abc import Iterator
from typing import Any

from planner import names
from planner.findings import Finding, Place
from planner.manifest.policies import parse_policy
from planner.manifest.report import listed, shown
from planner.manifest.suggestions import nearest

_ELEMENTS = ("Sid", "Effect", "Action", "NotAction", "Resource", "NotResource", "Condition")
_EXAMPLE = '[{"Effect": "Allow", "Action": ["s3:GetObject"], "Resource": ["*"]}]'
_FORM = f"Write a JSON list of statements: {_EXAMPLE}."
_ORDER = ("Equals", "NotEquals", "LessThan", "LessThanEquals", "GreaterThan", "GreaterThanEquals")
_MATCH = ("Equals", "NotEquals", "Like", "NotLike")
_OPERATORS = (
    *(kind + test for kind in ("String", "Arn") for test in _MATCH),
    *(kind + test for kind in ("Numeric", "Date") for test in _ORDER),
    *("StringEqualsIgnoreCase", "StringNotEqualsIgnoreCase", "Bool", "BinaryEquals"),
    *("IpAddress", "NotIpAddress", "Null"),
)
# Unlike buckets and objects, these have a region in their ARN.
_REGIONAL_IN_S3 = ("accesspoint", "access-grants", "async-request", "job", "storage-lens", "*")
_ACCOUNT = re.compile(r"[*?]|^([0-9]{12}|[-a-z]*)$")  # or a name, such as "aws"

Problem = tuple[str, str]  # the end of a sentence that begins "Statement 2", and the fix


def check_policy(text: str, place: Place, region: str | None) -> Iterator[Finding]:
    try:
        statements = parse_policy(text)
    except ValueError as error:
        yield place.error("invalid-policy", str(error), _FORM)
        return
    if not isinstance(statements, list):
        whole = isinstance(statements, dict) and "Statement" in statements
        message = "This is a whole policy document." if whole else "The policy isn't a list."
        yield place.error("invalid-policy", message, _FORM)
        return
    sids: dict[str, int] = {}
    for number, statement in enumerate(statements, 1):
        if problem := _shape(statement):
            yield place.error("invalid-policy", f"Statement {number} {problem}.", _FORM)
            continue
        arns = [arn for arn in _values(statement, "Resource") if arn != "*"]
        problems = [
            _sid(statement.get("Sid", ""), number, sids),
            *_conditions(statement.get("Condition", {})),
            next(filter(None, (_rejected_arn(arn, region) for arn in arns)), None),
        ]
        for problem, fix in filter(None, problems):
            yield place.error("invalid-policy", f"Statement {number} {problem}.", fix)
        doubtful = (_doubtful_arn(arn) for arn in arns if not _rejected_arn(arn, region))
        if doubt := next(filter(None, doubtful), None):
            yield place.warning("invalid-policy", f"Statement {number} {doubt[0]}.", doubt[1])


def _shape(statement: Any) -> str | None:
    if not isinstance(statement, dict):
        return "isn't a JSON object"
    if unknown := [key for key in statement if key not in _ELEMENTS]:
        return f"has {shown(unknown[0])}, but a role policy allows only {listed(_ELEMENTS)}"
    if statement.get("Effect") not in ("Allow", "Deny"):
        return "needs an Effect of Allow or Deny"
    for name, form in (("Action", r"\*|[-\w]+:[^\s:]+"), ("Resource", r"\*|arn:.+")):
        if (name in statement) == (f"Not{name}" in statement) or not _values(statement, name):
            return f"needs either {name} or Not{name}"
        for value in _values(statement, name):
            if not (isinstance(value, str) and re.fullmatch(form, value)):
                return f"has {shown(value)}, which isn't a valid {name}"
    return None


def _values(statement: dict[str, Any], name: str) -> list[Any]:
    given = statement.get(name) or statement.get(f"Not{name}") or []
    return given if isinstance(given, list) else [given]


def _sid(sid: Any, number: int, seen: dict[str, int]) -> Problem | None:
    if not (isinstance(sid, str) and re.fullmatch("[0-9A-Za-z]*", sid)):
        return f"has the Sid {shown(sid)}", "Use only letters and digits in a Sid, or remove it."
    if sid and (first := seen.setdefault(sid, number)) != number:
        problem = f"has the same Sid as statement {first}, {shown(sid)}"
        return problem, "Give each statement its own Sid, or none."
    return None


def _conditions(condition: Any) -> Iterator[Problem]:
    form = 'Write it like {"StringEquals": {"aws:RequestedRegion": ["us-east-1"]}}.'
    if not isinstance(condition, dict):
        yield "has a Condition that isn't a JSON object", form
        return
    for operator, tests in condition.items():
        plain = re.sub("^For(AllValues|AnyValue):|(?<!Null)IfExists$", "", operator)
        if plain not in _OPERATORS:
            close = nearest(plain, _OPERATORS)
            fix = f"Use {close}." if close else "Use one such as StringEquals, ArnLike or Bool."
            yield f"has the unknown condition operator {shown(operator)}", fix
        elif not (isinstance(tests, dict) and all(map(_is_condition_value, tests.values()))):
            yield f"needs a map of condition keys to values under {operator}", form


def _is_condition_value(value: Any) -> bool:
    values = value if isinstance(value, list) else [value]
    return all(isinstance(one, str | int | float) for one in values)


def _fields(arn: str) -> list[str]:
    """After "arn:". A policy variable has a colon of its own, and may stand for anything."""
    return re.sub(r"\$\{[^${}]*\}", "*", arn).split(":", 5)[1:]


def _rejected_arn(arn: str, cluster_region: str | None) -> Problem | None:
    fields = _fields(arn)
    partition, service, region, _, resource = [*fields, "", "", "", ""][:5]
    has, form = f"has the ARN {shown(arn)}", "Write arn:PARTITION:SERVICE:REGION:ACCOUNT:RESOURCE."
    expected = names.partition(cluster_region) if cluster_region else partition
    if service == "s3" and (
        (len(fields) < 5 and not arn.endswith(":*"))
        or (resource and region and not resource.startswith(_REGIONAL_IN_S3))
    ):
        return (
            f"{has}, which isn't a bucket's",
            f"Write arn:{expected}:s3:::BUCKET, with three colons.",
        )
    if not re.fullmatch(r"[-\w]+", service) or (len(fields) < 5 and "" in fields[:-1]):
        return f"{has}, which lacks a field or has a wildcard for its service", form
    if partition not in (expected, "*"):
        return f"{has}, which isn't in the cluster's partition", f"Begin it with arn:{expected}:."
    if service == "iam" and resource and (region or not re.search(r"[/*]|^root$", resource)):
        return (
            f"{has}, which isn't one of IAM's",
            f"Write it like arn:{expected}:iam::ACCOUNT:role/NAME.",
        )
    return None


def _doubtful_arn(arn: str) -> Problem | None:
    fields = _fields(arn)
    if len(fields) < 5 and not arn.endswith("*"):
        problem = f"has the ARN {shown(arn)}, which lacks a field"
        return problem, "Write arn:PARTITION:SERVICE:REGION:ACCOUNT:RESOURCE."
    if len(fields) == 5 and not _ACCOUNT.search(fields[3]):
        problem = f"has the ARN {shown(arn)}, whose account ID matches no account"
        return problem, "Use the account's 12 digits, or *."
    return None
