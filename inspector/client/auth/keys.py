"""A client's private key, and the assertions that it signs."""

from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from mcp.client.auth.extensions.client_credentials import SignedJWTParameters
from mcp.client.oauth import AssertionProvider

from inspector.errors import InputError

_BY_CURVE = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512"}


def signer(client_id: str, pem_or_file: str) -> AssertionProvider:
    """Errors leave the text out: what was meant as a file's name may be the key."""
    try:
        pem = pem_or_file if "-----BEGIN" in pem_or_file else Path(pem_or_file).expanduser().read_text()
        key = load_pem_private_key(pem.encode(), None)
    except OSError as error:
        raise InputError(f"The private key's file cannot be read: {error.strerror}.") from None
    except (ValueError, TypeError, RuntimeError, UnsupportedAlgorithm):
        raise InputError("The private key must be in PEM form, with no passphrase.") from None
    if isinstance(key, rsa.RSAPrivateKey):
        algorithm = "RS256"
    elif isinstance(key, ed25519.Ed25519PrivateKey):
        algorithm = "EdDSA"
    elif isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in _BY_CURVE:
        algorithm = _BY_CURVE[key.curve.name]
    else:
        raise InputError("The private key must be RSA, Ed25519, P-256, P-384 or P-521.")
    return SignedJWTParameters(
        issuer=client_id, subject=client_id, signing_key=pem, signing_algorithm=algorithm
    ).create_assertion_provider()
