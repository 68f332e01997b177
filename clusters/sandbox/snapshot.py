"""The emulated account on disk. The file is a pickle, so it stays in the private data folder."""

import copyreg
import pickle
import sys
import threading
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from moto.backends import get_backend
from moto.s3.models import s3_backends

SERVICES: tuple[Any, ...] = (
    *("acm", "autoscaling", "ec2", "elb", "elbv2", "events"),
    *("iam", "kms", "route53", "s3", "sqs", "sts"),
)
HEADER = f"moto {version('moto')}\n".encode()


def dump() -> bytes:
    """One pickle for all services, since they hold each other's objects."""
    backends = {name: dict(get_backend(name)) for name in SERVICES}
    return HEADER + pickle.dumps((backends, s3_backends.bucket_accounts))


def load(content: bytes) -> None:
    backends, buckets = pickle.loads(content.removeprefix(HEADER))
    for name, accounts in backends.items():
        get_backend(name).update(accounts)
    s3_backends.bucket_accounts.update(buckets)


def restore(path: Path) -> None:
    if not path.exists():
        return
    if not (content := path.read_bytes()).startswith(HEADER):
        _move_aside(path, "another version of moto wrote it")
        return
    try:
        load(content)
    except (pickle.UnpicklingError, EOFError):
        _move_aside(path, "it is damaged")


def _move_aside(path: Path, why: str) -> None:
    kept = path.rename(path.with_suffix(f".{path.stat().st_mtime_ns}.unread"))
    print(
        f"The emulated account can't be restored: {why}. The file is kept as {kept}. The account "
        "starts empty, so plans will show every resource as missing.",
        file=sys.stderr,
    )


def _load_key(der: bytes) -> Any:
    return serialization.load_der_private_key(der, None, unsafe_skip_rsa_key_validation=True)


def _reduce_key(key: Any) -> Any:
    form = serialization.PrivateFormat.PKCS8
    der = key.private_bytes(serialization.Encoding.DER, form, serialization.NoEncryption())
    return _load_key, (der,)


def _load_certificate(der: bytes) -> x509.Certificate:
    return x509.load_der_x509_certificate(der)


def _reduce_certificate(certificate: x509.Certificate) -> Any:
    return _load_certificate, (certificate.public_bytes(serialization.Encoding.DER),)


# ACM and KMS hold keys and certificates, which don't pickle by themselves.
copyreg.pickle(x509.Certificate, _reduce_certificate)
copyreg.pickle(type(rsa.generate_private_key(65537, 1024)), _reduce_key)
copyreg.pickle(type(ec.generate_private_key(ec.SECP256R1())), _reduce_key)
# Each SQS queue has one.
copyreg.pickle(threading.Condition, lambda _: (threading.Condition, ()))
