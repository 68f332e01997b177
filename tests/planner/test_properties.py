"""What holds for any input. tests/clusters/test_form_properties.py has the same for forms."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout, suppress
from ipaddress import IPv4Network
from itertools import combinations

from planner import api
from planner.cli import main, text_output
from planner.cli.terminal import Terminal
from tests.bench import clusters
from tests.planner.account.designs import design
from tests.planner.emulated import sources
from tests.planner.manifest import awkward
from tests.planner.manifest.awkward import seeded

SAMPLES = (design(), design("a.example.com", api=None), clusters.manifest(1))
READS_OUTSIDE = ("network_id", "subnets", "utility_subnets", "ssh_public_key")


@seeded(40)
def test_any_manifest_gets_a_plan_that_can_be_stored_and_shown(random):
    files = [api.Source("cluster.yaml", awkward.manifest(random, random.choice(SAMPLES)))]
    plan = api.check(files)
    assert all(finding.fix and finding.file for finding in plan.findings)
    stored = json.dumps(plan.model_dump(mode="json"), allow_nan=False)
    assert api.Plan.model_validate_json(stored).digest == plan.digest
    screen = io.StringIO()
    text_output.show_plan(Terminal(screen), plan)
    assert screen.getvalue().replace("\n", "").isprintable()
    with suppress(api.ManifestError):
        text = api.as_text(files)
        api.clone(text, "copy.k8s.local", None)
        api.kops_commands(text, SAMPLES[0])
        api.edit(text, [edit for finding in plan.findings[:2] for edit in finding.edits])


@seeded(25)
def test_any_flags_give_a_manifest_or_say_why_not(random):
    argv = ["new", "--json", "--name=a.example.com", "--zones=us-east-1a,us-east-1b"]
    options = [o for name, o in api.OPTIONS.items() if o.flag and name not in READS_OUTSIDE]
    for option in random.sample(options, random.randint(0, 4)):
        argv.append(f"{option.flag}={awkward.typed(random, option)}")
    for _ in range(random.randint(0, 2)):
        path = random.choice(awkward.FIELDS["Cluster"])[0].replace(
            "[]", random.choice(["[0]", "[*]"])
        )
        argv.append(
            random.choice([f"--unset={path}", f"--set={path}={random.choice(awkward.TEXTS)}"])
        )
    out, usage = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(usage), suppress(SystemExit):
        status = main(argv)
    if usage.getvalue():
        assert "error: argument --" in usage.getvalue()
        return
    result = json.loads(out.getvalue())
    assert status == any(finding["severity"] == "error" for finding in result["findings"])
    assert status or api.read(sources(result["manifest"])).manifest


@seeded(20)
def test_laid_out_subnets_overlap_neither_each_other_nor_stated_ones_nor_neighbours(random):
    ranges = [
        IPv4Network(f"10.{n}.0.0/{random.randint(16, 26)}") for n in range(random.randint(1, 3))
    ]
    pieces = [
        random.choice(list(eighth.subnets(min(random.randint(0, 3), 28 - eighth.prefixlen))))
        for network in ranges
        for eighth in network.subnets(min(3, 28 - network.prefixlen))
    ]
    taken = random.sample(pieces, random.randrange(len(pieces)))
    stated, others = taken[::2], taken[1::2]
    kinds = ("Public", "Private", "Utility")
    subnets = [
        {"name": f"s{n}", "zone": f"us-east-1{random.choice('abc')}", "type": random.choice(kinds)}
        | ({"cidr": str(stated[n])} if n < len(stated) else {})
        for n in range(len(stated) + random.randint(1, 12))
    ]
    neighbours = [api.SeenSubnet(id=f"subnet-{b}", zone="z", cidr=str(b)) for b in others]
    vpc = api.SeenVpc(id="vpc-1", cidrs=[*map(str, ranges)], owner="1", subnets=neighbours)
    text = design(
        networkID="vpc-1",
        networkCIDR=str(ranges[0]),
        additionalNetworkCIDRs=[*map(str, ranges[1:])],
        subnets=subnets,
    )
    plan = api.check(sources(text), api.Inventory(account="1", region="us-east-1", vpcs=[vpc]))
    blocks = [IPv4Network(subnet.cidr) for subnet in plan.subnets if subnet.cidr]
    assert not any(a.overlaps(b) for a, b in combinations(blocks + others, 2))
    assert all(any(b.subnet_of(network) for network in ranges) for b in blocks)
    assert all(block.prefixlen <= 28 for block in blocks)
    refused = "no-room-for-subnet" in [finding.code for finding in plan.errors]
    assert refused == (len(blocks) < len(subnets))
