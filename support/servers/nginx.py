"""deploy/proxy's configuration in a real nginx, with only its addresses and paths changed."""

import os
import socket
import ssl
import subprocess
from contextlib import contextmanager

from support.installation.web import SECRET
from support.samples.data import ROOT
from support.servers.certificates import make_certificates
from support.servers.processes import wait_for
from support.servers.programs import find_program

PASSWORD = "correct horse"
"""Of its two users, nora and head."""


@contextmanager
def sign_on_proxy(folder, port, upstream):
    """Serve https://localhost:PORT from the page at `upstream`. Yields a context that trusts it."""
    program = find_program("nginx", conda="nginx", apt="nginx-light")
    made = make_certificates(folder)
    made.certificate.rename(folder / "certificate.pem")
    made.key.rename(folder / "key.pem")
    file = _write_configuration(folder, port, upstream)
    nginx = subprocess.Popen([program, "-e", folder / "start.log", "-c", file])

    def listening():
        assert nginx.poll() is None, (folder / "start.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(listening)
        yield ssl.create_default_context(cafile=made.authority)
    finally:
        nginx.terminate()
        nginx.wait()


def _write_configuration(folder, port, upstream):
    text = (ROOT / "deploy" / "proxy" / "maldiwatch.conf").read_text()
    for shipped, here in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "maldiwatch.example.org": "localhost",
        "127.0.0.1:8750": f"127.0.0.1:{upstream}",
        "/etc/maldiwatch/proxy": str(folder),
        "/var/log/nginx": str(folder),
    }.items():
        assert shipped in text
        text = text.replace(shipped, here)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    spools = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    # Workers of another user could not read pytest's folder.
    user = "user root;" if os.geteuid() == 0 else ""
    main = f"daemon off; {user} pid {folder}/pid; events {{}} http {{ access_log off; {spools}"
    (folder / "nginx.conf").write_text(f"{main}\n{text}}}")
    (folder / "secret.conf").write_text(f'set $maldiwatch_secret "{SECRET}";\n')
    openssl = find_program("openssl", conda="openssl", apt="openssl")
    hashed = subprocess.check_output([openssl, "passwd", "-apr1", PASSWORD], text=True)
    (folder / "passwords").write_text(f"nora:{hashed}head:{hashed}")
    return folder / "nginx.conf"
