"""The cloud, the Kubernetes version, the state store and Sheerplan's own annotations."""

import re
from collections.abc import Iterator

from planner.boot.releases import AS_OF, NEWEST, RELEASES
from planner.boot.versions import Version
from planner.findings import Finding, Place
from planner.manifest import helm_charts
from planner.manifest.models import NAT_GATEWAY_ZONE, NEW_ETCD_VOLUME, Manifest
from planner.manifest.report import listed, shown, stated, was_dropped
from planner.manifest.suggestions import nearest
from planner.manifest.values import s3_url_error

OLDEST_MINOR, NEWEST_MINOR = min(RELEASES), max(RELEASES)
_ANNOTATIONS = {
    "sheerplan/legacy-cluster-tag": ("(?i)true|false", 'Write "true" or "false".'),
    "sheerplan/security-group-rules": (
        "[1-9][0-9]{0,2}|1000",
        'Write your quota of rules per security group, up to 1000: "120".',
    ),
    NEW_ETCD_VOLUME: (r"[-\w., ]+", 'Name the etcd members, as in "a" or "a,b".'),
    helm_charts.ANNOTATION: ("(?s).*", ""),  # rules/addons.py reads it
    NAT_GATEWAY_ZONE: ("(?s).*", ""),  # rules/network.py checks it against the subnets
}
_SUPPORTED = f"1.{OLDEST_MINOR} to 1.{NEWEST_MINOR}"


def check(manifest: Manifest) -> Iterator[Finding]:
    yield from _cloud(manifest)
    yield from _version(manifest)
    yield from _config_base(manifest)
    yield from _networking(manifest)
    yield from _annotations(manifest)


def _cloud(manifest: Manifest) -> Iterator[Finding]:
    if (cloud := manifest.spec.cloud_provider) != "aws":
        place = manifest.spec.place / "cloudProvider"
        message = f"Sheerplan supports only AWS, not {shown(cloud)}."
        yield place.error("cloud-not-supported", message, "Set cloudProvider to aws.")


def _version(manifest: Manifest) -> Iterator[Finding]:
    place, version = manifest.spec.place / "kubernetesVersion", manifest.spec.kubernetes_version
    example = f"Write a release from {_SUPPORTED} in full, such as {NEWEST}."
    if not version:
        if not was_dropped(manifest, place):
            yield place.error("missing-field", "The cluster has no kubernetesVersion.", example)
        return
    release = version.rstrip("/").rpartition("/")[2] if "://" in version else version
    match = re.fullmatch(r"[vV]?([0-9]{1,3})\.([0-9]{1,3})(\.[0-9]+([-+][-+.\w]+)?)?", release)
    if not match:
        yield place.error("invalid-version", f"{shown(version)} isn't a valid version.", example)
    elif match[1] != "1" or int(match[2]) < OLDEST_MINOR:
        message = f"Sheerplan supports Kubernetes {_SUPPORTED}, not {version}."
        if len(match[2]) == 1 and not match[3]:
            message += f" A YAML tool may have read {version}0 as a number, and dropped its zero."
        yield place.error("version-not-supported", message, example).about("support")
    elif not match[3]:
        message = f"{version} has no patch version, so kops can't download it."
        yield place.warning("version-without-patch", message, f"Write it in full: {version}.0.")
    elif match[4] or "://" in version:
        released = Version.of(version)
        message = f"Instances install the released programs of {released}, not this build."
        yield place.warning("field-not-applied", message, f"Write {released}.")
    if match and match[1] == "1" and (wanted := Version.of(version)):
        yield from _released(place, wanted)


def _released(place: Place, wanted: Version) -> Iterator[Finding]:
    """Only a warning, since releases go on after the table was made."""
    release = RELEASES.get(min(wanted.minor, NEWEST_MINOR))
    if release and wanted > release.latest:
        addons = f" It gets the add-ons of 1.{NEWEST_MINOR}." if wanted.minor > NEWEST_MINOR else ""
        yield place.warning(
            "version-not-known",
            f"Kubernetes {wanted} hadn't been released on {AS_OF}, the date of Sheerplan's list. "
            f"If it doesn't exist, no new instance can boot.{addons}",
            f"Check it on kubernetes.io/releases, or write {release.latest}.",
        ).fixed_by(place.set_to(str(release.latest)))


def _config_base(manifest: Manifest) -> Iterator[Finding]:
    base = manifest.spec.config_base
    if base and (error := s3_url_error(base, manifest.spec.place / "configBase")):
        yield error.about("identity")


def _networking(manifest: Manifest) -> Iterator[Finding]:
    """The model has only the providers that matter to AWS, so this looks at the document."""
    place = manifest.spec.place / "networking"
    if not (manifest.raw and stated(place)) or was_dropped(manifest, place):
        return
    blocks = manifest.raw[place.document]["spec"]["networking"] or {}
    providers = [name for name, block in blocks.items() if block is not None]
    if len(providers) > 1:
        message = f"Only one networking provider is allowed, but this has {listed(providers)}."
        yield (place / providers[1]).error("several-providers", message, "Keep one.")
    elif blocks and not providers:
        name = next(iter(blocks))
        message = f"{name} has no value, so kops ignores it."
        finding = (place / name).warning("field-without-effect", message, f"Write {name}: {{}}.")
        yield finding.fixed_by((place / name).set_to({}))


def _annotations(manifest: Manifest) -> Iterator[Finding]:
    for document in (manifest.cluster, *manifest.groups, *manifest.credentials):
        metadata = document.metadata
        for block, keys in (("annotations", metadata.annotations), ("labels", metadata.labels)):
            for key, value in keys.items():
                place = metadata.place / block / key
                if key in _ANNOTATIONS and block == "annotations" and document is manifest.cluster:
                    form, fix = _ANNOTATIONS[key]
                    if not re.fullmatch(form, value):
                        yield place.error("invalid-value", f"{key} is {shown(value)}.", fix)
                elif key.lower().startswith("sheerplan") or nearest(key, _ANNOTATIONS, 0.85):
                    fix = f"Sheerplan reads only the Cluster annotations {listed(_ANNOTATIONS)}."
                    message = f"{shown(key)} has no effect here."
                    yield place.warning("unknown-annotation", message, fix)
