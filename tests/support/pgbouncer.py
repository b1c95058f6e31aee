"""A throwaway PgBouncer on loopback."""

import os
import subprocess
from contextlib import contextmanager

from tests.support.harness import free_port, is_listening, require_program, wait_until

# Two server connections, taken in turn, so that a client rarely gets the same one twice.
CONFIG = """
[databases]
* = host=127.0.0.1 port={postgres_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = {users}
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
"""


@contextmanager
def pgbouncer(postgres):
    """Yields the URL of a new database behind a pooler in transaction mode."""
    port, config, users = free_port(), postgres.folder / "pgbouncer.ini", postgres.folder / "pgbouncer.users"
    users.write_text('"mimir" ""\n')
    config.write_text(CONFIG.format(postgres_port=postgres.port, port=port, users=users))
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with subprocess.Popen([require_program("pgbouncer"), "--quiet", config], user=user) as process:
        try:
            wait_until(lambda: is_listening(process, port), "PgBouncer")
            yield postgres.new_database().replace(f":{postgres.port}/", f":{port}/")
        finally:
            process.kill()
