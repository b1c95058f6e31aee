from tests.support.harness import fails


def files(**bodies):
    return [{"path": f"{name}.md", "body": body} for name, body in bodies.items()]


def counts(result):
    return result["written"], result["unchanged"], len(result["skipped"])


def test_front_matter_is_read_and_ingest_repeats(agent):
    body = "---\ntitle: Use tabs\nsummary: Always\nkind: convention\npinned: true\ncites: [a.py]\n---\nText"
    sent = [{"path": "Docs/My Rule.md.md", "body": body, "source": "Docs/My Rule.md.md"}, *files(plain="Plain")]
    assert counts(agent.ingest(files=sent, path_prefix="in")) == (2, 0, 0)
    assert counts(agent.ingest(files=sent, path_prefix="in")) == (0, 2, 0)
    memory = agent.read(path="in/docs/my-rule.md")
    assert [memory[key] for key in ("title", "summary", "kind", "pinned")] == ["Use tabs", "Always", "convention", True]
    assert (memory["body"], memory["cites"]) == (body, [{"file": "Docs/My Rule.md.md"}, {"file": "a.py"}])
    assert agent.read(path="in/plain")["kind"] == "import"


def test_bad_files_are_skipped_and_the_rest_land(agent):
    sent = files(good="fine", binary="a\0b", empty="\n", huge="x" * 1_048_577, Good="clash")
    result = agent.ingest(files=[*sent, {"path": "../up.md", "body": "x"}])
    reasons = {skip["path"]: skip["reason"] for skip in result["skipped"]}
    causes = {"binary.md": "NUL", "empty.md": "empty", "huge.md": "1,048,576", "Good.md": "good.md", "../up.md": "'..'"}
    assert reasons.keys() == causes.keys()
    assert all(cause in reasons[path] for path, cause in causes.items())
    assert agent.read(path="good")["body"] == "fine"


def test_an_ingest_undoes_nobodys_work_unless_told(agent):
    agent.ingest(files=files(edited="1", deleted="1", superseded="1", untouched="1"))
    agent.write(path="edited", body="mine")
    agent.write(path="written", body="mine", supersedes=["superseded"])
    agent.delete(path="deleted")
    again = files(edited="2", deleted="2", superseded="2", untouched="2", written="2")
    assert counts(agent.ingest(files=again)) == (1, 0, 4)
    assert agent.paths() == ["edited", "untouched", "written"]
    assert counts(agent.ingest(files=again, overwrite=True)) == (4, 1, 0)
    assert agent.read(path="edited", version=2)["body"] == "mine"


def test_a_pin_taken_out_of_the_file_goes(agent):
    agent.ingest(files=files(a="---\npinned: true\n---\nx"))
    agent.ingest(files=files(a="x"))
    assert "pinned" not in agent.read(path="a")


def test_prune_spares_edits_and_a_returning_file_comes_back(agent):
    agent.ingest(files=files(a="1", b="1"))
    agent.write(path="b", body="edited")
    assert agent.prune(paths=["a", "b"])["count"] == 1
    assert agent.paths() == ["b"]
    assert counts(agent.ingest(files=files(a="1"))) == (1, 0, 0)


def test_too_many_files(agent):
    with fails("too_large", "500"):
        agent.ingest(files=[{"path": f"{number}", "body": "x"} for number in range(501)])


def test_a_bibliography_under_cites_is_passed_over(agent):
    body = "---\ncites: ['https://doi.example/1', '@key', {author: A, year: 1}, src/a.py]\n---\nText"
    assert counts(agent.ingest(files=files(paper=body))) == (1, 0, 0)
    assert agent.read(path="paper")["cites"] == [{"file": "src/a.py"}]
