"""This computer's keys for mutual TLS."""

import datetime
import shlex
import stat
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.x509.oid import ExtendedKeyUsageOID

from cmvr_es.base.errors import InputError
from cmvr_es.base.settings.common import TlsSettings
from cmvr_es.tools.doctor.checks import Check, blocked, failed, passed, skipped, to_type, warning
from cmvr_es.wire.tls import client_context

_RENEW_WITHIN = datetime.timedelta(days=30)
_RENEW = to_type("Make new keys, and copy each computer's folder to it:", "cmvr-es certs new-certs")


def check_certificates(keys: TlsSettings | None, edge: str, now: datetime.datetime) -> list[Check]:
    if keys is None:
        return [skipped("tls.files", "link.tls is not set")]
    recopy = f"Point link.tls at the three files of the `{edge}` folder from one run of `cmvr-es certs`."
    try:
        client_context(keys)  # Either end's context loads the files in the same way.
        authorities = x509.load_pem_x509_certificates(keys.authority.read_bytes())
        certificate = x509.load_pem_x509_certificate(keys.certificate.read_bytes())
    except (InputError, ValueError) as error:
        rest = blocked(("tls.authority", "tls.role", "tls.expiry", "tls.key_permissions"), "tls.files")
        return [failed("tls.files", str(error), recopy), *rest]
    issuers = [authority for authority in authorities if _has_signed(authority, certificate)]
    return [
        passed("tls.files", "all three are readable, and the key is the certificate's"),
        passed("tls.authority", "it signed the certificate")
        if issuers
        else failed("tls.authority", f"{keys.authority} did not sign {keys.certificate}", recopy),
        _role(certificate, edge, recopy),
        _expiry([certificate, *issuers[:1]], now),
        _permissions(keys.key),
    ]


def _has_signed(authority: x509.Certificate, certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def _role(certificate: x509.Certificate, edge: str, fix: str) -> Check:
    role = "server" if edge == "robot" else "client"
    needed = ExtendedKeyUsageOID.SERVER_AUTH if edge == "robot" else ExtendedKeyUsageOID.CLIENT_AUTH
    for extension in certificate.extensions:
        if isinstance(extension.value, x509.ExtendedKeyUsage) and needed not in extension.value:
            return failed("tls.role", f"{edge}-edge needs a {role}'s certificate, and this is not one", fix)
    return passed("tls.role", f"the certificate is good for a {role}")


def _expiry(chain: list[x509.Certificate], now: datetime.datetime) -> Check:
    since = max(certificate.not_valid_before_utc for certificate in chain)
    until = min(certificate.not_valid_after_utc for certificate in chain)
    if now < since:
        fix = to_type("Set this computer's clock:", "sudo timedatectl set-ntp true")
        return failed("tls.expiry", f"not valid until {since:%Y-%m-%d}, and today is {now:%Y-%m-%d}", fix)
    if now > until:
        return failed("tls.expiry", f"expired on {until:%Y-%m-%d}", _RENEW)
    if now > until - _RENEW_WITHIN:
        return warning("tls.expiry", f"expires on {until:%Y-%m-%d}", _RENEW)
    return passed("tls.expiry", f"valid until {until:%Y-%m-%d}")


def _permissions(key: Path) -> Check:
    mode = stat.S_IMODE(key.stat().st_mode)
    if mode & (stat.S_IRWXG | stat.S_IRWXO):
        fix = to_type("Keep it to its owner:", f"chmod 600 {shlex.quote(str(key))}")
        return failed("tls.key_permissions", f"the key has mode {mode:o}, so it is open to other users", fix)
    return passed("tls.key_permissions", "only its owner can read the key")
