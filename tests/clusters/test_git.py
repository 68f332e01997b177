"""Git as the source: the command against a live dashboard, previews, patches and outputs."""

import base64
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from clusters import jobs
from clusters.changes import git, proposals
from clusters.evidence.plan import evidence_of
from clusters.identity.tokens import create_token
from clusters.models import Plan, Preview, Revision, Token
from clusters.permissions.errors import Refused
from clusters.web.wizard import drafts
from planner import cli
from tests.clusters import examples
from tests.clusters.emulated import aws, dashboard  # noqa: F401
from tests.clusters.jobs import fresh
from tests.clusters.pages import text_of
from tests.planner.account.designs import PRIVATE, design

COMMIT = {"commit": "0a1b2c3d" * 5, "commit_url": "", "pull_request": "https://example.com/pull/7"}
SSH = examples.MANIFEST.replace("  sshAccess:\n", "  sshAccess:\n  - 198.51.100.0/24\n")


@pytest.fixture
def from_git(engineer, account):
    create_token(engineer, "ci", 7)

    def submit(manifest, cluster, **more):
        token = Token.objects.get()
        return proposals.submit(
            token, account, manifest, "A commit", cluster=cluster, git=COMMIT, **more
        )

    return submit


@pytest.mark.parametrize("applied", [True, False])
def test_a_commit_does_not_undo_a_scale_up_from_the_dashboard(flow, cluster, from_git, applied):
    scaled = proposals.scale(
        flow.engineer, cluster, "nodes", 2, 5, seen_plan=cluster.latest_plan_id
    )
    flow.planned(scaled, examples.body(*[] if applied else [examples.SCALE]))

    with pytest.raises(
        Refused, match=r"Revision 2, by engineer, didn't come from Git.* maxSize of nodes"
    ):
        from_git(SSH, cluster)

    assert from_git(SSH.replace("maxSize: 2", "maxSize: 5"), cluster).revision.in_git


def test_nor_one_from_before_the_cluster_was_built(flow, from_git):
    cluster = flow.planned(
        from_git(examples.MANIFEST, None), examples.body(*examples.CREATES)
    ).cluster
    scaled = proposals.scale(
        flow.engineer, cluster, "nodes", 2, 5, seen_plan=cluster.latest_plan_id
    )
    flow.planned(scaled, examples.body(resources=()))
    with pytest.raises(Refused, match="maxSize of nodes"):
        from_git(SSH, fresh(cluster))


def test_it_may_be_overwritten_and_git_may_undo_its_own(flow, cluster, from_git):
    flow.propose(examples.body(), examples.EDITED, cluster)
    flow.planned(plan := from_git(SSH, cluster, overwrite=True), examples.body())
    assert evidence_of(plan)[0].plan.git == COMMIT
    assert from_git(examples.MANIFEST, cluster).state == "planning"


def test_a_submission_without_a_commit_is_not_from_git(engineer, account, cluster, from_git):
    asked = {"cluster": cluster, "git": COMMIT | {"commit": ""}}
    proposals.submit(Token.objects.get(), account, examples.EDITED, "By hand", **asked)
    with pytest.raises(Refused, match="didn't come from Git"):
        from_git(SSH, cluster)


def test_a_preview_replaces_and_claims_nothing_and_expires(edit_plan, engineer, client, planner):
    planner.plan.return_value = examples.body(*examples.CREATES, examples.OPEN_SSH)
    headers = {"Authorization": f"Bearer {create_token(engineer, 'ci', 7)}"}
    asked = {"account": "staging", "manifest": SSH, "reason": "A pull request", "git": COMMIT}
    before = list(Plan.objects.values()), Revision.objects.count()

    reply = client.post("/api/v1/previews", asked, "application/json", headers=headers).json()
    jobs.make_preview(reply["id"])

    assert (list(Plan.objects.values()), Revision.objects.count()) == before
    client.force_login(engineer)
    page = client.get(reply["review_url"])
    assert "sshAccess: adds 198.51.100.0/24" in text_of(page)
    assert "Submitting this would be refused" in text_of(page)
    assert 'value="approve' not in page.text
    script = asked | {"git": {"pull_request": "javascript:alert(1)"}}
    assert (
        client.post("/api/v1/previews", script, "application/json", headers=headers).status_code
        == 422
    )
    Preview.objects.update(created_at=Preview.objects.get().created_at - Preview.KEPT)
    assert client.get(reply["review_url"]).status_code == 404
    jobs.sweep()
    assert not Preview.objects.exists()


def applied_with_git(folder, before, page):
    (folder / "clusters").mkdir()
    (file := folder / "clusters/shop.yaml").write_bytes(before.encode())
    patch = base64.b64decode(re.search(r'base64,([^"]+)" download', page)[1])
    subprocess.run(["git", "apply", "-"], input=patch, cwd=folder, check=True, capture_output=True)
    return file.read_bytes().decode()


@pytest.mark.parametrize("way", ["scale", "wizard"])
def test_an_edit_of_a_cluster_in_git_ends_in_a_patch(
    client, engineer, cluster, from_git, tmp_path, way
):
    client.force_login(engineer)
    url = cluster.get_absolute_url()
    assert "top folder" in text_of(client.post(url, {"act": "manage_in_git", "git_path": "../a"}))
    client.post(url, {"act": "manage_in_git", "git_path": "clusters/shop.yaml"})
    if way == "scale":
        page = client.post(url, {"act": "scale", "group": "nodes", "min_size": 2, "max_size": 5})
    else:
        draft = drafts.edit_of(engineer, fresh(cluster), cluster.applied)
        draft = drafts.saved_with(draft, examples.EDITED)
        page = client.post(f"{draft.get_absolute_url()}?step=review", {"submit": ""})

    assert applied_with_git(tmp_path, examples.MANIFEST, page.text) == examples.EDITED
    assert (Plan.objects.count(), Revision.objects.count()) == (1, 1)
    assert from_git(examples.EDITED, cluster).state == "planning"


def test_no_page_says_that_an_edit_of_a_cluster_in_git_replaces_its_open_plan(
    client, engineer, cluster, from_git
):
    client.force_login(engineer)
    url, plan = cluster.get_absolute_url(), from_git(examples.EDITED, cluster)

    def pages():
        return " ".join(
            text_of(client.get(f"{url}?tab={tab}")) for tab in ("overview", "revisions")
        )

    assert f"Scaling replaces plan {plan.pk}" in pages()
    client.post(url, {"act": "manage_in_git", "git_path": "clusters/shop.yaml"})
    assert "replaces plan" not in pages()


@pytest.mark.parametrize("before", ["a: 1\r\nb: 2\r\n", "a: 1\nb: 2", "a: '\x0c\u2028'\nb: 2\n"])
def test_a_patch_fits_a_file_as_people_save_it(tmp_path, before):
    after = before.replace("2", "3")
    encoded = base64.b64encode(git.patch("clusters/shop.yaml", before, after).encode()).decode()
    assert applied_with_git(tmp_path, before, f'base64,{encoded}" download') == after


def test_outputs_are_the_same_on_the_page_in_the_api_and_from_aws(dashboard):  # noqa: F811
    cluster = dashboard.built(design(subnets=PRIVATE))
    headers = {"Authorization": f"Bearer {create_token(dashboard.engineer, 'ci', 7)}"}
    url, ec2 = f"/api/v1/clusters/{cluster.pk}/outputs", dashboard.aws.ec2
    outputs = dashboard.client.get(url, headers=headers).json()["outputs"]
    (nat,) = ec2.describe_nat_gateways()["NatGateways"]
    assert outputs["nat_addresses"] == [nat["NatGatewayAddresses"][0]["PublicIp"]]
    assert (outputs["vpc_id"], outputs["subnet_ids"]["utility-a"]) == (
        nat["VpcId"],
        nat["SubnetId"],
    )
    role = dashboard.aws.iam.get_role(RoleName="nodes.demo.k8s.local")["Role"]["Arn"]
    assert outputs["role_arns"]["nodes.demo.k8s.local"] == role
    page = dashboard.read(cluster.get_absolute_url(), tab="outputs")
    assert outputs["nat_addresses"][0] in page
    assert role in page


@pytest.fixture
def serve(client, monkeypatch):
    """Runs a function in a thread, while this one, which has the test's transaction, answers it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            token = {"Authorization": self.headers["Authorization"]}
            reply = client.generic(self.command, self.path, body, "application/json", headers=token)
            self.send_response_only(reply.status_code)
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST

    def run(function):
        with ThreadPoolExecutor() as pool:
            result = pool.submit(function)
            while not result.done():
                server.handle_request()
        return result.result()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.timeout = 0.02
        monkeypatch.setenv("SHEERPLAN_URL", f"http://127.0.0.1:{server.server_port}")
        yield run


@pytest.fixture
def pipeline(cluster, engineer, planner, monkeypatch, tmp_path):
    """A checkout, and a dashboard whose jobs run as soon as they are enqueued."""
    planner.plan.return_value = examples.body(examples.OPEN_SSH)
    for module in ("planning", "previews"):
        monkeypatch.setattr(
            f"clusters.changes.{module}.enqueue", lambda job, pk: getattr(jobs, job)(pk)
        )
    monkeypatch.setenv("SHEERPLAN_TOKEN", create_token(engineer, "ci", 7))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clusters").mkdir()
    (tmp_path / "clusters/shop.yaml").write_text(SSH)
    who = ["-c", "user.name=CI", "-c", "user.email=ci@example.com"]
    for words in (["init"], ["add", "."], [*who, "commit", "-m", "Let the *office* in"]):
        subprocess.run(["git", *words], check=True, capture_output=True)
    return tmp_path


# As `gh api URL --jq FILTER` and `gh pr comment URL --body-file FILE`.
GH = """#!/bin/sh
case "$1 $2 $4" in
  "api repos/shop/infra/commits/$COMMIT/pulls "*html_url*) echo "$MERGED_URL" ;;
  "api repos/shop/infra/commits/$COMMIT/pulls "*title*) echo "$MERGED_TITLE" ;;
  *) cp "$5" comment.md ;;
esac
"""


@pytest.mark.parametrize(
    ("event", "url", "title"),
    [
        ("pull_request", COMMIT["pull_request"], "-OPS-7 $(office)"),
        ("push", COMMIT["pull_request"], "-OPS-7 $(office)"),
        ("push", "", ""),
    ],
)
def test_the_script_of_the_docs_workflow(pipeline, serve, event, url, title):
    page = (Path(__file__).parents[2] / "docs/git.md").read_text()
    workflow = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    (step,) = (s for s in workflow["jobs"]["sheerplan"]["steps"] if "submit" in s.get("run", ""))
    (pipeline / "gh").write_text(GH)
    (pipeline / "gh").chmod(0o755)
    env = os.environ | {"GITHUB_EVENT_NAME": event, "GITHUB_STEP_SUMMARY": "summary.md"}
    env |= {"COMMIT": COMMIT["commit"], "REPOSITORY": "https://example.com/infra"}
    env |= {"GITHUB_REPOSITORY": "shop/infra", "MERGED_URL": url, "MERGED_TITLE": title}
    if event == "pull_request":
        env |= {"PULL_REQUEST": url, "TITLE": title}
    env["PATH"] = f"{pipeline}:{Path(sys.executable).parent}:{env['PATH']}"

    command = ["bash", "-ec", step["run"]]
    done = serve(lambda: subprocess.run(command, env=env, capture_output=True, text=True))

    assert (done.returncode, done.stderr) == (0, "")
    assert {"COMMIT", "REPOSITORY", "PULL_REQUEST", "TITLE"} <= step["env"].keys()
    made = Preview.objects.get() if event == "pull_request" else Plan.objects.open().get()
    assert made.reason == (title or "Let the *office* in")
    assert (made.git["commit"], made.git["pull_request"]) == (COMMIT["commit"], url)
    comment = (pipeline / ("comment.md" if event == "pull_request" else "summary.md")).read_text()
    assert "- sshAccess: adds 198.51.100.0/24." in comment
    assert f"{made.get_absolute_url()})" in comment


def test_the_command_says_why_it_was_refused(pipeline, serve, capsys, monkeypatch, account):
    def refusal(*flags):
        words = ["submit", "clusters/shop.yaml", "--account=staging", "--json", *flags]
        assert serve(lambda: cli.main(words)) == 1
        return json.loads(capsys.readouterr().out)

    assert "no role in an account other" in refusal("--account=other")["findings"][0]["message"]
    assert "unencrypted" in refusal("--url=http://example.com")["findings"][0]["message"]
    assert "commit: String should match" in refusal("--commit=main")["findings"][0]["message"]
    account.guardrails_data = {"tags": ["team"]}
    account.save()
    assert refusal("--preview", "--wait")["violations"][0]["text"] == "spec.cloudLabels lacks team."
    monkeypatch.setenv("SHEERPLAN_TOKEN", "wrong")
    (finding,) = refusal()["findings"]
    assert (finding["code"], "401" in finding["message"]) == ("not-submitted", True)
