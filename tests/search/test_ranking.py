import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mimir.search.candidates import Scope, retrieve
from mimir.search.index import ProjectIndex
from mimir.search.ranking import rank
from mimir.search.signals import ranking_signals
from mimir.search.weights import fitted
from tests.search.projects import NOTES, PARAPHRASES, UNRELATED, Project


@pytest.fixture(scope="module")
def notes(model):
    return Project(model).fill(NOTES)


@pytest.mark.parametrize(("query", "path"), PARAPHRASES.items())
def test_a_paraphrase_finds_its_note_among_others_and_alone(notes, project, query, path):
    assert notes.search(query)[0] == path
    assert project.fill({path: NOTES[path]}).search(query) == [path]


@pytest.mark.parametrize(
    "query",
    ["best recipe for banana bread", "who won the 1998 world cup?", "zxqv", "今天天气怎么样", "", " \n", "%%"],
)
def test_an_unrelated_query_gives_nothing_or_a_few_weak_hits(stored, query):
    hits = stored({**NOTES, "zh": "数据库连接池的大小是二十"}).hits(query)
    assert [hit for hit in hits if not hit.weak] == []
    assert len(hits) <= 5


def test_a_question_in_other_words_is_not_told_that_nothing_is_stored(project):
    others = {f"n/{n}": f"Service {n} restarts every night and writes its logs to the shared volume." for n in range(8)}
    project.fill({**NOTES, **others, "tools/admin": "The admin panel is a Retool app."})
    assert "tools/admin" in project.search("what do support staff use to look up an account")


def test_a_question_in_the_notes_words_leans_on_keywords_more_than_a_terse_query(notes):
    def lean(query):
        signals = ranking_signals(retrieve([notes.index], query, notes.embedder, Scope(), 10))
        return fitted().hybrid.score.lean.total(signals)[0]

    assert lean("for how long are the logs kept in Loki?") > lean("log retention period")


def test_relevance_compares_across_queries(notes):
    best = [max((hit.relevance for hit in notes.hits(query)), default=0) for query in (*UNRELATED, *PARAPHRASES)]
    assert max(best[: len(UNRELATED)]) < min(best[len(UNRELATED) :])
    assert notes.hits("when do refresh tokens expire")[0].relevance > 0.8


@pytest.mark.parametrize("place", [3, 17, 30])
@pytest.mark.parametrize(
    ("sentence", "query"),
    [
        ("The spare office key is kept behind the fire extinguisher.", "how do I get in when the door is locked"),
        ("Refunds above 500 euros need a manager's signature.", "who approves giving a customer their money back"),
    ],
)
def test_one_sentence_in_a_long_runbook_is_found_by_a_paraphrase(project, place, sentence, query):
    steps = [f"Drain node {n}, wait for its pods to move, upgrade the kubelet and check the node." for n in range(30)]
    body = "# Cluster upgrade\n\n" + " ".join([*steps[:place], sentence, *steps[place:]])
    hits = project.fill({**NOTES, "runbook": body}).hits(query)[:2]
    assert sentence in [body[hit.start : hit.end] for hit in hits]


@pytest.mark.parametrize(
    "names",
    [
        ["ERR_7042", "ERR_7043", "ERR_70421", "ERR_7042_RETRY", "WARN_7042"],
        ["atomic_write_json", "atomic_write", "atomic_write_json_v2", "write_json_atomic", "atomicWriteJson"],
        ["2026.4.10", "2026.10.4", "2026.4.1", "2026.4.10.1", "2026.4.100"],
        ["getUser", "getUsers", "getUserId", "get_user"],
        ["--no-cache", "--no-cache-dir", "--cache-dir"],
    ],
)
def test_an_exact_identifier_comes_first_among_look_alikes(either, names):
    for number, name in enumerate(names):
        either.write(f"n/{'abcde'[number]}", f"We looked into `{name}` after the outage.")
    for number, name in enumerate(names):
        assert either.search(name)[0] == f"n/{'abcde'[number]}"
        if not name.startswith("-"):
            assert either.search(f"what do we know about {name}?")[0] == f"n/{'abcde'[number]}"


def test_one_buried_mention_beats_a_page_about_the_look_alike(either):
    either.write("errors", "# ERR_7043\nERR_7043 is an error. Err on the safe side with 7042 retries of ERR_7043.")
    either.write("diary", "Lunch was late again today. " * 200 + "Saw ERR_7042 once.")
    assert either.search("err_7042")[0] == "diary"


@pytest.mark.parametrize(
    ("query", "body"),
    [
        ("atomic write", "Call utils.atomic_write_json() to save."),
        ("atomic_write_json", "Call utils.atomic_write_json() to save."),
        ("http server", "Subclass HTTPServerBase here."),
        ("github", "We host on GitHub."),
        ("PostgreSQL", "we host on postgresql"),
        ("2026.4.10", "Pinned to pkg-v2026.4.10.tar.gz"),
        ("MAX_SIZE", r"Raise MAX\_SIZE first."),
        ("caching", "Responses are cached."),
        ("write", "It was written twice."),
        ("cafe", "Meet at the café."),
        ("café", "Meet at the cafe\u0301."),
        ("STRASSE", "Die Straße ist gesperrt."),
        ("连接池", "数据库连接池的大小是二十"),
        ("猫", "我们的猫很可爱"),
        ("redis", "我们使用Redis作为缓存"),
        ("デプロイ", "本番環境へのデプロイは金曜日に行わない"),
        ("ﾃﾞﾌﾟﾛｲ", "本番環境へのデプロイは金曜日に行わない"),
        ("배포", "금요일에는 배포를 하지 않습니다"),
        ("ฐานข้อมูล", "เราใช้ฐานข้อมูลใหม่"),
        ("миграция", "Миграции запускаются вручную."),
        ("डेटाबेस", "हम नया डेटाबेस उपयोग करते हैं।"),
        ("to be or not to be", "To be, or not to be."),
        ("=>", "Prefer (x)=>{} here."),
        ("`=>`", "Prefer x => y here."),
        ("?.", "Use user()?.name here."),
        ("&&", "Chain with a&&b."),
        ("→", "Draft→review."),
        ("🚀", "Ship it 🚀"),
        ('title:"half (open AND', "The half open title."),
    ],
)
def test_forms_of_a_word_find_each_other(either, query, body):
    either.fill({**NOTES, "decoy": "Is a = b > c? Yes. Q & A", "target": body})
    assert either.search(query)[0] == "target"


def test_punctuation_finds_only_what_contains_it(either):
    either.fill({"arrow": "x => y", "apart": "x = y > z", "cpp": "Written in C++.", "c": "Written in C."})
    assert either.search("=>") == ["arrow"]
    assert either.search("C++")[0] == "cpp"


def test_words_of_the_path_count(either):
    assert either.fill({**NOTES, "billing/stripe-webhooks": "Verify first."}).search("stripe") == [
        "billing/stripe-webhooks"
    ]


def test_a_prefix_matches_whole_segments_and_filters_before_the_cut(either):
    for number in range(70):
        either.write(f"author/{number}", f"Token rotation, token rotation {number}.")
    either.fill({"auth": "Some words on a token.", "auth/deep/x": "Another token note.", "x/auth": "Token."})
    assert set(either.search("token rotation", prefix="auth", limit=2)) == {"auth", "auth/deep/x"}
    assert either.search("token", prefix="auth/deep/x") == ["auth/deep/x"]
    assert either.search("token", prefix="aut") == []
    assert len(either.search("token rotation", limit=50)) == 50


def test_several_indexes_rank_as_one_would(model, notes):
    items = list(NOTES.items())
    parts = [Project(model).fill(dict(items[:1])), Project(model), Project(model).fill(dict(items[1:]))]
    for query in [*PARAPHRASES, "tokens expire after weeks of logs"]:
        hits = rank([part.index for part in parts], query, model)
        assert [parts[hit.source].paths([hit.memory_id])[0] for hit in hits] == notes.search(query)
        assert [hit.score for hit in hits] == pytest.approx([hit.score for hit in notes.hits(query)], abs=1e-4)


def test_the_end_of_a_long_memory_is_found_by_meaning(project):
    week = "The team reviewed its tickets, tidied the backlog and planned the sprint. " * 8
    body = "".join(f"## Week {number}\n\n{week}\n\n" for number in range(20))
    body += "## Last\n\nThe office cat is fed salmon every morning by the receptionist.\n"
    project.fill({**NOTES, "journal": body})
    hit = project.hits("who gives our pet its breakfast")[0]
    assert project.paths([hit.memory_id]) == ["journal"]
    assert "salmon" in body[hit.start : hit.end]


@pytest.mark.parametrize("passages", [0, 1])
def test_a_memory_that_awaits_its_vectors_is_found_by_keyword(project, passages):
    project.fill(NOTES)
    body = "The quarter went well for everybody. " * 40 + "Kafka consumers lag when the tokens topic is compacted."
    project.write("new", body, passages=passages)
    assert project.search("kafka consumers lag on tokens")[0] == "new"
    assert project.search("why is kafka slow and lagging")[0] == "new"


def test_nothing_to_search(model):
    assert rank([], "port", model) == rank([ProjectIndex()], "port", model) == []


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=12) | st.sampled_from([*NOTES.values(), "=>", "a_b", "\0"]), max_size=6))
def test_any_query_gives_distinct_hits_with_falling_scores(notes, words):
    hits = notes.hits(" ".join(words), limit=4)
    scores = [hit.score for hit in hits]
    assert len({hit.memory_id for hit in hits}) == len(hits) <= 4
    assert scores == sorted(scores, reverse=True)
    assert all(0 <= score <= 1 for score in scores)


def test_the_longest_query(notes):
    query = " ".join(f"w{number}" for number in range(800))
    assert notes.confident(query[:4096]) == []
    assert notes.search((NOTES["ops/logs"] + " ") * 80)[0] == "ops/logs"


def test_only_and_exclude_filter_before_the_cut(either):
    for number in range(70):
        either.write(f"n/{number}", f"Token rotation, token rotation {number}.")
    either.fill({"a": "Some words on a token.", "b": "Another token note."})
    a, b = (either.documents[path].id for path in "ab")
    assert set(either.search("token", only=[{a, b, 999}], limit=2)) == {"a", "b"}
    assert either.search("token", only=[{a, b}], exclude={a, 999}) == ["b"]
    assert either.search("token", only=[set()]) == []
