"""Several processes on one database, and one that dies."""

from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from itertools import count

from tests.support.harness import Server, wait_until


def test_a_second_process_sees_a_write_in_its_next_search(tmp_path, server, database_url):
    with Server(tmp_path, database_url=database_url) as one, Server(tmp_path, database_url=database_url) as two:
        writer = one.agent()
        reader = writer.at(port=two.port)
        for animal in ("walrus", "penguin", "ostrich"):
            writer.write(path=f"zoo/{animal}", body=f"Feed the {animal} at noon.")
            assert reader.found(animal)[0] == f"zoo/{animal}"
        writer.write(path="n/1", title="One", summary="A note.", body="Credentials expire after ninety days. " * 20)
        assert reader.found("how long are passwords valid")[0] == "n/1"
        writer.delete(path="zoo/walrus")
        assert "zoo/walrus" not in reader.found("walrus")


def test_kill_9_loses_nothing_acknowledged(tmp_path, database_url):
    acknowledged = []

    def write_until_it_dies(writer):
        for number in count():
            try:
                acknowledged.append(agent.write(path=f"w{writer}/{number}", body=f"note w{writer}/{number}")["path"])
            except (OSError, HTTPException):
                return

    with Server(tmp_path, database_url=database_url, embedding_model="none") as running:
        agent = running.agent()
        with ThreadPoolExecutor(4) as pool:
            writers = pool.map(write_until_it_dies, range(4))
            try:
                wait_until(lambda: len(acknowledged) > 40, "writes")
            finally:
                running.kill()
            list(writers)
        running.start()
        assert [agent.read(path=path)["body"] for path in acknowledged] == [f"note {path}" for path in acknowledged]
