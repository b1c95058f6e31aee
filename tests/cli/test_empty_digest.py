"""An empty digest says why it is empty."""

from tests.support.machine import call, teammate


def test_a_submodule_points_to_its_parents_memory(server, tmp_path):
    ann = teammate(server, tmp_path)
    shop, repo = ann.cwd, ann.agent.repo
    ann.agent.write(path="ops/port", body="The API listens on 8443.")
    library = ann.checkout("library", files={"a.py": ""})
    ann.commit()
    ann.cwd = shop
    ann.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib")
    ann.cwd = shop / "lib"
    ann.git("remote", "set-url", "origin", f"https://{repo}-library")
    assert f"submodule of {repo}," in ann.run("digest").stdout
    assert f"submodule of {repo}," in ann.run("hook").stdout
    own, parents = sorted(
        ann.bridge(call("memory_digest"), call("memory_digest", id=2, repo=repo)), key=lambda reply: reply["id"]
    )
    assert f"submodule of {repo}," in own["result"]["content"][0]["text"]
    assert "8443" in parents["result"]["text"]


def test_a_folder_that_does_not_exist_is_named(server, tmp_path):
    ann = teammate(server, tmp_path)
    ann.agent.write(path="ops/port", body="The API listens on 8443.")
    assert "There is no folder opps/." in ann.run("digest", "--prefix", "opps").stdout
    assert "nowhere" in ann.run("hook", "--dir", "nowhere").stdout
