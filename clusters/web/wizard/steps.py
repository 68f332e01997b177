"""The wizard's steps, and what each shows of a draft."""

import hashlib
import json
import re
import time
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from django.forms import BoundField

from clusters.web.forms.design import CHOICES, GROUPS
from clusters.web.forms.design_group import SET_BY
from clusters.web.wizard.editor import DraftEditor
from clusters.web.wizard.group_table import ShownGroup
from clusters.web.wizard.suggestions import ANYWHERE, FieldHints, hints_for
from planner import api

STEPS = {
    "basics": "Basics",
    "network": "Network",
    "access": "Access and DNS",
    "machines": "Instance groups",
    "addons": "Add-ons",
    "review": "Review",
}
YAML = "yaml"
FINDINGS_SHOWN = 100


def fingerprint(text: str) -> str:
    """The same for a text and for what a browser sends back of it."""
    return hashlib.sha256(re.sub("\r\n?", "\n", text).encode()).hexdigest()


def key_of(finding: api.Finding) -> str:
    return fingerprint(repr((finding.code, finding.document, finding.path, finding.edits)))[:16]


def link_to(choice: str, row: str = "") -> str:
    return f"?step={api.OPTIONS[choice].step}#field-{row or choice}"


@dataclass(frozen=True)
class LocatedFinding:
    """A finding, and the field or else the line that it is about."""

    finding: api.Finding
    choice: str | None
    in_yaml: bool = False  # shown beside the YAML editor
    row: str = ""  # the prefix of the instance group's row that it is about

    @property
    def key(self) -> str:
        return key_of(self.finding)

    @property
    def label(self) -> str:
        return api.OPTIONS[self.choice].label if self.choice else ""

    @property
    def href(self) -> str:
        if self.choice and not (self.in_yaml and self.finding.line):
            return link_to(self.choice, self.row if self.choice == GROUPS else "")
        return f"?step=yaml#line-{self.finding.line or 1}"


@dataclass(frozen=True)
class FieldEntry:
    field: BoundField
    option: api.Option
    hints: FieldHints
    findings: list[LocatedFinding]


@dataclass
class WizardStep:
    editor: DraftEditor
    name: str

    @property
    def title(self) -> str:
        return STEPS.get(self.name, "YAML")

    @property
    def neighbours(self) -> tuple[str, str]:
        order = ["", *STEPS, ""]
        at = order.index(self.name if self.name in STEPS else "addons")
        return order[at - 1] if self.name in STEPS else "", order[at + 1]

    @cached_property
    def findings(self) -> list[LocatedFinding]:
        def choice_of(finding: api.Finding) -> str | None:
            if self.editor.before is None:
                return None
            choice = api.choice_of(finding, self.editor.manifest)
            if choice in ("node_count", "node_size"):
                return GROUPS
            if choice in SET_BY and finding.document and not getattr(self.outcome, choice):
                return "image" if choice == "node_image" and self.outcome.image else GROUPS
            return choice if choice in api.OPTIONS else None

        worst_first = sorted(self.editor.findings, key=lambda finding: finding.severity != "error")
        rows = {f"InstanceGroup/{row.name}": row.prefix for row in self.editor.groups}
        return [
            LocatedFinding(each, choice_of(each), self.name == YAML, rows.get(each.document, ""))
            for each in worst_first[:FINDINGS_SHOWN]
        ]

    @property
    def line_findings(self) -> dict[str, object]:
        """For the YAML editor's marks. `lines` tells it whether they are about its text."""
        findings = [
            {"line": each.line, "severity": each.severity, "text": f"{each.message} {each.fix}"}
            for each in (located.finding for located in self.findings)
            if each.line
        ]
        return {"lines": len(re.split("\r\n?|\n", self.editor.manifest)), "findings": findings}

    @property
    def severities(self) -> dict[str, int]:
        return dict(Counter(finding.severity for finding in self.editor.findings))

    @property
    def problems(self) -> list[LocatedFinding]:
        return [each for each in self.findings if each.finding.severity != "note"]

    @property
    def notes(self) -> list[LocatedFinding]:
        return [each for each in self.findings if each.finding.severity == "note"]

    def about(self, choice: str) -> list[LocatedFinding]:
        return [each for each in self.problems if each.choice == choice]

    @cached_property
    def groups(self) -> list[tuple[ShownGroup, list[LocatedFinding]]]:
        editor, findings = self.editor, self.about(GROUPS)
        image = self.outcome.node_image or self.outcome.image
        return [
            (
                ShownGroup(row, editor.cells(row), editor.written_groups.get(row.name), image),
                [each for each in findings if each.row == row.prefix],
            )
            for row in editor.groups
        ]

    @property
    def group_findings(self) -> list[LocatedFinding]:
        """Those that no row shows."""
        return [each for each in self.about(GROUPS) if not each.row]

    @property
    def instance_types(self) -> tuple[api.InstanceType, ...]:
        return api.instance_types()

    @cached_property
    def unfinished(self) -> dict[str, str]:
        """What was typed but can't go into the manifest, by choice."""
        editor = self.editor
        problems = {name: str(errors[0]) for name, errors in editor.form.errors.items()}
        for row in editor.faulty_groups[:1]:
            problems[GROUPS] = next(iter(row.problems.values()))
        if editor.unnamed:
            problems.setdefault("name", "Give the cluster a name.")
        return problems

    @property
    def unfinished_links(self) -> list[tuple[str, str, str]]:
        return [(link_to(n), api.OPTIONS[n].label, why) for n, why in self.unfinished.items()]

    @property
    def tabs(self) -> list[tuple[str, str, int]]:
        """Each step's name, title and number of errors."""
        wrong = [f.choice for f in self.findings if f.choice and f.finding.severity == "error"]
        wrong += [name for name in self.unfinished if name != "name" or self.name != "basics"]
        errors = Counter(str(api.OPTIONS[choice].step) for choice in wrong)
        return [(name, title, errors[name]) for name, title in STEPS.items()]

    @cached_property
    def entries(self) -> list[FieldEntry]:
        names = [name for name in CHOICES if api.OPTIONS[name].step == self.name]
        return [self._entry(name) for name in names] if self.editor.before else []

    def _entry(self, name: str) -> FieldEntry:
        editor, option = self.editor, api.OPTIONS[name]
        field, hints = editor.form[name], hints_for(editor, name)
        cluster = editor.draft.cluster
        if cluster and name == "name":
            field.field.widget.attrs["readonly"] = True
        changed = name in editor.changes and editor.changes[name] != getattr(editor.before, name)
        if cluster and editor.built and option.fixed and changed:
            hints.warnings.append("The cluster is built, so its plan may refuse this change.")
        return FieldEntry(field, option, hints, self.about(name))

    @property
    def advanced_open(self) -> bool:
        advanced = (entry for entry in self.entries if entry.option.advanced)
        return any(each.findings or each.field.name in self.editor.state.typed for each in advanced)

    @cached_property
    def values(self) -> dict[str, str]:
        """What this step's inputs hold, by name."""
        values = {
            entry.field.name: self.editor.form.data[entry.field.name] for entry in self.entries
        }
        for group, _ in self.groups if self.name == "machines" and self.editor.before else ():
            cells = {"key": group.row.key, **group.cells}
            values |= {f"{group.row.prefix}-{name}": text for name, text in cells.items()}
        return values

    @property
    def untouched(self) -> str:
        """For the page to return, which tells what was changed on it."""
        return json.dumps(self.values)

    @property
    def new_row_key(self) -> int:
        """Later rows sort last, and a second click adds no second row."""
        return time.time_ns()

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.editor.manifest)

    @property
    def estimate(self) -> api.Estimate:
        """For a built cluster, against what it has now."""
        plan, cluster = self.editor.plan, self.editor.draft.cluster
        now = cluster.latest_snapshot if cluster and cluster.built else None
        billed = [
            item.model_copy(update={"usage_before": item.usage_after, "usage_after": ()})
            for item in (now.resources if now else ())
        ]
        return api.estimate(plan.model_copy(update={"resources": (*plan.resources, *billed)}))

    @cached_property
    def preview(self) -> api.Plan:
        """The design without actions: only a plan can tell which of it is there already."""
        plan = self.editor.plan
        items = tuple(item.model_copy(update={"action": None}) for item in plan.resources)
        return plan.model_copy(update={"resources": items})

    @property
    def outcome(self) -> api.Blueprint:
        return self.editor.outcome

    @property
    def access(self) -> list[tuple[str, tuple[str, ...], bool]]:
        lists = {"API from": self.outcome.admin_access, "SSH from": self.outcome.ssh_access or ()}
        return [(label, each, not set(each).isdisjoint(ANYWHERE)) for label, each in lists.items()]

    @property
    def tags(self) -> list[tuple[str, str]]:
        """Those that every owned resource gets."""
        resources = self.editor.plan.resources
        tags = [set(item.tags.items()) for item in resources if item.ownership == "owned"]
        return sorted(set.intersection(*filter(None, tags))) if any(tags) else []
