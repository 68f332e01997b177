"""What is stored names its format, and a newer one is refused in words."""

import json

import pytest

from planner import api
from planner.aws.store import FORMAT_KEY
from planner.formats import NewerFormatError
from tests.planner.account.designs import design


def test_every_object_has_a_format_and_a_newer_one_stops_the_run(aws):
    issuer = {"discoveryStore": "s3://state/oidc", "enableAWSOIDCProvider": True}
    text = design(encryptionConfig=True, serviceAccountIssuerDiscovery=issuer)
    aws.given(text)
    objects = {}
    for key in (row["Key"] for row in aws.s3.list_objects_v2(Bucket="state")["Contents"]):
        stored = aws.s3.get_object(Bucket="state", Key=key)
        objects[key] = {"Body": stored["Body"].read(), "Metadata": stored["Metadata"]}
        assert stored["Metadata"] == {FORMAT_KEY: "1"} or in_json(objects[key])["format"] == 1

    for name in ("lease.json", "claims.json", "settings.json", "shared.json", "jwks"):
        (key,) = (key for key in objects if key.endswith(name))
        newer = {"Body": json.dumps(in_json(objects[key]) | {"format": 2})}
        if name == "jwks":
            newer = objects[key] | {"Metadata": {FORMAT_KEY: "2"}}
        aws.s3.put_object(Bucket="state", Key=key, **newer)
        (finding,) = aws.refused(text)
        assert finding.message.endswith(f"{name} was written by a newer Sheerplan.")
        assert finding.fix == "Upgrade Sheerplan."
        aws.s3.put_object(Bucket="state", Key=key, **objects[key])


def in_json(stored):
    return json.loads(stored["Body"])


@pytest.mark.parametrize("model", [api.Plan, api.Inventory])
def test_a_plan_or_scan_of_a_newer_format_is_refused_whatever_else_has_changed(model):
    with pytest.raises(NewerFormatError, match=r"newer Sheerplan, in format 2.*Upgrade"):
        model.model_validate_json('{"format": 2, "region": ["several"]}')
