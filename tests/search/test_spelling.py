import unicodedata

import pytest

from mimir.search import analysis
from mimir.search.languages import unreadable
from mimir.search.spelling import Respelling, respell
from tests.search.projects import NOTES

STORED = {
    **NOTES,
    "infra/cluster": "Everything is scheduled on Kubernetes.",
    "infra/state": "Terraform state is kept in an S3 bucket.",
    "de/a": "Die Datenbankverbindung wird nach zehn Minuten getrennt.",
    "de/b": "Der Schlüssel für die Verwaltung liegt im Tresor.",
    "de/c": "Der Anwendungsserver startet jede Nacht neu.",
    "ar/a": "يتم تشغيل الخادم كل صباح",
    "ar/b": "نحفظ نسخة احتياطية أسبوعيا",
    "he/a": "השרת מופעל בכל בוקר",
    "he/b": "הקבצים נשמרים בענן",
}


@pytest.mark.parametrize(
    ("query", "path"),
    [
        ("kuberentes", "infra/cluster"),
        ("kubernets", "infra/cluster"),
        ("where is the terrafrom state", "infra/state"),
        ("alembik", "db/migrations"),
        ("migra", "db/migrations"),
        ("rota", "auth/tokens"),
        ("kub", "infra/cluster"),
        ("browser tes", "ci/flaky"),
        ("Terraform 状态文件保存在哪里", "infra/state"),
        ("где хранится состояние Terraform", "infra/state"),
        ("Datenbank", "de/a"),
        ("Verbindung", "de/a"),
        ("Server", "de/c"),
        ("Schlüsselverwaltung", "de/b"),
        ("Verwaltungsschlüssel", "de/b"),
        ("خادم", "ar/a"),
        ("للخادم", "ar/a"),
        ("النسخة", "ar/b"),
        ("שרת", "he/a"),
        ("בשרת", "he/a"),
        ("ענן", "he/b"),
    ],
)
def test_typos_beginnings_compounds_and_mixed_scripts(stored, query, path):
    assert stored(STORED).search(query)[:1] == [path]


def test_a_word_as_asked_comes_before_its_variants(either):
    either.fill({"part": "Die Datenbankverbindung ist langsam.", "whole": "Die Datenbank ist langsam."})
    assert either.search("Datenbank") == ["whole", "part"]


def test_a_common_word_is_not_taken_for_a_typo_or_a_part(project):
    project.fill({"a": "Take a break every hour.", "b": "Email goes through a transport queue."})
    for word in ("bread", "sport"):
        assert respell([project.index], word, project.embedder.knows) == Respelling(word, {})
    assert respell([project.index], "a braek", project.embedder.knows).text == "a break"


def test_an_identifier_is_not_corrected(either):
    assert either.fill({"a": "Call kubernetes() first."}).confident("kuberentes_v2") == []


def test_the_words_of_a_removed_memory_are_no_longer_offered(either):
    either.fill({**NOTES, "old": "Everything is scheduled on Kubernetes.", "typo": "See kubernetis."})
    either.index.remove([either.documents["old"].id])
    assert either.search("kubernetes")[0] == "typo"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("¿dónde se guardan los registros?", True),
        ("Wie lange werden die Protokolle aufbewahrt", True),
        ("combien de temps les journaux sont-ils conservés", True),
        ("日志保存多久", True),
        ("Terraform 状态文件保存在哪里", True),
        ("how long are the logs kept", False),
        ("kubectl rollout restart", False),
        ("pgbouncer prepared statements workaround", False),
        ("the café's wifi password", False),
        ("ERR_7042 =>", False),
    ],
)
def test_which_queries_an_english_model_cannot_read(model, query, expected):
    assert unreadable(query, model) == expected


def test_the_steps_that_take_quadratic_time_never_get_a_long_input(monkeypatch):
    normalize, runs = unicodedata.normalize, []

    def measured(form, text):
        result = normalize(form, text)
        runs.extend("".join("x" if unicodedata.combining(letter) else " " for letter in result).split())
        return result

    monkeypatch.setattr(unicodedata, "normalize", measured)
    for marks in ("\u0301\u0316", "\u1dc0\u20d2", "\uff9e\u0316", "\u0f73\u0f71"):
        analysis.terms("a" + marks * 2000)
    assert 0 < max(map(len, runs)) < 100
    assert analysis.stem("ay" * 100 + "ing") == "ay" * 100 + "ing"
