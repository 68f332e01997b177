"""GuardDuty Runtime Monitoring adds an endpoint and a security group to VPCs with instances."""

from planner.engine.live import LiveState
from planner.kinds.ec2.dependents import VpcLink
from planner.kinds.ec2.security_groups import SecurityGroup

SERVICE, GROUP_PREFIX = ".guardduty-data", "GuardDutyManagedSecurityGroup-"
FIX = (
    "GuardDuty Runtime Monitoring created it for its agent. To delete the VPC, first delete "
    "GuardDuty's VPC endpoint and then its security group; to delete one subnet, take that out of "
    "the endpoint. If GuardDuty creates them again, exclude the instances with the tag "
    "GuardDutyManaged=false, or ask its administrator."
)


def advice(live: LiveState) -> dict[str, str]:
    """The fix for each of GuardDuty's resources, by ID, should it be in the way of a delete."""
    ids = [g.id for g in live.of_kind(SecurityGroup) if g.resource.name.startswith(GROUP_PREFIX)]
    for endpoint in live.of_kind(VpcLink):
        if SERVICE in endpoint.resource.service:
            ids += [endpoint.id, *endpoint.resource.interfaces]
    return dict.fromkeys(ids, FIX)
