"""A change set as its page shows it: alike changes together, the outliers first, and stages."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from clusters.models import Member, Plan
from clusters.models.guardrails import Violation
from clusters.models.plans import ACCEPTS_DRIFT
from clusters.web.charts.changes import RISK_TOPICS


@dataclass(frozen=True)
class Alike:
    """Plans with the same settings, kinds of risk, deletes and violations."""

    members: list[Member]
    violations: list[Violation]
    is_outlier: bool

    @property
    def plan(self) -> Plan:
        return self.members[0].plan

    @property
    def accepts_drift(self) -> bool:
        return ACCEPTS_DRIFT in self.plan.facts.finding_codes

    @property
    def risks(self) -> list[tuple[str, str, str, list[tuple[str, str]]]]:
        """By topic: its heading, icon and tone, and each text with who has it, unless all do."""
        texts: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for member in self.members:
            for risk in dict.fromkeys(member.plan.facts.risks):
                name = member.cluster.name
                texts[risk.topic][risk.text.replace(name, "CLUSTER")].append(name)

        def shown(text: str, names: list[str]) -> tuple[str, str]:
            text = text.replace("CLUSTER", names[0]) if len(names) == 1 else text
            who = ", ".join(names) if len(names) <= 3 else f"{len(names)} of them"
            return text, "" if len(names) == len(self.members) else f"Only {who}."

        return [
            (heading, icon, tone, [shown(*pair) for pair in texts[topic].items()])
            for topic, heading, icon, tone in RISK_TOPICS
            if topic in texts
        ]


def grouped(members: list[Member]) -> list[Alike]:
    alike: dict[object, tuple[list[Member], list[Violation]]] = {}
    for member in members:
        plan = member.plan
        if plan.planned_at and not (member.skipped or plan.facts.errors):
            violations = plan.violations if plan.is_open else []
            key: tuple[object, ...] = (
                plan.facts.settings,
                *plan.risk_topics,
                *plan.facts.ticks,
                *violations,
            )
            key += (ACCEPTS_DRIFT in plan.facts.finding_codes,)
            alike.setdefault(key, ([], violations))[0].append(member)
    most = max((len(same) for same, _ in alike.values()), default=0)
    groups = [Alike(same, violations, len(same) < most) for same, violations in alike.values()]
    return sorted(groups, key=lambda one: (not one.is_outlier, -_weight(one), len(one.members)))


def _weight(group: Alike) -> int:
    return len(group.violations) + len(group.plan.risk_topics) + len(group.plan.facts.ticks)


def total_cost(members: list[Member]) -> str:
    counted = [one.plan for one in members if not (one.skipped or one.is_lapsed)]
    facts = [plan.facts for plan in counted if plan.planned_at]
    known = [(f.cost, f.cost_max) for f in facts if f.cost is not None and f.cost_max is not None]
    if not known:
        return "Not known"
    least, most = (sum(side) for side in zip(*known, strict=True))
    amounts = dict.fromkeys(f"{'−' if n < 0 else '+'}${abs(n):,.2f}" for n in (least, most))
    total = f"{' to '.join(amounts)} a month, estimated" if least or most else "No change"
    unknown = len(counted) - len(known)
    return f"{total}, without {unknown} whose cost isn't known" if unknown else total


def ticks(members: list[Member]) -> dict[str, str]:
    """One box for each kind of delete or replace, with the sum over these plans."""
    counts: Counter[str] = Counter()
    words = {}
    for key, wording in (pair for one in members for pair in one.plan.facts.ticks.items()):
        verb, count, what = wording.split(" ", 2)
        counts[key] += int(count)
        words[key] = f"{verb} {counts[key]} {what}"
    return words


def remark(member: Member, closed: str) -> str:
    """What more than its plan's state there is to say. `closed` is its account's `why_closed`."""
    plan = member.plan
    if member.skipped:
        return f"Skipped. {member.problem}"
    if member.problem or plan.error or (plan.planned_at and plan.facts.errors):
        return member.problem or plan.error or plan.facts.errors[0]
    if member.is_applied:
        health = {"": "", "not checked": "Its health isn't known.", "healthy": "Healthy."}
        return health.get(member.health, "")
    if plan.waits_for_kops:
        return "Run the script on its plan's page."
    if member.is_lapsed:
        return "Its plan has expired." if plan.is_open else ""
    if plan.state == Plan.State.PROPOSED and plan.needs_typed_name:
        return "It needs its name typed, so approve it on its plan's page."
    return (plan.why_forbidden or closed) if plan.state in Plan.WAITING else ""
