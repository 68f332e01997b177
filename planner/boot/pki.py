"""Keys and CA certificates. cryptography loads on first use, which `check` never makes."""

import base64
import hashlib
import json
import secrets
from datetime import UTC, datetime, timedelta
from typing import Any

ENCRYPTION = "encryption.json"  # an EncryptionConfiguration, beside the keys
# The stem of each CA's files, with the name that kubeadm would give it.
CAS = {"ca": "kubernetes", "etcd/ca": "etcd-ca", "front-proxy-ca": "front-proxy-ca"}
LIFETIME = timedelta(days=3650)
CLOCK_SKEW = timedelta(hours=1)


def new_key() -> bytes:
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    return key.private_bytes(
        forms.Encoding.PEM, forms.PrivateFormat.TraditionalOpenSSL, forms.NoEncryption()
    )


def ca_certificate(key_pem: bytes, common_name: str) -> bytes:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives import serialization as forms

    key, now = _private(key_pem), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
    usage = x509.KeyUsage(
        digital_signature=True,
        key_encipherment=True,
        key_cert_sign=True,
        content_commitment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    builder = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - CLOCK_SKEW)
        .not_valid_after(now + LIFETIME)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
    return builder.sign(key, hashes.SHA256()).public_bytes(forms.Encoding.PEM)


def public_key(key_pem: bytes) -> bytes:
    from cryptography.hazmat.primitives import serialization as forms

    key = _private(key_pem).public_key()
    return bytes(key.public_bytes(forms.Encoding.PEM, forms.PublicFormat.SubjectPublicKeyInfo))


def new_encryption() -> bytes:
    """`identity` comes second, so that Secrets from before can still be read."""
    key = {"name": "key1", "secret": base64.b64encode(secrets.token_bytes(32)).decode()}
    providers = [{"secretbox": {"keys": [key]}}, {"identity": {}}]
    document = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["secrets"], "providers": providers}],
    }
    return json.dumps(document).encode()


def key_id(public_pem: bytes) -> str:
    """As the API server puts it into each token: the hash of the key's DER form."""
    body = b"".join(line for line in public_pem.splitlines() if not line.startswith(b"-"))
    return _url_safe(hashlib.sha256(base64.b64decode(body)).digest())


def key_set(public_pem: bytes) -> dict[str, Any]:
    from cryptography.hazmat.primitives import serialization as forms

    key: Any = forms.load_pem_public_key(public_pem)
    numbers = key.public_numbers()
    n, e = (_url_safe(v.to_bytes((v.bit_length() + 7) // 8)) for v in (numbers.n, numbers.e))
    entry = {"use": "sig", "kty": "RSA", "alg": "RS256", "kid": key_id(public_pem), "n": n, "e": e}
    return {"keys": [entry]}


def _private(key_pem: bytes) -> Any:
    from cryptography.hazmat.primitives import serialization as forms

    return forms.load_pem_private_key(key_pem, None)


def _url_safe(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
