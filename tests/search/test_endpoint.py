"""An OpenAI-compatible embeddings endpoint: a real llama.cpp, and a stand-in for answers that it never gives."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from mimir.search.embedder import ModelOptions, ModelUnavailable, load_embedder
from tests.search.projects import NOTES, PARAPHRASES, UNRELATED, Project
from tests.support.harness import Server, free_port, is_listening, request, require_program, wait_until
from tests.support.sentence_models import ENGLISH, as_gguf

KEY = "the-endpoint-key"


class Llama:
    def __init__(self, model):
        installed = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mimir-tests/llama/bin")
        program = require_program("llama-server", f"{os.environ['PATH']}{os.pathsep}{installed}")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self._command = [program, "-m", model(), "--port", str(self.port), "--embeddings", "--api-key", KEY, "-t", "1"]
        self._process = None

    def start(self):
        if not self._process:
            self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            wait_until(lambda: is_listening(self._process, self.port), "llama.cpp")
            wait_until(lambda: request(self.port, "GET", "/health")[0] == 200, "its model")
        return self

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    llama = Llama(lambda: as_gguf(ENGLISH, tmp_path_factory.mktemp("llama") / "model.gguf"))
    yield llama
    llama.stop()


def test_it_ranks_and_doubts_as_a_local_model_does(llama):
    notes = Project(load_embedder("minilm", ModelOptions(llama.start().url, KEY))).fill(NOTES)
    assert {query: notes.search(query)[0] for query in PARAPHRASES} == PARAPHRASES
    assert [query for query in UNRELATED if notes.confident(query)] == []
    assert len(notes.embedder.embed("; , " * 2000)) == len(notes.embedder.embed("")) == 384


def test_a_wrong_key_is_explained_without_showing_it(llama):
    with pytest.raises(ModelUnavailable, match=r"^The embeddings endpoint answered with status 401\.$"):
        load_embedder("minilm", ModelOptions(llama.start().url, "another-key"))


def test_an_outage_leaves_keyword_search_working_and_loses_nothing(llama, tmp_path):
    llama.start()
    with Server(tmp_path, embedding_model="minilm", embedding_url=llama.url, embedding_api_key=KEY) as server:
        agent = server.agent()
        agent.write(path="money", body=NOTES["style/money"])
        server.wait_for_vectors()
        assert agent.found("which type for currency values") == ["money"]

        llama.stop()
        agent.write(path="rollback", body=NOTES["deploy/rollback"])
        answer = agent.search(query="redeploy an image")
        assert answer["results"][0]["path"] == "rollback"
        assert "keyword only" in answer["hint"]
        assert server.health()["status"] == "degraded"

        llama.start()
        server.wait_for_vectors()
        assert agent.found("revert a broken deployment")[0] == "rollback"
    assert KEY not in server.log.read_text()


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("<html>", "not in OpenAI's format"),
        ({"data": [{"embedding": [1]}, {"embedding": [1, 2]}]}, "not in OpenAI's format"),
        ({"data": []}, "one vector for each text"),
        ({"data": [{"embedding": [0, 0]}]}, "one vector for each text"),
    ],
)
def test_a_strange_answer_is_explained(answer, reason):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(ModelUnavailable, match=reason):
            load_embedder("m", ModelOptions(f"http://127.0.0.1:{server.server_port}/v1"))
