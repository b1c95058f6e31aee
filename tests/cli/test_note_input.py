"""What the commands make of a note as it comes in."""

from tests.support.machine import teammate


def test_an_import_is_titled_by_its_file_and_input_may_name_its_encoding(server, tmp_path):
    ann = teammate(server, tmp_path)
    ann.put({"Places/Kyoto.md": "![[Map.base]]\n\n## Trips\n\nGo in April."})
    ann.run("ingest", "Places")
    assert ann.agent.read(path="places/kyoto")["title"] == "Kyoto"
    assert "--encoding" in ann.run("write", "owner", stdin="Paweł".encode("cp1250"), code=1).stderr
    ann.run("write", "owner", "--encoding", "cp1250", stdin="Paweł".encode("cp1250"))
    assert ann.agent.read(path="owner")["body"] == "Paweł"
