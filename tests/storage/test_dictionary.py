from tests.support.faults.dictionary import dictionary


def test_two_processes_agree_with_a_dictionary(tmp_path, database_url):
    outcomes = dictionary(tmp_path, database_url, examples=12)["by outcome"]
    assert set(outcomes) == {"ok", "forbidden", "not_found", "conflict", "invalid_params"}
