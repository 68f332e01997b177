"""The benchmarks' cluster: three zones, private, with a bastion and two load balancers."""

from pathlib import Path

PEER = Path(__file__).parent / "peer"


def manifest(node_groups=3, name="bench.k8s.local"):
    documents = (PEER / "cluster.yaml").read_text().split("---\n")
    first_group = documents[-3]
    groups = [
        first_group.replace("nodes-1", f"nodes-{n + 1}").replace("1a]", f"1{'abc'[n % 3]}]")
        for n in range(node_groups)
    ]
    return "---\n".join([*documents[:-3], *groups]).replace("bench.k8s.local", name)
