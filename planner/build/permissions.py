"""What each role's instances may do in AWS."""

from collections.abc import Iterator

from planner.build.site import Site
from planner.kinds.iam.documents import Statement
from planner.manifest.models import Role

REGISTRY = (
    "ecr:GetAuthorizationToken ecr:BatchCheckLayerAvailability ecr:GetDownloadUrlForLayer "
    "ecr:BatchGetImage ecr:DescribeRepositories ecr:ListImages ecr:GetRepositoryPolicy"
)


def statements(site: Site, role: Role) -> Iterator[Statement]:
    """Instances run no Kubernetes yet, so they get no rights for its controllers."""
    if role == "Bastion":
        return
    yield allow("ec2:DescribeInstances ec2:DescribeInstanceTypes ec2:DescribeRegions")
    if site.spec.iam.allow_container_registry:
        yield allow(REGISTRY)


def allow(actions: str, resources: str | list[str] = "*") -> Statement:
    return {"Effect": "Allow", "Action": actions.split(), "Resource": resources}
