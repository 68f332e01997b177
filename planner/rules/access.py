"""Access lists, security groups, and the SSH key."""

import base64
import re
from collections.abc import Iterator

from planner.findings import Finding, Place
from planner.layout.vpc_cidrs import is_shared
from planner.manifest.models import Manifest, SshCredential
from planner.manifest.report import entries, listed, shown, was_dropped
from planner.rules.common import check_id, no_effect, repeats

_EVERYONE = ("0.0.0.0/0", "::/0")
_KEY_FIELDS = {"ssh-rsa": 3, "ssh-ed25519": 2}  # the types that EC2 imports


def check(manifest: Manifest) -> Iterator[Finding]:
    yield from _access_lists(manifest)
    yield from _node_ports(manifest)
    yield from _security_groups(manifest)
    yield from _ssh_keys(manifest)


def _access_lists(manifest: Manifest) -> Iterator[Finding]:
    spec = manifest.spec
    lists = (
        ("kubernetesApiAccess", "the Kubernetes API", spec.kubernetes_api_access),
        ("sshAccess", "SSH", spec.ssh_access),
        ("nodePortAccess", "every NodePort Service", spec.node_port_access),
    )
    for name, what, sources in lists:
        located = list(entries(manifest, spec.place / name, sources))
        if world := [(place, source) for place, source in located if source in _EVERYONE]:
            yield world[0][0].finding(
                "warning" if name == "nodePortAccess" else "note",
                "open-to-everyone",
                f"{listed(source for _, source in world)} in {name} opens {what} to every address.",
                "List only your own CIDR blocks or prefix lists.",
            )
        for place, source in repeats(located, lambda entry: entry[1]):
            finding = place.note("duplicate-entry", f"{source} is listed twice.", "Remove one.")
            yield finding.fixed_by(place.set_to(None))
    needed = {"kubernetesApiAccess": True, "sshAccess": bool(manifest.with_role("Bastion"))}
    for name, what, sources in lists:
        if needed.get(name) and not sources and not was_dropped(manifest, spec.place / name):
            message = f"{name} is empty, so nobody outside the cluster can reach {what}."
            fix = "List the CIDR blocks or prefix lists that may connect."
            yield (spec.place / name).warning("nobody-admitted", message, fix)


def _node_ports(manifest: Manifest) -> Iterator[Finding]:
    server = manifest.spec.kube_api_server
    match = re.fullmatch(r"([0-9]{1,5})-([0-9]{1,5})", server.service_node_port_range)
    if not (match and 1 <= int(match[1]) <= int(match[2]) <= 65535):
        yield (server.place / "serviceNodePortRange").error(
            "invalid-port-range",
            f"{shown(server.service_node_port_range)} isn't a port range.",
            "Write the first and the last port: 30000-32767.",
        )


def _security_groups(manifest: Manifest) -> Iterator[Finding]:
    spec = manifest.spec
    groups = (group.spec for group in manifest.groups)
    owners = [(g.place, g.additional_security_groups, g.security_group_override) for g in groups]
    if api := spec.api_balancer:
        owners.append((api.place, api.additional_security_groups, api.security_group_override))
    if bastion := spec.topology.bastion:
        balancer = bastion.load_balancer
        owners.append((balancer.place, balancer.additional_security_groups, None))
    named: list[tuple[Place, str]] = []
    for owner, additional, override in owners:
        place = owner / "additionalSecurityGroups"
        named += entries(manifest, place, additional)
        named += [(owner / "securityGroupOverride", override)] if override else []
    for place, group_id in named:
        yield from check_id(group_id, place, "a security group", "sg")
    if named and not is_shared(manifest):
        yield named[0][0].warning(
            "network-id-missing",
            f"{listed(dict.fromkeys(group_id for _, group_id in named), most=5)} must be in the "
            "cluster's VPC, but Sheerplan creates a new one.",
            "Set spec.networkID to their VPC, or add them once the cluster's VPC exists.",
        )


def _ssh_keys(manifest: Manifest) -> Iterator[Finding]:
    key_name, place = manifest.spec.ssh_key_name, manifest.spec.place / "sshKeyName"
    if key_name and not (key_name.isascii() and key_name.isprintable() and len(key_name) <= 255):
        message = f"{shown(key_name)} isn't a valid key pair name."
        yield place.error("invalid-name", message, "Use up to 255 ASCII characters.")
    if key_name is not None:
        reason = f"sshKeyName is {shown(key_name)}"
        for credential in manifest.credentials:
            yield no_effect(credential.spec.place / "publicKey", reason, "Remove one of the two.")
        return
    for credential in manifest.credentials:
        yield from _public_key(credential)
    if len({tuple(c.spec.public_key.split()[:2]) for c in manifest.credentials}) > 1:
        message = "An instance can have only one key pair, but the manifest has several SSH keys."
        fix = "Keep one SSHCredential. Add other keys through additionalUserData."
        yield manifest.credentials[-1].place.error("several-ssh-keys", message, fix)
    lost = any(name.startswith("SSHCredential/") for name, _ in manifest.dropped)
    if manifest.with_role("Bastion") and not (manifest.credentials or lost):
        message = "The cluster has a bastion, but no SSH key to sign in with."
        yield place.note("no-ssh-key", message, "Add an SSHCredential, or set sshKeyName.")


def _public_key(credential: SshCredential) -> Iterator[Finding]:
    """Messages never quote the text, which may be a private key."""
    key, place = credential.spec.public_key, credential.spec.place / "publicKey"
    kind, body, *_ = [*key.split(), ""]
    fix = "Paste the whole line of an id_ed25519.pub or id_rsa.pub file."
    if re.search(r"PRIVATE KEY|PuTTY-User-Key", key):
        message = "This is a private key. Others can read the manifest, so treat it as compromised."
        yield place.error("private-key", message, f"Generate a new key. {fix}")
    elif re.fullmatch(r"(ecdsa-|sk-|ssh-dss)[-\w@.]{0,40}", kind):
        yield place.error("invalid-ssh-key", f"EC2 supports RSA and ED25519 keys, not {kind}.", fix)
    elif kind not in _KEY_FIELDS or not _is_complete(kind, body):
        message = "This isn't a complete OpenSSH public key. It may be truncated or redacted."
        yield place.error("invalid-ssh-key", message, fix)
    elif len(re.findall(r"(?m)^ *(ssh|ecdsa)-", key)) > 1:
        yield place.error("several-ssh-keys", "publicKey has several keys.", "Keep one.")


def _is_complete(kind: str, body: str) -> bool:
    """A key is its type and its numbers, each after four bytes that give its length."""
    try:
        rest = base64.b64decode(body, validate=True)
    except ValueError:
        return False
    fields = []
    for _ in range(_KEY_FIELDS[kind]):
        end = 4 + int.from_bytes(rest[:4])
        if not 4 < end <= len(rest):
            return False
        fields.append(rest[4:end])
        rest = rest[end:]
    return not rest and fields[0] == kind.encode() and len(fields[-1]) >= 32
