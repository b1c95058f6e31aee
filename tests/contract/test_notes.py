"""Notes as each tool keeps them get the title, summary, kind and pin that their owners would expect."""

import pytest

from mimir.contract.arguments import File
from mimir.contract.files import parse_file
from mimir.contract.markdown import describe

NYGARD = (
    "# 4. Queues\n\nDate: 2026-01-01\n\n## Status\n\n{}\n\n## Context\n\nJobs pile up.\n\n## Decision\n\nUse SQS.\n"
)
NOTES = {
    "Places/Kyoto.md": (
        "---\ntags: [trip]\n---\n![[Map.base]]\n\n## Trips\n\nGo in [[2026-04|April]].",
        "Kyoto",
        "Go in April.",
    ),
    "kyoto.md": ("#travel #japan\n%% draft %%\nSee [[Nara]] too. ^a1b2c3", "kyoto", "See Nara too."),
    "Daily/2026-01-05.md": ("## Tasks\n> [!note] Ship it", "2026-01-05", "Ship it"),
    "Cafe\u0301 plan.md": ("Open at nine.", "Café plan", "Open at nine."),
    "Guide.md": ("# Setting up\nInstall it.", "Setting up", "Install it."),
    "README.md": ("Beta.\n\n# Shop\nIt sells.", "Shop", "Beta. It sells."),
    "deploy_rule.md": (
        "Never deploy on Fridays.\n## Why\nPagers.",
        "Never deploy on Fridays.",
        "Never deploy on Fridays. Pagers.",
    ),
    "pages/Sync.md": (
        "type:: [[Feature]]\ndescription:: Copies a [[graph]]\n\n- ## Usage\n\t- Click.",
        "Sync",
        "Copies a graph",
    ),
    "pages/ops___Why%3F.md": ("- Because.\n  id:: 1\n  :LOGBOOK:\n  CLOCK: [x]\n  :END:\n-", "ops/Why?", "Because."),
    "pages/x.md": ("title:: Real name\n\n- Text.", "Real name", "Text."),
    "journals/2026_01_05.md": ("- Met Ann.", "2026-01-05", "Met Ann."),
    "two.md": (
        "---\npermalink: two\n---\n\n---\nname: Dashboards\ndescription: Where\ntype: reference\n---\nText",
        "Dashboards",
        "Where",
    ),
    "rule.md": ("---\ntags: a\n---\n---\nNote: mind this.\n\n---\nText.", "Note: mind this.", "Note: mind this. Text."),
    "post.md": ('+++\ndate = 2026-01-01\ntitle = "Hello" # ours\n[extra]\ntitle = "No"\n+++\nText.', "Hello", "Text."),
    "dated.md": ("+++\ndate = 2026-01-01\n+++\n# Hi\nText.", "Hi", "Text."),
    "a.adoc": (
        "= Guide\nAnn Lee <a@b.io>\n:toc:\n\n// no\n[source]\n----\ncode\n----\n\nSee https://x.io[the *site*].",
        "Guide",
        "See the site.",
    ),
    "b.adoc": ("[[id]]\n=== Ports\n\ninclude::x.adoc[]\nUse 8443.", "Ports", "Use 8443."),
    "a.org": (
        ":PROPERTIES:\n:ID: 1\n:END:\n#+TITLE: Ports\n#+filetags: :ops:\n\n* Use\nRun =make= on [[id:2][the box]].",
        "Ports",
        "Run `make` on the box.",
    ),
    "b.org": ("* Ports :ops:\n#+begin_src sh\nls\n#+end_src\nUse *8443*.\n** More", "Ports", "Use 8443."),
    "inbox.org": ("* Milk\n* Eggs\nSix.", "inbox", "Six."),
    "memory/feedback_db.md": (
        "---\nname: no-mocks\ndescription: Use a real one\nmetadata:\n  type: feedback\n---\nText",
        "No mocks",
        "Use a real one",
        "convention",
    ),
    ".cursor/rules/go-style.mdc": (
        "---\ndescription: For Go\nglobs: **/*.go\nalwaysApply: true\n---\nBe brief.",
        "Go style",
        "For Go",
        "convention",
        True,
    ),
    ".cursor/rules/b.mdc": ("---\ndescription:\nalwaysApply: false\n---\n# B\nText.", "B", "Text.", "convention"),
    ".windsurf/rules/c.md": ("---\ntrigger: always_on\npinned: no\n---\n# C\nText.", "C", "Text.", "convention", False),
    "doc/0004-queues.md": (NYGARD.format("Accepted"), "4. Queues", "Accepted. Use SQS.", "decision"),
    "doc/0005-queues.md": (
        NYGARD.format("Accepted\n\nSuperseded by [9. Kafka](9.md)"),
        "4. Queues (superseded)",
        "Superseded by 9. Kafka. Use SQS.",
        "decision",
    ),
    "madr.md": (
        "---\nstatus: rejected\n---\n# Go\n## Decision Outcome\nChosen: Go.",
        "Go (rejected)",
        "Rejected. Chosen: Go.",
        "decision",
    ),
    "adr/7.md": (
        "# Go\n\n- **Status:** Proposed\n\n## Context\nIt is slow.",
        "Go (proposed)",
        "Proposed. It is slow.",
        "decision",
    ),
    "adr/8.adoc": ("= Go\n\n== Status\n\nAccepted\n\n== Decision\n\nUse Go.", "Go", "Accepted. Use Go.", "decision"),
    "adr/README.md": ("# Decisions\nAll of them.", "Decisions", "All of them."),
    "blog.md": ("---\nstatus: draft\nkind: Deployment\n---\n# Post\nText.", "Post", "Text."),
}


@pytest.mark.parametrize("name", NOTES)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_a_note_reads_as_its_owner_would_expect(name, saved):
    body, *expected = NOTES[name]
    memory = parse_file(File(name, saved(body)))
    found = [*describe(memory.body, memory.path, name), memory.kind, memory.pinned]
    assert found == [*expected, None, None][:4]


@pytest.mark.parametrize(
    ("name", "text", "title", "summary"),
    [
        ("log.adoc", "log(1)\n======\n\nNAME\n----\nlog - Show logs\n\nUSE\n---\n", "log(1)", "log - Show logs."),
        ("a.adoc", "= Install {product}\n:product: Shop\n\n. Unpack {product}.\n", "Install Shop", "Unpack Shop."),
        ("a.org", "#+title: On =ttl=\n* Contents\n- [[#a][Intro]]\n* Intro\nA week.\n", "On `ttl`", "A week."),
        ("post.md", '{\n  "title": "Caching",\n  "draft": true\n}\n\nFor a day.\n', "Caching", "For a day."),
        ("adr/7.md", "# Queues\n## Context\nJobs pile up.\n## Decision\nUse SQS.\n", "Queues", "Use SQS."),
    ],
)
def test_less_common_markup_gives_a_clean_title_and_summary(name, text, title, summary):
    assert describe(text, name, name) == (title, summary)
