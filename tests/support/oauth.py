"""An OAuth client that takes each step by hand, so that a test can spoil any of them."""

import json
import secrets
from urllib.parse import parse_qsl, urlencode, urlsplit

from authlib.oauth2.rfc7636 import create_s256_code_challenge

from tests.support.harness import Agent, request

REDIRECT = "https://client.example.com/callback"


def post_form(port, path, **fields):
    """The status and JSON of the reply. A field that is None is left out."""
    sent = urlencode({name: value for name, value in fields.items() if value is not None})
    status, _, body = request(port, "POST", path, sent, {"Content-Type": "application/x-www-form-urlencoded"})
    return status, json.loads(body)


def register(port, **metadata):
    document = {"client_name": "Test Client", "redirect_uris": [REDIRECT]} | metadata
    status, _, body = request(port, "POST", "/oauth/register", json.dumps(document))
    return status, json.loads(body)


def allow(visitor, authorization_url, **choices):
    """Answers the consent page as a signed-in user, and gives the address that the browser is sent to."""
    address = f"/oauth/authorize?{urlsplit(authorization_url).query}"
    shown = visitor.get(address)
    assert shown.status == 200, shown.text
    answered = visitor.post(address, **{"answer": "allow"} | choices)
    assert answered.status == 303, answered.text
    return answered.headers["location"]


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


class OAuthClient:
    def __init__(self, port, **metadata):
        self.port, self.verifier = port, secrets.token_urlsafe(48)
        self.id = register(port, **metadata)[1]["client_id"]

    def authorization_url(self, **changes):
        asked = {
            "response_type": "code",
            "client_id": self.id,
            "redirect_uri": REDIRECT,
            "state": "some-state",
            "code_challenge": create_s256_code_challenge(self.verifier),
            "code_challenge_method": "S256",
            "resource": f"http://127.0.0.1:{self.port}/mcp",
        }
        return "/oauth/authorize?" + urlencode({name: value for name, value in (asked | changes).items() if value})

    def code(self, visitor, **choices):
        return query_of(allow(visitor, self.authorization_url(), **choices))["code"]

    def redeem(self, code, /, **changes):
        fields = {"client_id": self.id, "code": code, "redirect_uri": REDIRECT, "code_verifier": self.verifier}
        return post_form(self.port, "/oauth/token", grant_type="authorization_code", **fields | changes)

    def refresh(self, tokens, **changes):
        fields = {"client_id": self.id, "refresh_token": tokens["refresh_token"]}
        return post_form(self.port, "/oauth/token", grant_type="refresh_token", **fields | changes)

    def tokens(self, visitor, **choices):
        status, tokens = self.redeem(self.code(visitor, **choices))
        assert status == 200, tokens
        return tokens


def authorized_agent(visitor, repo=None, **choices):
    """A client that holds an OAuth token of the visitor's."""
    return Agent(visitor.port, OAuthClient(visitor.port).tokens(visitor, **choices)["access_token"], repo, visitor.user)
