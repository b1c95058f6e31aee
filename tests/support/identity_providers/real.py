"""npm's oidc-provider, which `scripts/install-provider` installs."""

import json
import os
import socket
import subprocess
from pathlib import Path

from tests.support.harness import free_port, require, require_program, wait_until

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
_LIBRARY = _CACHE / "mimir-tests/provider/node_modules/oidc-provider/lib/index.js"


class RealProvider:
    """It is at `localhost` and Mimir at 127.0.0.1, so a browser treats the two as different sites."""

    def __init__(self, folder, mimir_url):
        require(_LIBRARY.exists(), "the identity provider is not installed: run scripts/install-provider")
        self.port = free_port()
        self.settings = {
            "public_url": mimir_url,
            "oidc_issuer": f"http://localhost:{self.port}",
            "oidc_client_id": "mimir",
            "oidc_client_secret": "made-up-secret",
        }
        self._people, self._file = {}, folder / "people.json"
        self._log = folder / "provider.log"
        script = Path(__file__).with_suffix(".mjs")
        callback = f"{mimir_url}/sign-in/callback"
        self._command = [require_program("node"), script, _LIBRARY, str(self.port), callback, self._file]

    def put(self, subject, **claims):
        self._people[subject] = claims
        self._save()

    def remove(self, subject):
        del self._people[subject]
        self._save()

    def __enter__(self):
        self._save()
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log)
        wait_until(self._is_listening, "the identity provider")
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()

    def _is_listening(self):
        assert self._process.poll() is None, self._log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _save(self):
        (draft := self._file.with_suffix(".new")).write_text(json.dumps(self._people))
        draft.replace(self._file)
