"""The findings that only the command line gives."""

from pathlib import Path

import pytest

from planner import api
from planner.aws import lease
from tests.planner.account.designs import NAME, design

NEW = ("new", NAME, "--zones=us-east-1a", "--json")
APPLY = ("apply", "cluster.yaml", "--yes", "--json")


@pytest.fixture
def account(aws, monkeypatch):
    """The emulator, reached through boto3's settings as a real account is."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", aws.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    return aws


def errors(run):
    assert run.status == (1 if run.errors else 0)
    return [(finding["code"], finding["path"]) for finding in run.errors]


def test_new_refuses_a_flag_of_kops_that_it_cannot_honour(sheerplan):
    assert errors(sheerplan(*NEW, "--target=terraform")) == [("refused-flag", "--target")]
    assert errors(sheerplan(*NEW, "--target=dryrun")) == []


def test_new_needs_credentials_only_for_an_existing_vpc(sheerplan, account):
    def expired(service, operation, send):
        raise api.AwsError("ExpiredToken", "The security token is expired.")

    account.intercept = expired
    refused = sheerplan(*NEW, "--network-id=vpc-0a1b2c3d")
    assert (errors(refused), refused.json["manifest"]) == ([("aws-error", "")], None)
    assert errors(sheerplan(*NEW)) == []


def test_apply_names_the_step_that_failed(sheerplan, account):
    def over_quota(service, operation, send):
        if operation == "create_bucket":
            raise api.AwsError("TooManyBuckets", "Too many.", "s3:CreateBucket", "request-1")
        return send()

    Path("cluster.yaml").write_text(design(configBase=None))
    account.intercept = over_quota
    failed = sheerplan(*APPLY)
    assert errors(failed) == [("step-failed", "spec.configBase")]
    assert "request-1" in failed.errors[0]["message"]


def test_apply_writes_nothing_while_another_run_holds_the_lease(sheerplan, account, monkeypatch):
    monkeypatch.setattr(lease, "MAX_WAIT", 0)
    body = b'{"holder": "a colleague", "token": "theirs"}'
    account.s3.put_object(Bucket="state", Key=f"{NAME}/sheerplan/lease.json", Body=body)
    Path("cluster.yaml").write_text(design())
    assert (errors(sheerplan(*APPLY)), account.writes) == ([("cluster-busy", "")], [])


@pytest.mark.parametrize(
    ("state", "codes"),
    [("stopped", ["stopped"]), ("stale", ["stale-plan"]), ("failed", ["run-failed"]), ("done", [])],
)
def test_a_run_that_is_not_done_has_an_error_for_scripts(sheerplan, monkeypatch, state, codes):
    outcome = api.Outcome(state=state, plan=api.Plan(cluster=NAME))
    monkeypatch.setattr(api, "apply", lambda *_, **__: outcome)
    Path("cluster.yaml").write_text(design())
    assert [code for code, _ in errors(sheerplan(*APPLY))] == codes
