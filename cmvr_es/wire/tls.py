"""Mutual TLS: the keys for one rig, and the contexts that use them."""

import datetime
import os
import secrets
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.settings.common import TlsSettings

ROBOT_NAME = "cmvr-es-robot"
"""The name in the robot's certificate. The rig's own authority is the proof, so its address may change."""
_ROLES = {
    "robot": ExtendedKeyUsageOID.SERVER_AUTH,
    "ume": ExtendedKeyUsageOID.CLIENT_AUTH,
    "planner": ExtendedKeyUsageOID.CLIENT_AUTH,
}


def server_context(keys: TlsSettings) -> ssl.SSLContext:
    return _context(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), keys)


def client_context(keys: TlsSettings) -> ssl.SSLContext:
    return _context(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), keys)


def _context(context: ssl.SSLContext, keys: TlsSettings) -> ssl.SSLContext:
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    # Loading the certificate alone, into a spare context, tells its faults from the key's.
    spare = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with _blaming("authority", keys.authority, "not a PEM certificate"):
        context.load_verify_locations(keys.authority)
    with _blaming("certificate", keys.certificate, "not a PEM certificate"):
        spare.load_verify_locations(keys.certificate)
    with _blaming("key", keys.key, f"not the unencrypted PEM key of {keys.certificate}"):
        context.load_cert_chain(keys.certificate, keys.key, password="")
    return context


@contextmanager
def _blaming(setting: str, path: Path, bad_content: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = bad_content if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(
            f"link.tls.{setting}: {path}: {cause}. Copy this computer's folder from `cmvr-es certs`."
        ) from None


def write_keys(folder: Path, days: int) -> list[Path]:
    """One folder for each computer. The authority's key is thrown away, so no further key can be signed."""
    homes = [folder / role for role in _ROLES]
    if existing := [home for home in homes if home.exists()]:
        raise CmvrError(f"{existing[0]} exists, and keys are never overwritten. Choose a new folder.")
    authority_key = ec.generate_private_key(ec.SECP256R1())
    issuer = _name(f"cmvr-es rig {secrets.token_hex(4)}")
    now = datetime.datetime.now(datetime.UTC)

    def sign(subject: x509.Name, key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> bytes:
        # It is valid from long ago, because a robot's computer may boot with its clock unset.
        since, until = datetime.datetime(1970, 1, 2), now + datetime.timedelta(days=days)
        builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        builder = builder.not_valid_before(since).not_valid_after(until)
        for extension in (
            x509.BasicConstraints(ca=key is authority_key, path_length=None),
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(authority_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
    authority = sign(issuer, authority_key, signs_certificates)
    for home, (role, usage) in zip(homes, _ROLES.items(), strict=True):
        key, name = ec.generate_private_key(ec.SECP256R1()), f"cmvr-es-{role}"
        names, usages = x509.SubjectAlternativeName([x509.DNSName(name)]), x509.ExtendedKeyUsage([usage])
        home.mkdir(mode=0o700, parents=True)
        (home / "authority.pem").write_bytes(authority)
        (home / "certificate.pem").write_bytes(sign(_name(name), key, names, usages))
        pem = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        with os.fdopen(os.open(home / "key.pem", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(pem)
    return homes


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
