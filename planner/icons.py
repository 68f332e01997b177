"""Each kind's icon on the map, by its name in Lucide. A kind that isn't listed gets its area's."""

from planner.plans import Item

ICONS = {
    "AutoscalingGroup": "server",
    "Bucket": "archive",
    "Certificate": "file-badge",
    "ClassicBalancer": "git-fork",
    "DnsRecord": "at-sign",
    "EgressOnlyGateway": "log-out",
    "ElasticIp": "map-pin",
    "EndpointService": "plug",
    "HostedZone": "book-marked",
    "Instance": "cpu",
    "InternetGateway": "door-open",
    "KeyPair": "key-round",
    "LoadBalancer": "network",
    "NatGateway": "arrow-up-from-dot",
    "NetworkAcl": "brick-wall",
    "NetworkInterface": "ethernet-port",
    "OidcProvider": "badge-check",
    "PeeringConnection": "cable",
    "Pki": "file-key",
    "PrefixList": "list",
    "Queue": "inbox",
    "Records": "folder",
    "Role": "id-card",
    "RouteTable": "signpost",
    "SecurityGroup": "shield",
    "Subnet": "square-dashed",
    "TransitGateway": "waypoints",
    "TransitGatewayAttachment": "git-merge",
    "Volume": "hard-drive",
    "Vpc": "cloud",
    "VpcLink": "unplug",
    "VpnGateway": "lock-keyhole",
}
BY_AREA = {"iam": "key-square", "dns": "book", "storage": "database"}


def icon_of(item: Item) -> str:
    return ICONS.get(item.kind) or BY_AREA.get(item.area, "box")
