"""WSGI middleware that makes moto enforce what AWS does. Run as a script, it prints its address.

It always enforces limits, the order of deletes and client tokens. `--faults` adds throttling, 5xx,
lost replies, short pages, and IDs that aren't visible at first. moto's own errors are corrected in
clusters/sandbox/moto_patches.py, which the sandbox shares.

GET  /strict/calls          lists the calls so far
GET  /strict/writes         counts the writes since the last reset or restore
POST /strict/save?NAME      keeps a snapshot of the account in memory
POST /strict/restore?NAME   replaces the account with that snapshot
POST /strict/launches?REGION  makes launches fail as the body's `Fault` says, or succeed for `null`
"""

import argparse
import base64
import gc
import io
import json
import logging
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from ipaddress import IPv4Network, ip_network
from typing import Any
from urllib.parse import parse_qsl, urlencode
from wsgiref.types import StartResponse, WSGIEnvironment
from xml.etree import ElementTree as ET
from xml.sax.saxutils import escape

from botocore.session import get_session
from moto.backends import get_backend
from moto.core import DEFAULT_ACCOUNT_ID, exceptions, parse, request, routing, utils
from moto.core.base_backend import BackendDict
from moto.core.model_instances import reset_model_data
from moto.moto_server import threaded_moto_server as moto
from werkzeug.wsgi import get_input_stream

from clusters.sandbox import moto_launches, moto_patches, snapshot

Reply = tuple[str, list[tuple[str, str]], bytes]
BOTOCORE = get_session()
BAD, INVALID = "InvalidParameterValue", "ValidationError"
COMBINATION = "InvalidParameterCombination"
READS = ("Describe", "Get", "Head", "List", "Search", "Lookup", "Simulate", "Valid", "AssumeRole")
CONSTANT = re.compile(rb"Action=Describe(InstanceType|AvailabilityZone)")
THROTTLES = {"ec2": ("RequestLimitExceeded", 503), "s3": ("SlowDown", 503)}
THROTTLED, FAILED, LOST = 0.08, 0.11, 0.19  # cumulative shares of calls
NEVER_LOST = ("RemoveRoleFrom", "DisassociateVpcCidr", "DetachLoadB")  # moto botches their repeat
PRIVATE = [IPv4Network(cidr) for cidr in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]
NEW_IDS = {  # operation: the new ID's prefix, and the error until it has propagated
    "CreateVpc": ("vpc-", "InvalidVpcID.NotFound"),
    "CreateSubnet": ("subnet-", "InvalidSubnetID.NotFound"),
    "CreateDhcpOptions": ("dopt-", "InvalidDhcpOptionID.NotFound"),
    "CreateInternetGateway": ("igw-", "InvalidInternetGatewayID.NotFound"),
    "CreateRouteTable": ("rtb-", "InvalidRouteTableID.NotFound"),
    "AllocateAddress": ("eipalloc-", "InvalidAllocationID.NotFound"),
    "CreateNatGateway": ("nat-", "InvalidNatGatewayID.NotFound"),
    "CreateSecurityGroup": ("sg-", "InvalidGroup.NotFound"),
    "CreateLaunchTemplate": ("lt-", "InvalidLaunchTemplateId.NotFound"),
    "CreateVolume": ("vol-", "InvalidVolume.NotFound"),
    "CreateNetworkInterface": ("eni-", "InvalidNetworkInterfaceID.NotFound"),
}
BLOCKED = "Delete(Vpc|Subnet|SecurityGroup|TargetGroup)|Detach(InternetGateway)|ReleaseAddress"
IN_USE = {"ReleaseAddress": "InvalidIPAddress.InUse", "DeleteTargetGroup": "ResourceInUse"}
INTERFACE_FILTERS = {"group-id", "mac-address", "private-ip-address", "subnet-id", "vpc-id"}
TEXT, NEVER = r"[a-zA-Z0-9 ._\-:/()#,@\[\]+=&;{}!$*]{0,255}", "(?!)"
FORMATS = [  # "service:Operation Parameter", what its value must match, and the error
    (r"ec2:CreateSecurityGroup GroupName", f"(?!sg-){TEXT}", BAD),
    (r"ec2:\w+SecurityGroup\w* .*Description", TEXT, BAD),
    (r"ec2:(Create|Allocate|Import|Auth)\w+ .*Tag\.\d+\.Key", r"(?!aws:).{1,128}", BAD),
    (r"ec2:\w+ .*Tag\.\d+\.Value", r".{0,256}", BAD),
    (r"ec2:\w+ Filter\.\d+\.Value\.201", NEVER, "FilterLimitExceeded"),
    (r"ec2:Describe(RouteTables|InstanceTypes|ManagedPrefixLists) MaxResults", r"\d\d?|100", BAD),
    (r"ec2:DescribeLaunchTemplate\w+ MaxResults", r"1?\d\d?|200", BAD),
    (r"ec2:DescribeEgressOnly\w+ MaxResults", r"1?\d\d?|2[0-4]\d|25[0-5]", BAD),
    (r"ec2:Describe\w+ MaxResults", r"\d{1,3}|1000", BAD),
    (r"ec2:AssociateVpcCidrBlock CidrBlock", r".*/(1[6-9]|2[0-8])", "InvalidVpc.Range"),
    (r"ec2:CreateSubnet CidrBlock", r".*/(1[6-9]|2[0-8])", "InvalidSubnet.Range"),
    (r"ec2:\w+ ClientToken", r"[ -~]{1,64}", BAD),
    (r"ec2:\w+ Launch\w+Name", r"[\w()./-]{3,128}", "InvalidLaunchTemplateName.MalformedException"),
    (r"autoscaling:Create\w+ AutoScalingGroupName", r"[!-9;-~]{1,255}", INVALID),
    (r"elb\w*:CreateLoadBalancer \w*Name", r"(?!-|internal-)[a-zA-Z0-9-]{1,32}(?<!-)", INVALID),
    (r"elb\w*:DescribeTags \w+\.member\.21", NEVER, INVALID),
    (r"(elb\w*|iam):\w+ Tags\.member\.\d+\.\w+", r"(?!aws:)[\w .:/=+@-]{0,256}", INVALID),
    (r"iam:\w+ RoleName", r"[a-zA-Z0-9_+=,.@-]{1,64}", INVALID),
    (r"iam:\w+ (InstanceProfile|Policy)Name", r"[a-zA-Z0-9_+=,.@-]{1,128}", INVALID),
]


@dataclass
class Call:
    service: str
    operation: str
    mutating: bool
    start: float  # seconds since the epoch
    end: float = 0.0
    outcome: str = "ok"  # or "lost", or the error code


@dataclass
class ApiRequest:
    region: str
    service: str
    operation: str
    body: bytes = b""
    form: dict[str, str] = field(default_factory=dict)  # the query protocol's flat parameters
    params: dict[str, Any] = field(default_factory=dict)  # the same, as boto3 was given them

    def backend(self, service: Any) -> Any:
        return get_backend(service)[DEFAULT_ACCOUNT_ID]["aws" if service == "iam" else self.region]


class AwsError(Exception):
    """Its arguments are the code, the message and the HTTP status."""


def refuse(wrong: object, code: str, message: str, status: int = 400) -> None:
    if wrong:
        raise AwsError(code, message, status)


def error_reply(service: str, environ: WSGIEnvironment, code: str, text: str, status: int) -> Reply:
    body = f"<Error><Code>{code}</Code><Message>{escape(text)}</Message></Error>"
    if "HTTP_X_AMZ_TARGET" in environ:
        body = json.dumps({"__type": code, "message": text})
    elif service == "ec2":
        body = f"<Response><Errors>{body}</Errors><RequestID>strict</RequestID></Response>"
    elif service != "s3":
        body = f"<ErrorResponse>{body}<RequestId>strict</RequestId></ErrorResponse>"
    return f"{status} Error", [], body.encode()


def parse_xml(reply: Reply) -> ET.Element:
    return ET.fromstring(re.sub(rb' xmlns="[^"]*"', b"", reply[2]))


def read_request(environ: WSGIEnvironment, region: str, service: str) -> ApiRequest:
    target = environ.get("HTTP_X_AMZ_TARGET", environ["REQUEST_METHOD"].title())
    req = ApiRequest(region, service, target.rpartition(".")[2])
    if service in ("s3", "route53"):
        with suppress(routing.NotFound):
            head = request.Request({**environ, "wsgi.input": io.BytesIO()})
            req.operation = routing.get_service_router(service).match(head)[0].name
    elif environ.get("CONTENT_TYPE", "").startswith("application/x-www-form"):
        req.body = environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"]))
        req.form = dict(parse_qsl(req.body.decode(), keep_blank_values=True))
        req.operation = req.form.get("Action", "")
        if service == "elasticloadbalancing":
            req.service = "elb" if req.form["Version"] == "2012-06-01" else "elbv2"
    return req


def check_form(req: ApiRequest) -> None:
    """Apply the limits that need no state, make CIDRs canonical, and fill in `params`."""
    for key, value in req.form.items():
        for where, pattern, code in FORMATS:
            if re.fullmatch(where, f"{req.service}:{req.operation} {key}"):
                refuse(not re.fullmatch(pattern, value), code, f"Invalid {key}: '{value}'")
        with suppress(ValueError):  # moto refuses malformed CIDRs and base64 itself
            if re.search(r"Cidr(Block|Ip|Ipv6)$", key) and re.search(r"/\d+$", value):
                req.form[key] = str(ip_network(value, strict=False))
            long = key.endswith("UserData") and len(base64.b64decode(value)) > 16384
            refuse(long, "InvalidUserData.Malformed", "User data is limited to 16384 bytes.")
    model = utils.get_service_model(req.service).operation_model(req.operation)
    parser: Any = parse.EC2QueryParser if req.service == "ec2" else parse.QueryParser
    req.params, req.body = parser(model).parse({"values": req.form}), urlencode(req.form).encode()


def in_use(req: ApiRequest) -> set[str]:
    """The IDs that can't be deleted, detached or released now."""
    ec2 = req.backend("ec2")
    used = {address.allocation_id for address in ec2.addresses if address.association_id}
    public = {nic.subnet.vpc_id for nic in ec2.enis.values() if nic.public_ip}
    for nic in ec2.enis.values():
        used |= {nic.subnet.id, *(group.id for group in nic.group_set)}
    for service in ("elb", "elbv2"):
        for lb in req.backend(service).load_balancers.values():
            used |= {getattr(subnet, "id", subnet) for subnet in lb.subnets} | {*lb.security_groups}
            public |= set() if lb.scheme == "internal" else {lb.vpc_id}
            for listener in lb.listeners.values() if service == "elbv2" else ():
                used |= {action.data.get("TargetGroupArn") for action in listener.default_actions}
    for group in (group for groups in ec2.groups.values() for group in groups.values()):
        rules = group.ingress_rules + group.egress_rules
        used |= {rule.source_group.get("GroupId") for rule in rules} - {group.id}
        used |= {group.id if group.name == "default" else group.vpc_id}
    used |= {gateway.vpc_id for gateway in ec2.egress_only_internet_gateways.values()}
    return used | set(gateways(ec2)) | {igw for vpc, igw in gateways(ec2).items() if vpc in public}


def unaffected(read: tuple[str, str, bytes], written_service: str) -> bool:
    """IAM stands alone, while EC2, Auto Scaling and load balancers change each other."""
    _, service, body = read
    return (service == "iam") != (written_service == "iam") or bool(CONSTANT.match(body))


def gateways(ec2: Any) -> dict[str, str]:
    return {igw.vpc.id: igw.id for igw in ec2.internet_gateways.values() if igw.vpc}


def check_state(req: ApiRequest, ec2: Any, p: dict[str, Any]) -> None:
    for nat in p.get("NatGatewayIds", [p["NatGatewayId"]] if "NatGatewayId" in p else []):
        refuse(nat not in ec2.nat_gateways, "InvalidNatGatewayID.NotFound", f"No {nat}")
    match req.operation:
        case "ModifyVpcAttribute" | "ModifySubnetAttribute":
            refuse(len(p) > 2, COMBINATION, "Only one attribute can be modified at a time")
        case "AssociateVpcCidrBlock" if "CidrBlock" in p:
            first, new = ip_network(ec2.get_vpc(p["VpcId"]).cidr_block), ip_network(p["CidrBlock"])
            foreign = any(new.overlaps(block) and not first.overlaps(block) for block in PRIVATE)
            refuse(foreign, "InvalidVpc.Range", f"The CIDR '{new}' is restricted")
            for block in ec2.get_vpc(p["VpcId"]).cidr_block_association_set:
                live = block["cidr_block_state"]["state"] == "associated"
                refuse(live and new.overlaps(ip_network(block["cidr_block"])), "CidrConflict", "")
        case "DescribeNetworkInterfaces" if "NetworkInterfaceIds" not in p:
            narrowed = INTERFACE_FILTERS & {one["Name"] for one in p.get("Filters", [])}
            refuse(not narrowed, "OperationNotPermitted", "Too many interfaces. Use a filter.")
        case "AttachInternetGateway" if attached := gateways(ec2).get(p["VpcId"]):
            refuse(attached != p["InternetGatewayId"], BAD, "The VPC already has a gateway")
        case "CreateRoute" | "ReplaceRoute" if p.get("GatewayId", "").startswith("igw-"):
            attached = gateways(ec2).get(ec2.get_route_table(p["RouteTableId"]).vpc_id)
            refuse(attached != p["GatewayId"], BAD, "The gateway belongs to a different network")
        case "AssociateRouteTable" if "SubnetId" in p:
            tables = ec2.describe_route_tables(filters={"association.subnet-id": [p["SubnetId"]]})
            other = any(table.id != p["RouteTableId"] for table in tables)
            refuse(other, "Resource.AlreadyAssociated", "The subnet has another route table")
        case "AuthorizeSecurityGroupIngress":
            rules = getattr(ec2.get_security_group_from_id(p.get("GroupId")), "ingress_rules", [])
            named = [name for key, name in req.form.items() if key.endswith("PrefixListId")]
            refuse(set(named) - set(ec2.managed_prefix_lists), "InvalidPrefixListID.NotFound", "")
            named += [rule.prefix_list_id for rule in rules if not rule.cidr_ipv6]
            lists = map(ec2.managed_prefix_lists.get, named)
            weight = sum(int(getattr(found, "max_entries", 1) or 1) for found in lists)
            weight += sum(key.endswith((".CidrIp", ".GroupId")) for key in req.form)
            refuse(weight > 60, "RulesPerSecurityGroupLimitExceeded", f"{weight} rules, over 60")
        case "DeleteTags" if req.service == "ec2" and not p.get("Tags"):  # no tags means all tags
            for resource in p["Resources"]:
                ec2.tags[resource].clear()
        case "CreateLoadBalancer":
            ids = p.get("Subnets", []) + [m["SubnetId"] for m in p.get("SubnetMappings", [])]
            subnets = [ec2.get_subnet(subnet) for subnet in ids]
            shared = len({subnet.availability_zone for subnet in subnets}) < len(subnets)
            refuse(shared, "InvalidConfigurationRequest", "Two subnets are in the same zone")
            closed = subnets and subnets[0].vpc_id not in gateways(ec2)
            refuse(closed and p.get("Scheme") != "internal", "InvalidSubnet", "No internet gateway")
        case "PutRolePolicy":
            others = req.backend("iam").get_role(p["RoleName"]).policies
            text = "".join({**others, p["PolicyName"]: p["PolicyDocument"]}.values())
            refuse(len("".join(text.split())) > 10240, "LimitExceeded", "Over 10240 bytes", 409)


def check_group(req: ApiRequest, ec2: Any, p: dict[str, Any], unseen: set[str]) -> None:
    group = req.backend("autoscaling").autoscaling_groups.get(p["AutoScalingGroupName"])
    refuse(group and "Create" in req.operation, "AlreadyExists", "The group already exists")
    busy = group and group.instance_states and not p.get("ForceDelete")
    refuse(busy and "Delete" in req.operation, "ResourceInUse", "The group still has instances")
    low, high = p.get("MinSize", 0), p.get("MaxSize", getattr(group, "max_size", 1e9))
    refuse(not low <= p.get("DesiredCapacity", low) <= high, INVALID, "Need min <= desired <= max")
    mixed = p.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
    if spec := p.get("LaunchTemplate") or mixed.get("LaunchTemplateSpecification"):
        named = ec2.launch_template_name_to_ids.get(spec.get("LaunchTemplateName"))
        template = ec2.get_launch_template(spec.get("LaunchTemplateId", named))
        data = template.get_version(spec.get("Version", "$Default")).data
        key, image = data.get("KeyName"), data.get("ImageId", "")
        profile = "".join(data.get("IamInstanceProfile", {}).values()).rpartition("/")[2]
        known = {found.name for found in req.backend("iam").instance_profiles.values()} - unseen
        for wrong, why in (
            (
                data.get("SecurityGroupIds") and data.get("NetworkInterfaces"),
                "Groups go on the ENI",
            ),
            (key and key not in ec2.key_pairs, f"The key pair '{key}' does not exist"),
            (image[:8] != "resolve:" and image not in ec2.amis, f"No image '{image}'"),
            (profile and profile not in known, f"Invalid IAM Instance Profile name: {profile}"),
        ):
            refuse(wrong, INVALID, f"You must use a valid fully-formed launch template. {why}")


@dataclass
class StrictAws:
    app: Any
    latency_ms: float = 0
    faults: bool = False
    seed: int = 0
    lag: float = 1.0
    cache_reads: bool = False  # repeat a read's reply until the next write, which saves much time
    lock: Any = field(default_factory=threading.RLock)  # one call at a time reads moto's state

    def __post_init__(self) -> None:
        self._snapshots: dict[str, tuple[bytes, dict[Any, Any], dict[Any, Any]]] = {}
        self.reset()

    def reset(self) -> None:
        self.calls: list[Call] = []
        self.lose: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._timers: dict[tuple[str, str], float] = {}
        self._replies: dict[tuple[str, ...], tuple[dict[str, str], Reply]] = {}
        self._pages: dict[str | None, tuple[Reply, int]] = {}
        self._reads: dict[tuple[str, str, bytes], Reply] = {}

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        scope = re.search(r"/([\w-]+)/([\w-]+)/aws4_request", environ.get("HTTP_AUTHORIZATION", ""))
        if scope:
            status, headers, body = self._serve(environ, read_request(environ, *scope.groups()))
        elif environ["PATH_INFO"].startswith("/strict/"):
            with self.lock:
                status, headers, body = "200 OK", [], json.dumps(self._control(environ)).encode()
        else:
            with self.lock:
                status, headers, body = self._forward(environ, b"")
                if environ["PATH_INFO"] == "/moto-api/reset":
                    self.reset()
        if environ["REQUEST_METHOD"] != "HEAD":
            headers = [header for header in headers if header[0].lower() != "content-length"]
            headers.append(("Content-Length", str(len(body))))
        start_response(status, headers)
        return [body]

    def _control(self, environ: WSGIEnvironment) -> Any:
        name = environ["QUERY_STRING"]
        match environ["PATH_INFO"].removeprefix("/strict/"):
            case "calls":
                return [*map(asdict, self.calls)]
            case "writes":
                return sum(call.mutating for call in self.calls)
            case "launches":
                fault = json.load(get_input_stream(environ))
                scaling = get_backend("autoscaling")[DEFAULT_ACCOUNT_ID][name]
                moto_launches.set_fault(scaling, fault and moto_launches.Fault(**fault))
                self.calls.append(Call("strict", "SetLaunchFault", True, time.time()))
                self._reads = {}
            case "save":
                self._snapshots[name] = snapshot.dump(), dict(self._replies), self._reads
            case "restore":
                BackendDict.reset()
                reset_model_data()
                self.reset()
                content, replies, self._reads = self._snapshots[name]
                snapshot.load(content)
                self._replies = dict(replies)
                for service in snapshot.SERVICES:  # moto resets only what was looked up
                    get_backend(service)[DEFAULT_ACCOUNT_ID]
        return None

    def _serve(self, environ: WSGIEnvironment, req: ApiRequest) -> Reply:
        reads = req.operation.startswith(READS) or req.form.get("DryRun") == "true"
        self.calls.append(call := Call(req.service, req.operation, not reads, time.time()))
        if self.latency_ms:
            time.sleep(self.latency_ms / 1000)
        code, status = THROTTLES.get(req.service, ("Throttling", 400))
        failure = "InternalError" if req.service in THROTTLES else "InternalFailure"
        with self.lock:
            self._counts[req.operation] += 1  # so that threads disturb a seed's faults little
            dice = random.Random(f"{self.seed} {req.operation} {self._counts[req.operation]}")
            roll = dice.random() if self.faults else 1
            unlucky = roll < LOST and not req.operation.startswith(NEVER_LOST)
            try:
                refuse(roll < THROTTLED, code, "Rate exceeded", status)
                refuse(roll < FAILED, failure, "An internal error has occurred", 500)
                reply = self._route(environ, req, reads)
            except AwsError as error:
                reply = error_reply(req.service, environ, *error.args)
            except Exception as error:
                reply = error_reply(req.service, environ, "EmulatorFailure", repr(error), 400)
            if "NatGateway" in req.operation:  # routes and gateways name this error differently
                reply = *reply[:2], reply[2].replace(b"InvalidNatGatewayID.", b"NatGateway")
            if reply[0] >= "400":
                found = re.search(rb'(?:<Code>|"__type": ?")([\w.]+)', reply[2])
                call.outcome = found[1].decode() if found else reply[0]
            elif call.mutating and (unlucky or req.operation in self.lose):
                self.lose.discard(req.operation)
                call.outcome = "lost"
                reply = error_reply(req.service, environ, failure, "An internal error", 500)
        call.end = time.time()
        return reply

    def _route(self, environ: WSGIEnvironment, req: ApiRequest, reads: bool) -> Reply:
        if req.service not in ("ec2", "autoscaling", "elb", "elbv2", "iam"):
            return self._forward(environ, req.body)
        if not reads:  # a new dict, since a snapshot may share the old one
            self._reads = {
                key: reply for key, reply in self._reads.items() if unaffected(key, req.service)
            }
        if not (reads and self.cache_reads):
            return self._answer(environ, req)
        key = environ["HTTP_AUTHORIZATION"].partition(",")[0], req.service, req.body
        reply = self._reads.get(key) or self._answer(environ, req)
        if b"strict-page-" not in key[2] + reply[2]:  # a page's token doesn't outlast a restore
            self._reads[key] = reply
        return reply

    def _forward(self, environ: WSGIEnvironment, body: bytes) -> Reply:
        if body:
            environ = {**environ, "wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        started: list[Any] = []
        content = b"".join(self.app(environ, lambda *head: started.extend(head)))
        return started[0], started[1], content

    def _begin(self, state: str, names: Iterable[str], lags: int) -> None:
        if self.faults:
            end = time.monotonic() + lags * self.lag
            self._timers.update({(state, name): end for name in names})

    def _during(self, state: str) -> set[str]:
        running = (key for key, end in self._timers.items() if end > time.monotonic())
        return {name for kind, name in running if kind == state}

    def _answer(self, environ: WSGIEnvironment, req: ApiRequest) -> Reply:
        check_form(req)
        ec2, p, operation = req.backend("ec2"), req.params, req.operation
        token, mismatch = p.get("ClientToken"), "IdempotentParameterMismatch"
        if req.service == "elbv2" and re.fullmatch("Create(LoadB.*|Target.*|Listener)", operation):
            token = p.get("Name") or f"{p['LoadBalancerArn']}:{p.get('Port')}"
            mismatch = f"Duplicate{operation[6:]}{'Name' if 'Name' in p else ''}"
        if earlier := self._replies.get((req.region, operation, str(token))):
            refuse(earlier[0] != req.form, mismatch, f"{token} exists with other settings")
            return earlier[1]
        named = {v for k, v in req.form.items() if not re.match("Filter|Tag|Launch.*Data", k)}
        for name in named & self._during("new") if req.service == "ec2" else ():
            for prefix, code in NEW_IDS.values():
                refuse(name.startswith(prefix), code, f"The ID '{name}' does not exist")
        if re.fullmatch(BLOCKED, operation):
            held = {p.get("InternetGatewayId")} if "Detach" in operation else named
            held &= in_use(req) | self._during("held")
            refuse(held, IN_USE.get(operation, "DependencyViolation"), f"{held} is in use")
        with suppress(exceptions.ServiceException):  # moto will report the unknown ID itself
            check_state(req, ec2, p)
            if re.fullmatch("(Create|Update|Delete)AutoScalingGroup", operation):
                check_group(req, ec2, p, self._during("profile"))
        if operation.startswith(READS):
            return self._read(environ, req)
        frees = re.fullmatch("Delete(NatG.*|LoadBalancer|AutoSc.*)|TerminateInstances", operation)
        before = in_use(req) if frees else set()
        reply = self._forward(environ, req.body)
        if reply[0] < "400":
            self._follow_up(operation, ec2, p, reply[2].decode())
            self._begin("held", before - in_use(req) if frees else (), 2)
            reply = self._edit(req, reply)
            if token:
                self._replies[req.region, operation, token] = req.form, reply
        return reply

    def _follow_up(self, operation: str, ec2: Any, p: dict[str, Any], reply: str) -> None:
        """Start the delays that a write sets off, and fail what AWS fails only afterwards."""
        made = re.findall(f">({NEW_IDS.get(operation, [NEVER])[0]}[0-9a-f]+)<", reply)[:1]
        self._begin("new", made, 1)
        match operation:
            case "CreateNatGateway" if nat := ec2.nat_gateways[made[0]]:
                self._begin("pending", made, 3)
                if p.get("ConnectivityType") != "private" and nat.vpc_id not in gateways(ec2):
                    nat.state, nat.failure_code = "failed", "Gateway.NotAttached"
                    moto_patches.remove_interface(ec2, nat._eni)
            case "DeleteNatGateway":
                self._begin("deleting", [p["NatGatewayId"]], 2)
            case "CreateInstanceProfile" | "AddRoleToInstanceProfile":
                self._begin("profile", [p["InstanceProfileName"]], 3)
            case "CreateLoadBalancer":
                self._begin("provisioning", re.findall("<LoadBalancerArn>(.*?)<", reply), 3)
            case "DeleteLoadBalancer" | "DeleteTargetGroup" | "DeleteListener":
                gone = f">{next(iter(p.values()))}<".encode()
                self._replies = {k: v for k, v in self._replies.items() if gone not in v[1][2]}

    def _edit(self, req: ApiRequest, reply: Reply) -> Reply:
        """Show what hasn't propagated or settled yet, and hide what AWS wouldn't return."""
        if not self._timers and req.operation != "ListInstanceProfiles":
            return reply
        root = parse_xml(reply)
        unseen = self._during("new") if req.operation.startswith("Describe") else set()
        for items in root if unseen and req.service == "ec2" else ():
            items[:] = [item for item in items if unseen.isdisjoint(item.itertext())]
        for state in ("pending", "deleting", "provisioning"):
            for name in self._during(state):
                nats = root.findall(f".//*[natGatewayId='{name}'][subnetId]/state")
                for node in nats + root.findall(f".//*[LoadBalancerArn='{name}']/State/Code"):
                    node.text = state
        for profile in root.findall("ListInstanceProfilesResult/*/member"):
            profile[:] = [node for node in profile if node.tag != "Tags"]
        return *reply[:2], ET.tostring(root)

    def _read(self, environ: WSGIEnvironment, req: ApiRequest) -> Reply:
        """Page a reply, as moto's EC2 doesn't. Under faults a listing takes up to 3 pages."""
        paging = BOTOCORE.get_component("data_loader").load_service_model
        config = paging(req.service, "paginators-1")["pagination"].get(req.operation, {})
        token, limit = (req.form.get(str(config.get(key))) for key in ("input_token", "limit_key"))
        by_name = any(isinstance(v, list) and "Filter" not in k for k, v in req.params.items())
        by_id = req.service == "ec2" and any(key.endswith("Ids") for key in req.params)
        refuse(by_id and limit, COMBINATION, "IDs cannot be used with the parameter MaxResults")
        reply, size = self._pages.get(token) or (self._forward(environ, req.body), 0)
        reply = self._edit(req, reply) if reply[0] < "400" else reply
        if reply[0] >= "400" or not isinstance(config.get("result_key"), str):
            return reply
        if not (self.faults or limit or size):
            return reply
        shape = utils.get_service_model(req.service).operation_model(req.operation).output_shape
        tags = {name: m.serialization.get("name", name) for name, m in shape.members.items()}
        root = parse_xml(reply)
        result = root if req.service == "ec2" else root.findall(f"{req.operation}Result")[0]
        for items in result.findall(tags[config["result_key"]]):
            every = list(items)
            pages = 3 if self.faults and not by_name else 1
            size = size or min(int(limit or len(every)), -(-len(every) // pages))
            if size < len(every):
                token, items[:] = f"strict-page-{len(self._pages)}", every[size:]
                self._pages[token], items[:] = ((*reply[:2], ET.tostring(root)), size), every[:size]
                for key, text in (("output_token", token), ("more_results", "true")):
                    if tag := tags.get(config.get(key)):
                        result[:] = [node for node in result if node.tag != tag]
                        ET.SubElement(result, tag).text = text
                return *reply[:2], ET.tostring(root)
        return reply


class KeepAlive(moto.MotoRequestHandler):
    """werkzeug's own handler takes a new connection and a new thread for every call."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def run_wsgi(self) -> None:
        environ = self.make_environ()
        environ["wsgi.input"] = io.BytesIO(get_input_stream(environ).read())
        started: list[Any] = []
        body = b"".join(self.server.app(environ, lambda *head: started.extend(head)))
        self.send_response(int(started[0][:3]))
        for header in started[1]:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body if self.command != "HEAD" else b"")

    def log_request(self, *_: Any) -> None:
        pass


def serve(kind: type[StrictAws], port: int = 0, **options: Any) -> None:
    """Prints the address, and then answers on it."""
    moto_patches.NAT_PENDING = timedelta(0)  # `--faults` has its own delays
    gc.set_threshold(200_000)  # collecting over moto's large heap takes half the time otherwise
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    app = kind(moto.DomainDispatcherApplication(moto.create_backend_app), **options)
    server = moto.make_server("127.0.0.1", port, app, True, 1, KeepAlive)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    flags = argparse.ArgumentParser(description="Serve a stricter moto on loopback.")
    for flag in ("--port", "--latency-ms", "--seed"):
        flags.add_argument(flag, type=int, default=0)
    flags.add_argument("--faults", action="store_true")
    given = flags.parse_args()
    serve(StrictAws, **vars(given), cache_reads=not given.faults)
