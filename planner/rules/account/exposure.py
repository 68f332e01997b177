"""The risks of the ways in that a plan opens, with or without a new security group rule."""

from collections import defaultdict
from collections.abc import Iterator

from planner.engine.diff import Change, Diff
from planner.kinds.ec2.security_rules import Rule, SecurityGroupRules
from planner.manifest.report import listed
from planner.plans import AccessPath, Risk
from planner.reachability import Reachability, in_order, is_private

FORWARDS_TO = {"api": "the Kubernetes API", "bastion": "the bastion"}


def risks(diff: Diff, before: Reachability, after: Reachability) -> Iterator[tuple[str, Risk]]:
    """Each with the address of the change that it belongs to."""
    named: set[AccessPath] = set()
    by_rules = after.paths_by_rules()
    for change in diff.changes:
        allowed = by_rules.get(change.address, [])
        for (traffic, reach), rules in _new_rules(change, allowed, named).items():
            sources = ", ".join(str(rule.peer) for rule in rules)
            text = f"Opens {traffic} to {sources} on {change.resource.name}. {reach}".strip()
            yield change.address, Risk(topic="access", text=text)

    changed = {change.address for change in diff.changes}
    opened: dict[tuple[str, str, str | None], list[AccessPath]] = defaultdict(list)
    for path in in_order(after.paths.keys() - before.paths.keys() - named):
        caused = not changed.isdisjoint(after.depends_on(path))
        if caused and path.internet and _matters(path) and not _was_open(path, before):
            opened[path.traffic, path.target, path.load_balancer].append(path)
    # Many instance groups may become reachable alike, and then share one risk.
    alike: dict[tuple[str, str], list[AccessPath]] = defaultdict(list)
    for (traffic, *_), paths in opened.items():
        alike[", ".join(path.source for path in paths), traffic] += paths
    for (sources, traffic), paths in alike.items():
        cause = next(address for address in after.depends_on(paths[0]) if address in changed)
        text = (
            f"No rule changes, but {sources} can now reach {traffic} of {_targets(paths)} from "
            "the internet."
        )
        yield cause, Risk(topic="access", text=text)


def _new_rules(
    change: Change, allowed: list[AccessPath], named: set[AccessPath]
) -> dict[tuple[str, str], list[Rule]]:
    """By their traffic and by who can use them. Adds their paths to `named`."""
    old, new = change.old, change.new
    grouped: dict[tuple[str, str], list[Rule]] = defaultdict(list)
    if not isinstance(new, SecurityGroupRules):
        return grouped
    had = old.ingress if isinstance(old, SecurityGroupRules) else frozenset()
    by_source: dict[str, list[AccessPath]] = defaultdict(list)
    for path in allowed:
        by_source[path.source].append(path)
    for rule in sorted(new.ingress - had, key=str):
        outside = isinstance(rule.peer, str) and not rule.protocol.startswith("icmp")
        if outside and not any(earlier.admits(rule) for earlier in had):
            paths = [path for path in by_source[str(rule.peer)] if _is_of(path, rule)]
            named.update(paths)
            traffic = rule.traffic.replace("tcp ", "port ").replace("udp ", "UDP port ")
            grouped[traffic, _reach(rule, paths)].append(rule)
    return grouped


def _is_of(path: AccessPath, rule: Rule) -> bool:
    return (path.protocol, (path.from_port, path.to_port)) == (rule.protocol, rule.ports)


def _reach(rule: Rule, paths: list[AccessPath]) -> str:
    if exposed := [path for path in paths if path.internet]:
        return f"That reaches {_targets(exposed)} from the internet."
    if paths and not is_private(str(rule.peer)):
        targets = _targets(paths)
        return f"The internet has no path to {targets}, so only connected networks can use it."
    return ""


def _targets(paths: list[AccessPath]) -> str:
    groups = sorted({path.target for path in paths if not path.load_balancer})
    words = sorted({FORWARDS_TO.get(p.target, p.target) for p in paths if p.load_balancer})
    if groups:
        words.append(f"the instance group{'s' * (len(groups) > 1)} {listed(groups, most=5)}")
    return listed(words)


def _matters(path: AccessPath) -> bool:
    return not path.protocol.startswith("icmp")


def _was_open(path: AccessPath, before: Reachability) -> bool:
    """Narrowing a source adds a path too, but lets nobody new in."""
    rule = Rule(path.protocol, None, path.source)
    return any(
        earlier.model_copy(update={"source": path.source}) == path
        and Rule(path.protocol, None, earlier.source).admits(rule)
        for earlier in before.paths
        if earlier.target == path.target
    )
