"""A checkout's default branch, which holds the code that the whole team has."""

import io
import os
from collections import defaultdict
from collections.abc import Iterable

from mimir.agents.git.checkout import Checkout, records
from mimir.agents.git.citations import LARGEST_FILE, UNREADABLE, file_name, ignored_by_git, judge
from mimir.contract.arguments import Cite, StaleCite
from mimir.contract.paths import folders_of

_USUAL_NAMES = ("main", "master", "trunk", "develop")


class DefaultBranch:
    """How the checkout stands to its default branch, as last fetched. It asks no remote."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        remotes = dict.fromkeys([checkout.remote[0] if checkout.remote else "origin", "origin"])
        prefixes = [*(f"refs/remotes/{remote}/" for remote in remotes), "refs/heads/"]
        shape = "--format=%(refname) %(objectname) %(symref) %(committerdate:unix) %(HEAD)"
        listed = checkout.git("for-each-ref", shape, *prefixes)
        refs = {ref: fields for ref, *fields in (line.split(" ", 4) for line in listed.split("\n") if line)}
        current = next((ref for ref, (*_, mark) in refs.items() if mark == "*"), "")
        self.checked_out = current.removeprefix("refs/heads/")  # empty if no branch is, or it has no commit
        self.commit = (
            refs[current][0] if current else checkout.git("rev-parse", "-q", "--verify", "HEAD", ok=(0, 1)).strip()
        )
        names = [refs[f"{prefix}HEAD"][1].removeprefix(prefix) for prefix in prefixes if f"{prefix}HEAD" in refs]
        names.append(os.environ.get("CI_DEFAULT_BRANCH", ""))
        names += [name for prefix in prefixes for name in _USUAL_NAMES if prefix + name in refs]
        if not checkout.remote and len(refs) == 1:
            names.append(self.checked_out)
        self.name = next(filter(None, names), "main")
        self.tips = {ref: refs[ref][0] for prefix in prefixes if (ref := prefix + self.name) in refs}
        self.tip = next(iter(self.tips.values()), None)  # the remote's, if it has been fetched
        fetched = next((ref for ref in self.tips if ref.startswith("refs/remotes/")), None)
        self.committed_at = int(refs[fetched][2] or 0) if fetched else 0  # in seconds

    @property
    def is_worked_on_alone(self) -> bool:
        """True on a default branch that was never pushed or fetched, where no one else can have other files."""
        return not self.tip or (self.checked_out == self.name and len(self.tips) == 1)

    def stale_cites(self, cites: Iterable[Cite]) -> dict[Cite, StaleCite]:
        """Judges citations against the branch's files, as `citations.stale_cites` does against the working tree."""
        by_name = defaultdict(list)
        for cite in set(cites):
            if (name := file_name(self._checkout, cite.file)) and "\n" not in name:
                by_name[name].append(cite)
        stale: dict[Cite, StaleCite] = {}
        files = self.files(by_name)
        absent = {name for name, data in files.items() if data is None}
        for name in files.keys() - ignored_by_git(self._checkout, absent) - self._in_submodules(absent):
            stale |= judge(by_name[name], files[name])
        return stale

    def files(self, names: Iterable[str]) -> dict[str, bytes | None]:
        """The bytes of each file on the branch, or None where it has no such file."""
        wanted = list(names)
        if not wanted or not self.tip:
            return {}
        asked = "".join(f"{self.tip}:{name}\n" for name in wanted)
        reply = io.BytesIO(
            os.fsencode(self._checkout.git("cat-file", "--batch=%(objecttype) %(objectsize)", stdin=asked))
        )
        found: dict[str, bytes | None] = {}
        for name in wanted:
            kind, _, size = reply.readline().strip().rpartition(b" ")
            data = reply.read(int(size) + 1)[:-1] if size.isdigit() else None
            found[name] = data if data is None or (kind == b"blob" and len(data) <= LARGEST_FILE) else UNREADABLE
        return found

    def _in_submodules(self, names: set[str]) -> set[str]:
        root = self._checkout.root
        return {name for name in names if any(os.path.lexists(root / each / ".git") for each in folders_of(name))}

    def modified_files(self) -> set[str]:
        """The branch's files that the working tree has changed or does not track."""
        if not self.tip:
            return set()
        return set(
            records(
                self._checkout.git("diff", "-z", "--name-only", "--no-renames", "--diff-filter=DMT", self.tip, "--")
            )
        )
