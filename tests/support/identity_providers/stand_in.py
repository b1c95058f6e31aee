"""A provider that answers as a test tells it to, rightly or wrongly."""

import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey


class StandInProvider:
    """`people` maps a subject to its claims. It has no user info endpoint, so the ID token holds them all."""

    def __init__(self):
        self.key = ECKey.generate_key(parameters={"kid": "first"})
        self.people, self.refreshes, self.is_down = {}, [], False
        self.refusal = "invalid_grant"
        self._codes = {}
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.provider = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.settings = {"oidc_issuer": self.url, "oidc_client_id": "mimir", "oidc_client_secret": "made-up-secret"}

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def approve(self, authorization_url, subject, *, sign=None, offline=True, **changed_claims):
        """The query with which the browser would come back. `sign` turns the claims into an ID token."""
        asked = dict(parse_qsl(urlsplit(authorization_url).query))
        claims = self._claims(subject) | {"nonce": asked["nonce"]} | changed_claims
        self._codes[code := secrets.token_hex()] = self._tokens(claims, sign or self.sign, offline)
        return {"code": code, "state": asked["state"], "iss": self.url}

    def sign(self, claims, key=None):
        return jwt.encode({"alg": "ES256", "kid": "first"}, claims, key or self.key)

    def answer(self, path, form):
        if self.is_down:
            return 503, {}
        if path == "/keys":
            return 200, {"keys": [self.key.as_dict(private=False)]}
        if path != "/token":
            paths = {
                "authorization_endpoint": "/authorize",
                "token_endpoint": "/token",
                "jwks_uri": "/keys",
                "issuer": "",
            }
            addresses = {name: self.url + each for name, each in paths.items()}
            return 200, addresses | {"id_token_signing_alg_values_supported": ["ES256", "none"]}
        if subject := form.get("refresh_token"):
            self.refreshes.append(subject)
            tokens = subject in self.people and self._tokens(self._claims(subject), self.sign, True)
        else:
            tokens = self._codes.pop(form["code"], None)
        return (200, tokens) if tokens else (400, {"error": self.refusal})

    def _claims(self, subject):
        now = int(time.time())
        return {"iss": self.url, "aud": "mimir", "sub": subject, "iat": now, "exp": now + 300} | self.people[subject]

    def _tokens(self, claims, sign, offline):
        tokens = {"token_type": "Bearer", "access_token": "unused", "id_token": sign(claims)}
        return tokens | ({"refresh_token": claims["sub"]} if offline else {})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("content-length", 0))).decode()))
        status, document = self.server.provider.answer(self.path, form)
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    do_GET = do_POST

    def log_message(self, *arguments):
        pass
