"""`sheerplan submit`: a manifest goes to the dashboard's API, and its review comes back."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, urlsplit

import requests

from planner import api
from planner.cli import diff_output, inspection, json_output
from planner.cli.terminal import Terminal

POLL, PATIENCE = 2, 20 * 60  # seconds
STATES = {
    "planning": "It is being planned.",
    "previewed": "This is only a preview. It can't be approved.",
    "proposed": "It awaits review.",
    "approved": "It is approved.",
    "empty": "There is nothing to apply.",
    "blocked": "It is blocked until its errors are fixed.",
    "error": "It couldn't be planned.",
}


def run(options: argparse.Namespace, sources: Sequence[api.Source]) -> int:
    try:
        reply = _submit(options, api.as_text(sources))
    except api.ManifestError as error:
        return inspection.report_errors(options, error.findings)
    forbidden = any(one["forbids"] for one in reply.get("violations") or ())
    if options.json:
        json_output.write(reply | {"findings": (reply.get("body") or {}).get("findings", [])})
    else:
        _show(Terminal(sys.stdout), reply)
    return int(forbidden or reply["state"] in ("blocked", "error"))


def _submit(options: argparse.Namespace, manifest: str) -> dict[str, Any]:
    commit = options.commit or _of_head("%H")
    if not (reason := options.reason or _of_head("%s")):
        raise _refusal("There is no commit here to take the reason from.", "Give --reason.")
    git = {"commit": commit, "commit_url": options.commit_url, "pull_request": options.pull_request}
    sent = {"account": options.account, "manifest": manifest, "reason": reason}
    sent |= {"git": {key: value or "" for key, value in git.items()}}
    if options.preview:
        reply, rows = _call(options, "previews", sent), "previews"
    else:
        reply, rows = _call(options, "revisions", sent | {"overwrite": options.overwrite}), "plans"
    deadline = time.monotonic() + PATIENCE
    while (
        options.wait and (reply := _call(options, f"{rows}/{reply['id']}"))["state"] == "planning"
    ):
        if time.monotonic() > deadline:
            raise _refusal(f"{reply['review_url']} is still being planned.", "Look at the workers.")
        time.sleep(POLL)
    return reply


def _of_head(field: str) -> str:
    try:
        command = ["git", "log", "-1", f"--format={field}"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        return ""
    return done.stdout.strip()


def _call(options: argparse.Namespace, path: str, body: Any = None) -> dict[str, Any]:
    token = os.environ.get("SHEERPLAN_TOKEN", "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise _refusal("SHEERPLAN_TOKEN holds no API token.", "Create one under API tokens.")

    def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {token}"  # as `auth`, or .netrc would win
        return request

    try:
        site = urlsplit(options.url)
        if site.scheme != "https" and site.hostname not in ("127.0.0.1", "::1", "localhost"):
            raise _refusal("The token would be sent unencrypted.", "Give an https:// address.")
        reply = requests.request(
            "GET" if body is None else "POST",
            f"{options.url.rstrip('/')}/api/v1/{path}",
            json=body,
            auth=sign,
            timeout=60,
            allow_redirects=False,
        )
        answer: dict[str, Any] = reply.json()
    except (requests.RequestException, ValueError) as error:
        message = f"Sheerplan's API didn't answer at {options.url}: {type(error).__name__}."
        raise _refusal(message, "Check the address, and that this host can reach it.") from None
    if reply.status_code < 300:
        return answer
    if findings := api.Plan(findings=answer.get("findings", ())).errors:
        raise api.ManifestError(*findings)
    detail = answer.get("detail")
    if isinstance(detail, list):
        detail = " ".join(f"{one['loc'][-1]}: {one['msg']}." for one in detail)
    raise _refusal(f"The dashboard answered {reply.status_code}. {detail}", answer.get("fix", ""))


def _refusal(message: str, fix: str) -> api.ManifestError:
    return api.ManifestError(api.Place().error("not-submitted", message, fix))


def _show(out: Terminal, reply: dict[str, Any]) -> None:
    if reply.get("body"):
        plan = api.Plan.model_validate(reply["body"])
        plan = plan.model_copy(update={"findings": tuple(_that_count(plan, reply["state"]))})
        violations = [f"{one['effect']}: {one['text']}" for one in reply["violations"]]
        diff_output.show_markdown(out, plan, reply["cost"] or "", violations)
    else:
        out.line(f"### {diff_output.plain(reply['cluster'])}")
    out.gap()
    words = (
        STATES.get(reply["state"], f"It is {reply['state']}."),
        reply["error"],
        reply.get("undoes"),
    )
    link = f"[Open it in Sheerplan]({quote(reply['review_url'], ':/')})"
    out.line(f"{diff_output.plain(' '.join(filter(None, words)))} {link}")


def _that_count(plan: api.Plan, state: str) -> list[api.Finding]:
    """That kops built the cluster is an error to the planner, and stops no review."""
    return [f for f in plan.findings if f.severity != "error" or state == "blocked"]
