"""The mocks' certificate authority, and good and bad certificates."""

import ssl
import subprocess
from collections.abc import Sequence
from pathlib import Path

from paddock import Sandbox

NEW_KEY = "req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"
BY_THE_CA = "-CA ca.pem -CAkey ca.key"


class Certificates:
    """Every mock has the good one, so only the gateway keeps traffic from the wrong mock."""

    def __init__(self, folder: Path, names: Sequence[str], addresses: Sequence[str]) -> None:
        self.folder = folder
        self.ca_file = folder / "ca.pem"
        self._openssl(f"{NEW_KEY} -x509 -subj /CN=world-ca -keyout ca.key -out ca.pem")
        subjects = [f"DNS:{prefix}{name}" for name in names for prefix in ("", "*.")]
        self._issue("good", ",".join(subjects + [f"IP:{each}" for each in addresses]))
        self._issue("misnamed", "DNS:another.test")
        self._issue("untrusted", "DNS:untrusted.a.test", signer="-key untrusted.key")
        self._issue("expired", "DNS:expired.a.test", days=-1)

    def _openssl(self, arguments: str) -> None:
        command = ["openssl", *arguments.split()]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def _issue(self, name: str, subjects: str, signer: str = BY_THE_CA, days: int = 30) -> None:
        self._openssl(
            f"{NEW_KEY} -subj /CN={name} -keyout {name}.key -out {name}.csr"
            f" -addext subjectAltName={subjects} -addext basicConstraints=CA:FALSE"
        )
        self._openssl(
            f"x509 -req -in {name}.csr -copy_extensions copy {signer} -days {days} -out {name}.pem"
        )

    def install_in(self, sandbox: Sandbox) -> None:
        """As if the CA were a public one, which a guest needs for TLS that is only relayed."""
        sandbox.run("cat >>$SSL_CERT_FILE", stdin=self.ca_file.read_text(), user="root", check=True)

    def files(self, name: str = "good") -> tuple[Path, Path]:
        """A certificate and its key."""
        return self.folder / f"{name}.pem", self.folder / f"{name}.key"

    def _context(self, name: str, *protocols: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.files(name))
        context.set_alpn_protocols(protocols)
        return context

    def server_context(self) -> ssl.SSLContext:
        """A name's first label can ask for a bad certificate, or with `h1` for no HTTP/2."""
        special = {name: self._context(name) for name in ("misnamed", "untrusted", "expired")}
        special["h1"] = self._context("good", "http/1.1")
        usual = self._context("good", "h2", "http/1.1")

        def choose(connection: ssl.SSLObject, name: str | None, _: object) -> None:
            connection.context = special.get((name or "").partition(".")[0], usual)

        usual.sni_callback = choose
        return usual
