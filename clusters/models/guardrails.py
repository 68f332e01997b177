"""An account's guardrails and change windows, and what of a plan they are checked against."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from django.utils import timezone
from pydantic import BaseModel, ConfigDict

from planner import api

Effect = Literal["", "approval", "forbid"]
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
EFFECTS = {"approval": "Needs another approver", "forbid": "Forbidden"}


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True)


class PlanFacts(_Data):
    """Small enough that a page can load those of 200 plans."""

    settings: tuple[str, ...] = ()
    risks: tuple[api.Risk, ...] = ()
    ticks: dict[str, str] = {}
    errors: tuple[str, ...] = ()
    access_known: bool = True
    to_anywhere: tuple[str, ...] = ()
    to_internet: tuple[str, ...] = ()
    iam_wildcards: tuple[str, ...] = ()
    finding_codes: tuple[str, ...] = ()
    cost: float | None = 0  # what it adds a month, at the minimum sizes; None if unknown
    cost_max: float | None = 0  # and at the maximum sizes
    ended_version: str = ""
    # The keys of cloudLabels. None unless the plan brings a manifest that does more than add some.
    tags: tuple[str, ...] | None = None

    @classmethod
    def of(
        cls, body: api.Plan, estimate: api.Estimate | None, manifest: str | None, today: date
    ) -> "PlanFacts":
        """`estimate` is None for an operation, and `manifest` unless the plan brings a new one."""
        opened = [path for path in body.widened if path.internet]
        upgrades = any(setting.path == "spec.kubernetesVersion" for setting in body.settings)
        ended = manifest and not upgrades and api.has_ended(body.kubernetes_version, today)
        unpriced = estimate and any(one.changes and one.change is None for one in estimate.lines)
        least = None if unpriced else (estimate and estimate.change) or 0
        return cls(
            settings=tuple(change.summary for change in body.setting_changes or ()),
            risks=body.risks,
            access_known=body.access is not None or manifest is None,
            to_anywhere=tuple(dict.fromkeys(_words(p) for p in opened if p.source.endswith("/0"))),
            to_internet=tuple(dict.fromkeys(map(_words, opened))),
            iam_wildcards=api.iam_wildcards(body),
            finding_codes=tuple(sorted({one.code for one in body.findings if not one.old})),
            cost=least,
            cost_max=None if unpriced else (estimate and estimate.change_max) or least,
            ended_version=(ended and body.kubernetes_version) or "",
            tags=None if manifest is None or _only_adds_tags(body) else _tags(manifest),
        )


def _words(path: api.AccessPath) -> str:
    return f"{path.traffic} to {path.source}"


def _only_adds_tags(body: api.Plan) -> bool:
    """A change set adds one at a time, so it couldn't otherwise add two that are required."""
    of_cluster = (one for one in body.settings if one.document.startswith("Cluster/"))
    added = [
        one for one in of_cluster if one.path.startswith("spec.cloudLabels") and not one.before
    ]
    return 0 < len(added) == len(body.settings)


def _tags(manifest: str) -> tuple[str, ...]:
    read = api.read([api.Source("cluster.yaml", manifest.encode())]).manifest
    return tuple(key for key, value in (read.spec.cloud_labels if read else {}).items() if value)


class Violation(NamedTuple):
    rule: str
    forbids: bool
    text: str

    @property
    def effect(self) -> str:
        return EFFECTS["forbid" if self.forbids else "approval"]


class Window(_Data):
    """Weekly, by the account's clock. One that ends no later than it starts ends the next day."""

    days: tuple[int, ...]  # 0 is Monday
    starts: time
    ends: time

    def __str__(self) -> str:
        days = "Every day" if len(self.days) == 7 else ", ".join(DAYS[day] for day in self.days)
        overnight = " the next day" if self.ends <= self.starts else ""
        return f"{days}, {self.starts:%H:%M} to {self.ends:%H:%M}{overnight}"

    def around(self, moment: datetime, zone: ZoneInfo) -> Iterator[tuple[datetime, datetime]]:
        """From the day before this moment to a week after it."""
        today = moment.astimezone(zone).date()
        for day in (today + timedelta(offset) for offset in range(-1, 8)):
            if day.weekday() in self.days:
                last = day + timedelta(self.ends <= self.starts)
                start, end = (
                    datetime.combine(*e, zone) for e in ((day, self.starts), (last, self.ends))
                )
                yield start.astimezone(UTC), end.astimezone(UTC)


class Freeze(_Data):
    starts: datetime
    ends: datetime
    reason: str


class Guardrails(_Data):
    to_anywhere: Effect = ""
    to_internet: Effect = ""
    iam_wildcards: Effect = ""
    ended_version: Effect = ""
    topics: dict[str, Effect] = {}
    codes: dict[str, Effect] = {}
    cost: Effect = ""
    cost_limit: int = 0
    tags: tuple[str, ...] = ()
    tickets: tuple[str, ...] = ()  # patterns, in which # is a number
    time_zone: str = "UTC"
    windows: tuple[Window, ...] = ()
    freezes: tuple[Freeze, ...] = ()

    def violations(self, facts: PlanFacts, ticket: str | None) -> list[Violation]:
        """Those that forbid come first. `ticket` is None where none can be given yet."""
        found = [
            Violation(rule, effect == "forbid", text)
            for rule, effect, text in self._checks(facts, ticket)
            if effect and text
        ]
        return sorted(found, key=lambda violation: not violation.forbids)

    def _checks(self, facts: PlanFacts, ticket: str | None) -> Iterator[tuple[str, str, str]]:
        unknown = "" if facts.access_known else "What it opens to the internet isn't known."
        for rule in ("to_anywhere", "to_internet"):
            opens = (paths := getattr(facts, rule)) and f"It opens {_few(paths)}."
            yield rule, getattr(self, rule), opens or unknown
            if opens and getattr(self, rule) == "forbid":
                break
        yield "iam_wildcards", self.iam_wildcards, _few(facts.iam_wildcards, " ")
        ended = facts.ended_version and f"Kubernetes {facts.ended_version} gets no more fixes."
        yield "ended_version", self.ended_version, ended
        for topic in sorted({risk.topic for risk in facts.risks}):
            yield topic, self.topics.get(topic, ""), f"It has a risk of the topic “{topic}”."
        for code in facts.finding_codes:
            yield code, self.codes.get(code, ""), f"It has the finding {code}."
        yield "cost", self.cost, self._over_cost(facts)
        if lacking := [] if facts.tags is None else [t for t in self.tags if t not in facts.tags]:
            yield "tags", "forbid", f"spec.cloudLabels lacks {', '.join(lacking)}."
        if self.tickets and ticket is not None and not self.ticket_in(ticket):
            yield "ticket", "forbid", f"It names no ticket such as {self.ticket_example}."

    def _over_cost(self, facts: PlanFacts) -> str:
        limit = f"the limit of ${self.cost_limit:,} a month"
        if facts.cost is None or facts.cost_max is None:
            return f"Part of it has no price, so it may be above {limit}."
        most = max(facts.cost, facts.cost_max)
        return f"It adds up to ${most:,.2f}, above {limit}." if most > self.cost_limit else ""

    def ticket_in(self, text: str) -> str:
        forms = ("[0-9]{1,12}".join(map(re.escape, one.split("#"))) for one in self.tickets)
        found = self.tickets and re.search(rf"(?<!\w)({'|'.join(forms)})(?!\w)", text)
        return found[0] if found else ""

    @property
    def ticket_example(self) -> str:
        return " or ".join(pattern.replace("#", "123") for pattern in self.tickets)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)

    def local(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.zone):%a %Y-%m-%d %H:%M} ({self.time_zone})"

    def why_closed(self, at: datetime | None = None) -> str:
        """Why nothing may start at this time, or now; empty if it may."""
        moment = at or timezone.now()
        if (opens := self.next_open(moment)) == moment:
            return ""
        freeze = next((one for one in self.freezes if one.starts <= moment < one.ends), None)
        why = f"Changes are frozen: “{freeze.reason}”." if freeze else "No change window is open."
        return f"{why} Changes can start from {self.local(opens)}."

    def next_open(self, moment: datetime) -> datetime:
        while True:
            spans = [span for one in self.windows for span in one.around(moment, self.zone)]
            if frozen := [one.ends for one in self.freezes if one.starts <= moment < one.ends]:
                moment = max(frozen)
            elif spans and not any(start <= moment < end for start, end in spans):
                moment = min(start for start, _ in spans if start > moment)
            else:
                return moment


def _few(texts: tuple[str, ...], between: str = ", ") -> str:
    more = [f"and {len(texts) - 4} more"] if len(texts) > 4 else []
    return between.join([*texts[:4], *more])
