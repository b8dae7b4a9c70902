"""A throwaway certificate for the loopback address, which is its own authority."""

from pathlib import Path
from typing import NamedTuple

from tests.rigs import require_program, run


class Certificate(NamedTuple):
    public: Path
    key: Path


def make_certificate(folder):
    certificate = Certificate(folder / "certificate.pem", folder / "key.pem")
    run(
        [
            require_program("openssl"),
            *("req", "-x509", "-nodes", "-days", "1", "-subj", "/CN=127.0.0.1"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
            *("-addext", "subjectAltName=IP:127.0.0.1"),
            *("-addext", "basicConstraints=critical,CA:FALSE"),
            *("-out", certificate.public, "-keyout", certificate.key),
        ]
    )
    return certificate
