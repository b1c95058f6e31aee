"""Drives an index the way the memory service does."""

from mimir.contract.markdown import describe
from mimir.search.documents import Document
from mimir.search.duplicates import similar
from mimir.search.index import PassageVector, ProjectIndex
from mimir.search.ranking import rank

NOTES = {
    "auth/tokens": "Refresh tokens are rotated on every use and expire after thirty days.",
    "db/migrations": "Schema changes go through Alembic. Never edit a migration that has been merged.",
    "ci/flaky": "The browser tests fail at random when the runner has less than 4 GB of memory.",
    "deploy/rollback": "To undo a bad release, redeploy the previous image tag from the pipeline page.",
    "style/money": "Store amounts as integer cents, because floats lose precision.",
    "ops/logs": "Logs are shipped to Loki and kept for two weeks.",
}
PARAPHRASES = {
    "how long does a login stay valid": "auth/tokens",
    "altering database tables": "db/migrations",
    "why does the end-to-end suite break intermittently": "ci/flaky",
    "revert a broken deployment": "deploy/rollback",
    "which type for currency values": "style/money",
}
UNRELATED = ["best recipe for banana bread", "who won the 1998 world cup?", "go ahead", "what is the tallest mountain"]


class Project:
    def __init__(self, embedder):
        self.embedder = embedder
        self.index = ProjectIndex()
        self.documents = {}
        self.clock = 0

    def write(self, path, body, *, title=None, imported=False, cites=(), passages=None):
        """Returns the paths that `similar` names. `passages` limits how many are embedded."""
        self.clock += 1
        derived, summary = describe(body, path)
        memory_id = self.documents[path].id if path in self.documents else self.clock
        document = Document(memory_id, path, title or derived, summary, body, self.clock, imported, cites)
        self.documents[path] = document
        vectors = [
            PassageVector(memory_id, passage.start, passage.end, self.embedder.embed(passage.text))
            for passage in (self.embedder.passages(document.title, summary, body) if self.embedder else [])[:passages]
        ]
        self.index.put([document])
        self.index.add_vectors(vectors)
        return self.paths(similar(self.index, document, vectors[0].vector if vectors else None))

    def fill(self, notes):
        for path, body in notes.items():
            self.write(path, body)
        return self

    def hits(self, query, **options):
        return rank([self.index], query, self.embedder, **options)

    def search(self, query, **options):
        return self.paths(hit.memory_id for hit in self.hits(query, **options))

    def confident(self, query):
        """The paths of the hits that are not weak."""
        return self.paths(hit.memory_id for hit in self.hits(query) if not hit.weak)

    def paths(self, ids):
        by_id = {document.id: path for path, document in self.documents.items()}
        return [by_id[memory_id] for memory_id in ids]
