"""Every finding code in the source, and the list of them in docs/findings.md.

`python -m tests.finding_codes` updates that list's codes and severities. The descriptions and the
order of the topics are written in the page itself.
"""

import ast
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "findings.md"
SEVERITIES = ("error", "warning", "note")
# Logging, Django's messages and argparse also have methods called `error` and `warning`.
OTHER_RECEIVERS = re.compile(r"log|logger|logging\..*|messages|parser")
ROW = re.compile(r"\| `(?P<code>[-a-z0-9]+)` \| [a-z, ]+ \| (?P<text>.*) \|")


@dataclass(frozen=True)
class Scope:
    file: Path
    module: ast.Module
    function: ast.FunctionDef | None


def name_of(node):
    return getattr(node, "attr", None) or getattr(node, "id", None)


class Source:
    """Finds the calls that create a finding, and follows their arguments back to the literals."""

    def __init__(self, files):
        self.calls = defaultdict(list)  # by the name that is called
        self.constants = defaultdict(list)  # by name
        for file in files:
            module = ast.parse(file.read_text())
            self._index(module, Scope(file, module, None))

    def _index(self, node, scope):
        if isinstance(node, ast.FunctionDef) and not scope.function:
            scope = Scope(scope.file, scope.module, node)
        elif isinstance(node, ast.Call):
            self.calls[name_of(node.func)].append((node, scope))
        elif isinstance(node, ast.Assign) and not scope.function:
            self.constants[name_of(node.targets[0])].append((node.value, scope))
        for child in ast.iter_child_nodes(node):
            self._index(child, scope)

    def codes(self):
        """Each code, with its severities."""
        found = defaultdict(set)
        for severity, code, scope in self._findings():
            for value in self._values(code, scope):
                found[value] |= self._values(severity, scope)
        return {code: [s for s in SEVERITIES if s in found[code]] for code in sorted(found)}

    def _findings(self):
        for severity in SEVERITIES:
            for call, scope in self.calls[severity]:
                receiver = ast.unparse(getattr(call.func, "value", call.func))
                if not OTHER_RECEIVERS.fullmatch(receiver):
                    yield ast.Constant(severity), self._argument(call, 0, "code"), scope
        for name, assignments in self.constants.items():  # such as `_error = Place().error`
            for value, home in assignments:
                if isinstance(value, ast.Attribute) and value.attr in SEVERITIES:
                    for call, scope in self._calls_of(name, home):
                        yield ast.Constant(value.attr), self._argument(call, 0, "code"), scope
        for call, scope in self.calls["finding"] + self.calls["Finding"]:
            if not (scope.function and scope.function.name in (*SEVERITIES, "finding")):
                yield self._argument(call, 0, "severity"), self._argument(call, 1, "code"), scope

    def _calls_of(self, name, home):
        calls = self.calls[name]
        return [one for one in calls if one[1].file == home.file or not name.startswith("_")]

    @staticmethod
    def _argument(call, position, name):
        by_name = (keyword.value for keyword in call.keywords if keyword.arg == name)
        return next(by_name, None) or call.args[position]

    def _values(self, node, scope):
        """Every string that the expression can be."""
        match node:
            case ast.Constant(value=str(text)):
                return {text}
            case ast.IfExp():
                return self._values(node.body, scope) | self._values(node.orelse, scope)
            case ast.JoinedStr():
                names = sorted({n.id for n in ast.walk(node) if isinstance(n, ast.Name)})
                choices = product(*(self._values(ast.Name(name), scope) for name in names))
                text = ast.unparse(node)
                return {eval(text, dict(zip(names, each, strict=True))) for each in choices}
            case ast.Name() | ast.Attribute() if origins := self._origins(name_of(node), scope):
                return set().union(*(self._values(*origin) for origin in origins))
        raise ValueError(f"{scope.file}: write {ast.unparse(node)} as a literal code or severity")

    def _origins(self, name, scope):
        """What is assigned to a variable, passed for a parameter, or defined as a constant."""
        if function := scope.function:
            if assigned := list(_assigned(name, function)):
                return [(value, scope) for value in assigned]
            parameters = [one.arg for one in function.args.args if one.arg not in ("self", "cls")]
            if name in parameters:
                position, calls = parameters.index(name), self._calls_of(function.name, scope)
                return [(self._argument(call, position, name), caller) for call, caller in calls]
        everywhere = self.constants.get(name, [])
        return [one for one in everywhere if one[1].file == scope.file] or everywhere


def _assigned(name, function):
    for node in ast.walk(function):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            pairs = [(target, node.value)]
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                pairs = zip(target.elts, node.value.elts, strict=False)
            yield from (value for one, value in pairs if name_of(one) == name)


@cache
def codes_in_source(root=ROOT):
    files = (file for package in ("planner", "clusters") for file in (root / package).rglob("*.py"))
    return Source(sorted(files)).codes()


def descriptions(page):
    return {row["code"]: row["text"] for line in page.splitlines() if (row := ROW.fullmatch(line))}


def updated(page, codes):
    """A new code gets a row at the end, to be described and moved to its topic."""

    def row(code, text):
        return f"| `{code}` | {', '.join(codes[code])} | {text} |"

    lines, left = [], dict.fromkeys(codes)
    for line in page.splitlines():
        if not (old := ROW.fullmatch(line)):
            lines.append(line)
        elif old["code"] in left:
            del left[old["code"]]
            lines.append(row(old["code"], old["text"]))
    return "\n".join([*lines, *(row(code, "") for code in left), ""])


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(), codes_in_source()))
