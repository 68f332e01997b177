from pathlib import Path

from tests.planner.account.designs import design
from tests.planner.iam_evaluation import ACCOUNT, allows

S3 = "arn:aws:s3:::"


def test_without_arguments_it_reads_only_the_default_buckets(sheerplan):
    run = sheerplan("iam-policy")
    default = f"{S3}sheerplan-{ACCOUNT}-us-east-1/demo/sheerplan/claims.json"
    assert (run.status, "--bucket" in run.err) == (0, True)
    assert allows(run.json, "s3:GetObject", default)
    assert not allows(run.json, "s3:PutObject", default)
    assert not allows(run.json, "s3:GetObject", f"{S3}state/demo/sheerplan/claims.json")


def test_it_takes_buckets_from_flags_and_from_a_manifest(sheerplan):
    Path("cluster.yaml").write_text(design())
    run = sheerplan("iam-policy", "--write", "cluster.yaml", "--bucket", "one,s3://two/kops")
    assert (run.status, run.err) == (0, "")
    for bucket in ("state", "one", "two"):
        assert allows(run.json, "s3:PutObject", f"{S3}{bucket}/key")


def test_json_wraps_the_policy_and_the_region_chooses_the_partition(sheerplan):
    run = sheerplan("iam-policy", "--json", "--region", "cn-north-1", "--bucket", "state")
    assert allows(run.json["policy"], "s3:GetObject", "arn:aws-cn:s3:::state/key")


def test_bad_input_prints_no_policy(sheerplan):
    Path("broken.yaml").write_text("kind: [")
    for arguments in (["--bucket", "*"], ["broken.yaml"], ["absent.yaml"]):
        run = sheerplan("iam-policy", *arguments)
        assert (run.status, run.out) == (1, "")
    (error,) = sheerplan("iam-policy", "--json", "--bucket", "*").errors
    assert error["code"] == "invalid-bucket"


def test_a_policy_that_only_fits_inline_says_so(sheerplan):
    buckets = ",".join(f"kops-state-of-team-{number}" for number in range(30))
    assert "inline" in sheerplan("iam-policy", "--write", "--bucket", buckets).err
