"""An HTTP client parses every root certificate as it is made, which takes a tenth of a second."""

import os
import ssl

# Keywords for httpx: no roots, and no proxy from the environment.
PLAIN_HTTP = {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "trust_env": False}


def load_roots_on_demand():
    """For clients that we do not make, such as the SDK's. OpenSSL reads a folder only for a handshake."""
    if folder := ssl.get_default_verify_paths().capath:
        os.environ.pop("SSL_CERT_FILE", None)
        os.environ["SSL_CERT_DIR"] = folder
