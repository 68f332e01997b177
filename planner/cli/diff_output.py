"""What `sheerplan diff` prints: text for a terminal, or Markdown for a pull request."""

from __future__ import annotations  # so that naming a type of the API doesn't load its module

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from planner import api
from planner.cli import text_output
from planner.cli.terminal import Terminal

NOT_READ = (
    "AWS wasn't read: drift, what runs in the cluster and the account's quotas are unknown, and "
    "so is the number of instances. sheerplan plan checks those."
)


def show_text(out: Terminal, plan: api.Plan) -> None:
    for title, lines in _sections(plan):
        out.heading(title)
        for line in lines:
            out.line(f"  {line}")
    new, old = _findings(plan)
    text_output.show_findings(out, new)
    out.gap()
    if old:
        out.line(("dim", f"Findings that the old manifest has too: {_codes(old)}."))
    out.line(("red" if plan.errors else "bold", _result(plan)))
    out.line(("dim", NOT_READ))


def show_markdown(
    out: Terminal, plan: api.Plan, cost: str | None = None, guardrails: Sequence[str] = ()
) -> None:
    out.line(f"### {plain(plan.cluster or 'The manifest')}")
    out.gap()
    out.line(plain(_result(plan)))
    new, old = _findings(plan)
    findings = [_finding(finding) for finding in new]
    first = {"Guardrails": list(guardrails), "Findings": findings}
    for title, lines in [*(pair for pair in first.items() if pair[1]), *_sections(plan, cost)]:
        out.gap()
        out.line(f"#### {title}")
        out.gap()
        for line in lines:
            out.line(f"- {plain(line)}")
    if old:
        out.gap()
        out.line(f"<details><summary>Findings that the old manifest has too ({len(old)})</summary>")
        out.gap()
        for finding in old:
            out.line(f"- {plain(_finding(finding))}")
        out.gap()
        out.line("</details>")
    if plan.account is None and cost is None:
        out.gap()
        out.line(NOT_READ)


def _sections(plan: api.Plan, cost: str | None = None) -> Iterator[tuple[str, list[str]]]:
    removed = [item for item in plan.changes if item.action in ("delete", "replace")]
    cost = api.estimate(plan).summary if cost is None else cost
    sections = {
        "Settings": [
            f"{one.summary}. {plan.consequence_of(one)}".strip()
            for one in plan.setting_changes or ()
        ],
        "Risks": [f"{risk.topic}: {risk.text}" for risk in plan.risks],
        "Access that opens": [str(path) for path in plan.widened],
        "Access that closes": [str(path) for path in plan.narrowed],
        "Deleted or replaced": [
            f"{item.action} {item.label} {item.name}" for item in removed if not item.deleted_with
        ],
        "Cost": [cost] if cost not in ("", "no change") else [],
    }
    return ((title, lines) for title, lines in sections.items() if lines)


def _findings(plan: api.Plan) -> tuple[list[api.Finding], list[api.Finding]]:
    """An error is never folded away, since it blocks the plan however old it is."""
    old = [finding for finding in plan.findings if finding.old and finding.severity != "error"]
    return [finding for finding in plan.findings if finding not in old], old


def _finding(finding: api.Finding) -> str:
    where = f" ({finding.file}:{finding.line})" if finding.file and finding.line else ""
    return f"{finding.severity}: {finding.message} {finding.fix}{where}"


def _codes(findings: list[api.Finding]) -> str:
    counts = Counter(finding.code for finding in findings)
    return ", ".join(code if n == 1 else f"{code} ({n})" for code, n in counts.items())


def _result(plan: api.Plan) -> str:
    errors = f" {text_output.counted(len(plan.errors), 'error')}." if plan.errors else ""
    if plan.setting_changes is None and plan.account and not plan.errors:
        return f"{text_output.counted(len(plan.changes), 'changed resource')}."
    if plan.setting_changes is None:
        return errors.strip() if plan.account else f"The manifests can't be compared.{errors}"
    if not (plan.settings or plan.changes):
        return f"No setting changes.{errors}"
    settings = text_output.counted(len(plan.settings), "changed setting")
    resources = text_output.counted(len(plan.changes), "changed resource")
    return f"{settings}, {resources}. {plan.replacement(plan.replaces_nodes)}".strip() + errors


def plain(text: str) -> str:
    """Users' text must not become markup. A zero-width space keeps it from mentioning someone."""
    return re.sub(r"[\\`*_\[\]<>&|~#$]", r"\\\g<0>", text).replace("@", "@&#8203;")
