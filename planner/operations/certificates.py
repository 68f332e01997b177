"""Client certificates. Import this inside a function: cryptography is slow to load."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from planner.aws.errors import AwsError
from planner.boot.node.settings import PKI, PKI_FILES
from planner.operations.target import Target

# Bound to cluster-admin by a binding that can be deleted, which system:masters is not.
ADMINS = "kubeadm:cluster-admins"
CLOCK_SKEW = timedelta(minutes=5)
PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Signed:
    pem: str
    serial: str
    expires: datetime


class CertificateAuthority:
    def __init__(self, target: Target) -> None:
        self._certificate = _certificate(target, "ca.crt")
        self.pem = self._certificate.public_bytes(PEM).decode()
        try:
            key = serialization.load_pem_private_key(target.data(f"{PKI}ca.key") or b"", None)
        except (ValueError, TypeError):
            key = None
        if not isinstance(key, rsa.RSAPrivateKey):
            raise _unusable(target, "ca.key")
        self._key = key

    def sign(self, user: str, public_key: str, lifetime: timedelta) -> Signed:
        key, now = serialization.load_pem_public_key(public_key.encode()), datetime.now(UTC)
        assert isinstance(key, ec.EllipticCurvePublicKey)
        subject = [
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, ADMINS),
            x509.NameAttribute(NameOID.COMMON_NAME, user),
        ]
        certificate = (
            x509.CertificateBuilder()
            .subject_name(x509.Name(subject))
            .issuer_name(self._certificate.subject)
            .public_key(key)
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - CLOCK_SKEW)
            .not_valid_after(now + lifetime)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
            .sign(self._key, hashes.SHA256())
        )
        pem, serial = certificate.public_bytes(PEM).decode(), f"{certificate.serial_number:x}"
        return Signed(pem, serial, certificate.not_valid_after_utc)


def key_pair(password: bytes | None = None) -> tuple[str, str]:
    """Private and public, as PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    encryption: serialization.KeySerializationEncryption = serialization.NoEncryption()
    if password:
        encryption = serialization.BestAvailableEncryption(password)
    private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption)
    public = key.public_key().public_bytes(PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    return private.decode(), public.decode()


def first_expiry(target: Target) -> datetime | None:
    present = [name for name in PKI_FILES if name.endswith(".crt") and target.data(PKI + name)]
    return min((_certificate(target, name).not_valid_after_utc for name in present), default=None)


def _certificate(target: Target, name: str) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(target.data(PKI + name) or b"")
    except ValueError:
        raise _unusable(target, name) from None


def _unusable(target: Target, name: str) -> AwsError:
    return AwsError(
        "NoAuthority",
        f"{target.store.url}{PKI}{name} is missing or damaged.",
        fix="Finish applying the manifest, or restore an earlier version of the S3 object.",
    )
