"""Vectors follow the model, and search does without them."""

import shutil
import subprocess
import sys
import threading

import pytest
from huggingface_hub import snapshot_download
from sqlalchemy import select

from mimir.agents.client.api import Client
from mimir.search.embedder import DEFAULT_MODEL, ModelUnavailable
from mimir.server.services import Services
from mimir.server.settings import Settings
from mimir.storage import backup
from mimir.storage.tables.memory import passages
from tests.support.harness import Server, free_port, wait_until

NOTE = {"path": "n/1", "body": "Credentials expire after ninety days."}
PARAPHRASE = "how long are passwords valid"


def stored(server):
    with server.services.database.read() as connection:
        return connection.execute(select(passages)).all()


def test_without_the_model_keywords_work_and_vectors_catch_up_later(tmp_path, server, database_url):
    no_hub = {"HF_HOME": str(tmp_path / "empty"), "HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    with Server(tmp_path, env=no_hub, database_url=database_url) as offline:
        agent = offline.agent()
        agent.write(**NOTE)
        health = offline.health()
        assert (health["status"], health["pending_embeddings"]) == ("degraded", 1)
        assert DEFAULT_MODEL in health["reason"]
        assert (agent.found("credential"), agent.found(PARAPHRASE)) == (["n/1"], [])
        assert "keyword only" in agent.search(query="credential")["hint"]
    # The shared server has cached the model, so this one starts although its hub is a closed port.
    with Server(tmp_path, env={"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}, database_url=database_url) as cached:
        cached.wait_for_vectors()
        assert agent.at(port=cached.port).found(PARAPHRASE) == ["n/1"]


def test_another_model_never_uses_the_old_vectors(tmp_path, server):
    with Server(tmp_path) as first:
        agent = first.agent()
        agent.write(**NOTE)
        first.wait_for_vectors()
        (old_model,) = {row.model for row in stored(first)}
        with first.services.database.write() as connection:  # if these are ever used again, nothing is found
            connection.execute(passages.update().values(vector=bytes(len(stored(first)[0].vector))))
    folder = tmp_path / "model"
    with Server(tmp_path, embedding_model=folder) as second:
        agent = agent.at(port=second.port)
        assert (second.health()["status"], agent.found(PARAPHRASE)) == ("degraded", [])
        shutil.copytree(snapshot_download(DEFAULT_MODEL, allow_patterns=["tokenizer.json"]), tmp_path / "copy")
        with (tmp_path / "copy" / "tokenizer.json").open("a") as tokenizer:
            tokenizer.write("\n")
        (tmp_path / "copy").rename(folder)
        second.wait_for_vectors()
        assert agent.found(PARAPHRASE) == ["n/1"]
        assert len({row.model for row in stored(second)} - {old_model}) == 1


def test_with_no_server_a_search_after_a_change_of_model_says_so_or_catches_up(tmp_path, server, monkeypatch):
    repo = "example.com/team/shop"
    monkeypatch.setenv("MIMIR_DATA_DIR", str(tmp_path))
    with monkeypatch.context() as earlier:
        earlier.setenv("MIMIR_EMBEDDING_MODEL", "none")
        with Client(repo=repo, local=True) as client:
            client.write(**NOTE)
    with Client(repo=repo, local=True) as client:
        assert "still being embedded" in client.search(PARAPHRASE).hint
    command = [sys.executable, "-m", "mimir", "search", "--local", "--repo", repo, PARAPHRASE]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert shown.stdout.startswith("n/1 ")
    assert "still being embedded" not in shown.stderr


def test_a_one_line_edit_keeps_the_other_vectors(tmp_path, server):
    sections = [f"## Part {n}\n\n" + f"Sentence {n} about the build cache and its keys. " * 15 for n in range(12)]
    with Server(tmp_path) as running:
        agent = running.agent()
        agent.write(path="long", body="\n\n".join(sections))
        running.wait_for_vectors()
        before = {row.hash for row in stored(running)}
        with running.services.database.write() as connection:  # a mark that embedding again would wipe
            connection.execute(passages.update().values(vector=stored(running)[0].vector))
        mark = stored(running)[0].vector
        sections[6] += "One more line."
        agent.write(path="long", body="\n\n".join(sections))
        after = wait_until(lambda: all(row.vector for row in stored(running)) and stored(running), "vectors")
        assert 0 < len({row.hash for row in after} - before) <= 2 < len(after)
        assert all((row.vector == mark) == (row.hash in before) for row in after)


@pytest.mark.parametrize("step", ["embed", "passages"])
def test_work_begun_before_a_restore_is_not_stored_after_it(tmp_path, server, database_url, monkeypatch, step):
    for name, body in (("other", "The lift is serviced in May."), ("own", NOTE["body"])):
        url = database_url if name == "own" else None
        with Server(tmp_path / name, database_url=url, embedding_model="none") as source:
            source.agent().write(path="n/1", body=body)
        with Services(Settings(data_dir=source.settings["data_dir"], database_url=url)) as services:
            components = services.memory.components
            embedder = components.model.get()
            if step == "embed":
                components.backlog.adopt(embedder, threading.Event())
            if name == "other":
                backup.back_up(services.database, tmp_path / "other.gz")
                continue

            def after_a_restore(*text, real=getattr(embedder, step), database=services.database, **options):  # noqa: B008
                backup.restore(database, tmp_path / "other.gz", replace=True)
                return real(*text, **options)

            monkeypatch.setattr(embedder, step, after_a_restore)
            if step == "embed":
                components.backlog.embed_batch(embedder)
            else:
                components.backlog.adopt(embedder, threading.Event())
            with services.database.read() as connection:
                assert set(connection.scalars(select(passages.c.vector))) == ({None} if step == "embed" else set())


def test_an_outage_of_the_model_counts_against_no_passage(tmp_path, server, monkeypatch):
    def unreachable(*_, **__):
        raise ModelUnavailable("The endpoint does not answer.")

    with Server(tmp_path, embedding_model="none") as source:
        source.agent().write(**NOTE)
    with Services(Settings(data_dir=source.settings["data_dir"])) as services:
        monkeypatch.setattr(services.memory.components.model.get(), "embed", unreachable)
        with pytest.raises(ModelUnavailable):
            services.memory.embed_some()
        with services.database.read() as connection:
            assert set(connection.execute(select(passages.c.vector, passages.c.failures))) == {(None, 0)}
