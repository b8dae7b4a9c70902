"""nginx as an HTTP cache: GET, HEAD, and WebDAV's PUT and DELETE."""

import contextlib
import dataclasses
import os
import socket
from pathlib import Path

from tests.rigs import (
    COMMAND_TIMEOUT_S,
    Server,
    free_port,
    is_listening,
    require_file,
    rig_dir,
    scratch_folder,
)

CONFIG = """
daemon off;
master_process off;
{user}
pid nginx.pid;
events {{}}
http {{
    log_format requests '$request_method $uri $status';
    access_log access.log requests;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} {ssl};
        root storage;
        dav_methods PUT DELETE;
        create_full_put_path on;
        client_max_body_size 0;
        {directives}
    }}
}}
"""


@dataclasses.dataclass(frozen=True)
class CacheServer:
    url: str
    storage: Path
    access_log: Path
    port: int

    def requests(self):
        """The (method, path, status) of each request so far."""
        # nginx logs after it has answered. Its one thread is past that once it closes a new call.
        with socket.create_connection(("127.0.0.1", self.port), COMMAND_TIMEOUT_S) as call:
            call.shutdown(socket.SHUT_WR)
            call.recv(1)
        lines = (line.split(" ") for line in self.access_log.read_text().splitlines())
        return [(method, " ".join(path), int(status)) for method, *path, status in lines]


@contextlib.contextmanager
def cache_server(*, basic_auth=None, tls=None, directives=""):
    """Yield a CacheServer. With `basic_auth=(user, password)`, every request needs them.

    `tls` is a Certificate, and `directives` are added to nginx's server block.
    """
    nginx = require_file(rig_dir() / "servers/usr/sbin/nginx")
    port = free_port()
    with scratch_folder("cache") as folder:
        (folder / "storage").mkdir()
        if tls:
            directives += f"ssl_certificate {tls.public}; ssl_certificate_key {tls.key};"
        if basic_auth:
            user, password = basic_auth
            (folder / "passwords").write_text(f"{user}:{{PLAIN}}{password}\n")
            directives += "auth_basic cache; auth_basic_user_file passwords;"
        (folder / "nginx.conf").write_text(
            CONFIG.format(
                port=port,
                ssl="ssl" if tls else "",
                directives=directives,
                # As root, nginx would hand its temporary folder to "nobody".
                user="user root;" if os.geteuid() == 0 else "",
            )
        )
        argv = [nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        with Server(argv, log=folder / "nginx.log", is_ready=lambda: is_listening(port)):
            url = f"{'https' if tls else 'http'}://127.0.0.1:{port}"
            yield CacheServer(url, folder / "storage", folder / "access.log", port)
