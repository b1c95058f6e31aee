"""A browser without scripts: it keeps cookies and sends the form token."""

import html
import re
from http.cookies import SimpleCookie
from typing import Any, NamedTuple
from urllib.parse import urlencode

from mimir.access.caller import CONSOLE
from tests.support.harness import request, unique

PASSWORD = "correct horse battery"


class Reply(NamedTuple):
    status: int
    headers: Any
    body: bytes

    @property
    def html(self):
        return self.body.decode()

    @property
    def text(self):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.html)).split())

    @property
    def next_page(self):
        found = re.search(r'rel="next" href="([^"]*)"', self.html)
        return found and html.unescape(found[1])


class Visitor:
    def __init__(self, port, user=None):
        self.port, self.user = port, user
        self.cookies = {}
        self.token = ""

    def send(self, method, path, body=None, headers=None):
        cookies = {"Cookie": "; ".join(f"{name}={value}" for name, value in self.cookies.items())}
        reply = Reply(*request(self.port, method, path, body, cookies | (headers or {})))
        for header in reply.headers.get_all("set-cookie", []):
            self.cookies |= {name: cookie.value for name, cookie in SimpleCookie(header).items()}
        if found := re.search(rb'name="form_token" value="(\w+)"', reply.body):
            self.token = found[1].decode()
        return reply

    def get(self, address, /, **query):
        return self.send("GET", address + (f"?{urlencode(query)}" if query else ""))

    def post(self, address, /, headers=None, **fields):
        body = urlencode({"form_token": self.token} | fields, doseq=True)
        return self.send("POST", address, body, {"Content-Type": "application/x-www-form-urlencoded"} | (headers or {}))

    def submit(self, address, /, **fields):
        """Posts a form that must succeed, and gives the page that follows."""
        reply = self.post(address, **fields)
        assert reply.status == 303, reply.text
        return self.get(reply.headers["location"])

    def upload(self, address, files, /, **fields):
        parts = [(f'name="{name}"', value.encode()) for name, value in ({"form_token": self.token} | fields).items()]
        parts += [(f'name="files"; filename="{name}"', data) for name, data in files.items()]
        body = b"".join(
            f"--edge\r\nContent-Disposition: form-data; {head}\r\n\r\n".encode() + data + b"\r\n"
            for head, data in parts
        )
        return self.send(
            "POST", address, body + b"--edge--\r\n", {"Content-Type": "multipart/form-data; boundary=edge"}
        )


def signed_in(server, user=None, is_admin=False):
    """Through a one-time link; as a new user unless one is named."""
    user = user or server.services.users.add(CONSOLE, unique("user"), is_admin=is_admin)
    visitor, link = Visitor(server.port, user), server.services.users.password_link(CONSOLE, user)
    visitor.get(link)
    visitor.submit(link, password=PASSWORD, again=PASSWORD)
    return visitor
