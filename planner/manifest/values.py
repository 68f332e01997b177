"""Normalises the text of an applied field, or reports why it is invalid."""

import re
from collections.abc import Sequence
from ipaddress import IPv4Network, ip_interface

from planner.findings import Finding, Place
from planner.manifest.limits import MAX_TEXT
from planner.manifest.report import Report, listed, shown, without_indices
from planner.manifest.suggestions import nearest
from planner.manifest.syntax import too_large
from planner.names import as_choice

_TEMPLATE = re.compile(r"\{\{|\$\{|^\$[A-Za-z(]")
_BLANKED = re.compile(r"<[^<>]{1,100}>|\*{3}|…|\.{3}")
_REDACTED = re.compile(r"(?i)redacted|(?<![a-z0-9+])x{3,}(?![a-z0-9+])|\bx+\.x+\b")

_FREE_TEXT = re.compile(
    r"metadata\.|spec\.(cloudLabels|nodeLabels|additionalPolicies)\.|.*\.(content|inlinePolicy)$"
    r"|.*\.(manifest|command\[\]|env\[\]\.value|additionalConfig|externalCoreFile)$"
    r"|.*\.(environment|podAnnotations|nodeLabels)\."
)
_NAMES = re.compile(
    r".*\.(name|namespace|instanceGroup|\w+Name|dnsZone|configBase|bucket\w*|discoveryStore"
    r"|publicKey|subnets\[\]|taints\[\]|additionalAudiences\[\]|oidc\w+(\[\])?|additionalSans\[\]"
    r"|path|execContainer\.image)$"
)
_ACCESS_LISTS = ("spec.sshAccess[]", "spec.kubernetesApiAccess[]", "spec.nodePortAccess[]")
_DESTINATION = "spec.subnets[].additionalRoutes[].cidr"
_VPC_CIDRS = ("spec.networkCIDR", "spec.additionalNetworkCIDRs[]", "spec.subnets[].cidr")
_CLUSTER_CIDRS = ("spec.nonMasqueradeCIDR", "spec.podCIDR", "spec.serviceClusterIPRange")
_LOWER_CASE = re.compile(
    r".*\.(zone|machineType|instances\[\]|cloudProvider|networkID|id|egress|target|ipv6CIDR"
    r"|allocationId|additionalSecurityGroups\[\]|securityGroupOverride|\w+AllocationStrategy)$"
)
_HOST_NAMES = ("spec.masterPublicName", "spec.topology.bastion.bastionPublicName")
# boto3 also takes an ARN as a bucket, and would then call the host that it names.
_BUCKET = re.compile(r"[a-z0-9][-a-z0-9.]{1,61}[a-z0-9]")


def is_placeholder(text: str) -> bool:
    return any(pattern.search(text) for pattern in (_TEMPLATE, _BLANKED, _REDACTED))


def placeholder(text: str, place: Place) -> Finding:
    if _TEMPLATE.search(text):
        message = f"{shown(text)} is a template variable, not a value."
        return place.error("placeholder", message, "Render the template, or write the value.")
    message = f"{shown(text)} looks redacted, or is a placeholder."
    return place.error("placeholder", message, "Replace it with the real value.")


def normalise(text: str, place: Place, report: Report) -> str | None:
    """None if the value is dropped or, as an empty text is for kops, absent."""
    path = without_indices(place.path)
    if len(text) > MAX_TEXT and not _may_be_long(path):
        raise too_large(place.file, place.line, f"{MAX_TEXT:,} characters in {place.path}")
    if _FREE_TEXT.match(path):
        return text
    text = text.strip()
    if not text:
        if path.endswith("[]"):
            report.drop(place, place.error("empty-entry", "This entry is empty.", "Remove it."))
        return "" if path == "spec.sshKeyName" else None
    # A name may really hold "xxx", and a key's comment anything.
    checked = " ".join(text.split()[:2]) if path == "spec.publicKey" else text
    blanked, redacted = _BLANKED.search(checked), _REDACTED.search(checked)
    if _TEMPLATE.search(checked) or blanked or (redacted and not _NAMES.match(path)):
        report.drop(place, placeholder(text, place))
        return None
    if redacted and not path.endswith("publicKey"):
        message = f"{shown(text)} looks redacted."
        report.add(place.warning("placeholder", message, "Check that it is the real value."))
    if path in (*_ACCESS_LISTS, _DESTINATION) and re.fullmatch(r"(?i)pl-[0-9a-z]+", text):
        return text.lower()
    if path in (*_ACCESS_LISTS, _DESTINATION, *_VPC_CIDRS, *_CLUSTER_CIDRS):
        return _cidr(text, path, place, report)
    if error := _bucket_error(text, path, place):
        report.drop(place, error)
        return None
    if path in _HOST_NAMES:
        return text.lower().removesuffix(".")
    if path == "spec.subnets[].egress" and text.lower() == "external":
        return "External"
    return text.lower() if _LOWER_CASE.match(path) else text


def _may_be_long(path: str) -> bool:
    """Other values are copied into names and tags, once for each resource."""
    tag = path.startswith(("spec.cloudLabels.", "spec.nodeLabels."))
    return path == "spec.publicKey" or (bool(_FREE_TEXT.match(path)) and not tag)


def normalise_key(key: str, place: Place) -> str:
    """Policies are keyed by a role, which has several spellings."""
    if place.path not in ("spec.additionalPolicies", "spec.externalPolicies"):
        return key
    return "master" if as_choice(key) == "master" else key.lower()


def choose(text: str, choices: Sequence[str], place: Place, report: Report) -> str | None:
    word = as_choice(text)
    if choice := {choice.lower(): choice for choice in choices}.get(word):
        return choice
    if place.path == "spec.role" and word == "apiserver":
        message = "Sheerplan doesn't support instance groups with the role APIServer."
        fix = "Remove this instance group. If needed, give the control plane a larger machineType."
        report.drop(place, place.error("role-not-supported", message, fix).about("support"))
        return None
    message = f"{shown(text)} isn't a valid value for {place.path.rpartition('.')[2]}."
    finding = place.error("invalid-choice", message, f"Use {listed(choices, 'or')}.")
    if close := nearest(text, choices, 0.8):
        finding = finding.fixed_by(place.set_to(close))
    report.drop(place, finding)
    return None


def _cidr(text: str, path: str, place: Place, report: Report) -> str | None:
    try:
        interface = ip_interface(text)
    except ValueError:
        report.drop(place, _invalid_cidr(text, path, place))
        return None
    block = str(interface.network)
    if path in _VPC_CIDRS and not isinstance(interface.network, IPv4Network):
        fix = "Use an IPv4 CIDR here. A subnet's IPv6 CIDR goes in its ipv6CIDR."
        report.drop(place, place.error("invalid-cidr", f"{text} isn't an IPv4 CIDR.", fix))
        return None
    if "/" not in text:
        message = f"{text} is an IP address, not a CIDR block."
        if path not in (*_ACCESS_LISTS, _DESTINATION):
            fix = f"Add a prefix length, as in {text}/{24 if interface.version == 4 else 108}."
            report.drop(place, place.error("cidr-without-mask", message, fix))
            return None
        finding = place.error("cidr-without-mask", message, f"Write {block} for this address.")
        report.add(finding.fixed_by(place.set_to(block)))
    elif int(interface.ip) != int(interface.network.network_address):
        message = f"{text} has host bits set. The CIDR block that contains it is {block}."
        if path in _ACCESS_LISTS:  # two fixes are plausible, and one admits far more
            single = f"{interface.ip}/{interface.max_prefixlen}"
            fix = f"Write {block} for the whole CIDR block, or {single} for one address."
            report.add(place.error("cidr-host-bits", message, fix))
        else:
            finding = place.error("cidr-host-bits", message, f"Write {block}.")
            report.add(finding.fixed_by(place.set_to(block)))
    return block


def _invalid_cidr(text: str, path: str, place: Place) -> Finding:
    if path in _ACCESS_LISTS:
        message = f"{shown(text)} is neither a CIDR block nor a prefix list ID."
        fix = "Write one per entry, such as 203.0.113.0/24, 2001:db8::/32 or pl-0123abcd."
        return place.error("invalid-cidr", message, fix)
    message = f"{shown(text)} isn't a CIDR block."
    return place.error("invalid-cidr", message, "Write it like 172.20.0.0/16.")


def s3_url_error(url: str, place: Place) -> Finding | None:
    """What is wrong with a URL that should be s3://BUCKET or s3://BUCKET/FOLDER."""
    scheme, _, rest = url.partition("://")
    bucket = rest.partition("/")[0]
    if scheme != "s3":
        message = f"{shown(url)} isn't an S3 URL."
        finding = place.error("not-an-s3-address", message, "Write s3://BUCKET/FOLDER.")
        return finding.fixed_by(place.set_to(f"s3://{rest}")) if scheme == "S3" else finding
    if not _BUCKET.fullmatch(bucket) or ".." in bucket:
        fix = "Use 3 to 63 lower-case letters, digits, dots and hyphens."
        return place.error("invalid-bucket", f"{shown(bucket)} isn't a valid bucket name.", fix)
    return None


def _bucket_error(text: str, path: str, place: Place) -> Finding | None:
    """A plan reads these two buckets even if it has errors, so an invalid one must be dropped."""
    if path == "spec.serviceAccountIssuerDiscovery.discoveryStore":
        return s3_url_error(text, place)
    if path == "spec.api.loadBalancer.accessLog.bucket" and not _BUCKET.fullmatch(text):
        fix = "Write only the name, without s3://. A folder goes in bucketPrefix."
        return place.error("invalid-bucket", f"{shown(text)} isn't a valid bucket name.", fix)
    return None
