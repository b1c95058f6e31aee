"""A throwaway nginx on loopback."""

import subprocess
from contextlib import contextmanager

from tests.support.harness import free_port, is_listening, require_program, wait_until

CONFIG = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log {folder}/nginx.log;
events {{}}
http {{
  access_log off;
  client_body_temp_path {folder}; proxy_temp_path {folder};
  fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
  upstream mimir {{ {servers} }}
  server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://mimir; {directives} }} }}
}}
"""


@contextmanager
def nginx(folder, *upstream_ports, directives=""):
    """Yields the port of a bare `proxy_pass` to the given ones."""
    port, config = free_port(), folder / "nginx.conf"
    servers = " ".join(f"server 127.0.0.1:{upstream};" for upstream in upstream_ports)
    config.write_text(CONFIG.format(folder=folder, port=port, servers=servers, directives=directives))
    process = subprocess.Popen([require_program("nginx"), "-e", "stderr", "-c", config])
    try:
        wait_until(lambda: is_listening(process, port), "nginx")
        yield port
    finally:
        process.terminate()
        process.wait()
