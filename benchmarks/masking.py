"""How many made-up secrets are masked, and how much real text is touched.

    python -m benchmarks.masking --sections sections.jsonl.xz --sources FOLDER... --half report --show

A secret counts only if exactly its own characters are masked. Sections and files are split in two by a hash of their
names: work on the rules with `--half tune`, and quote `--half report`.
"""

import argparse
import json
import lzma
import random
import time
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.unseen_secrets import UNSEEN_FORMS
from mimir import redact
from mimir.redact.finding import find_secrets
from tests.support.made_up_secrets import FORMS, make

DRAWS = 100
SOURCE_SUFFIXES = {".py", ".js", ".ts", ".go", ".rs", ".java", ".c", ".h", ".pm", ".sh", ".yaml", ".yml", ".toml"}
LARGEST_SOURCE = 100_000


def measure_forms(name: str, forms: list[str], show: bool) -> None:
    draws = random.Random(1)
    caught = {}
    for form in forms:
        samples = [make(form, draws) for _ in range(DRAWS)]
        caught[form] = sum(redact.scan(text)[0] == masked for text, masked in samples)
        if show and caught[form] < 0.97 * DRAWS:
            print(f"  {caught[form]:3} of {DRAWS}: {form!r}")
    print(f"{name}: {sum(caught.values()) / DRAWS / len(forms):.1%} masked exactly, over {len(forms)} forms")


def measure_texts(name: str, texts: Iterable[tuple[str, str]], show: bool) -> None:
    total = touched = size = 0
    seconds = 0.0
    for origin, text in texts:
        started = time.process_time()
        spans = find_secrets(text)
        seconds += time.process_time() - started
        total, touched, size = total + 1, touched + bool(spans), size + len(text)
        if show and spans:
            start, end = spans[0]
            print(f"  {origin[-30:]}: {text[max(0, start - 40) : start]!r} {text[start:end][:60]!r}")
    rate = 1000 * touched / total
    print(
        f"{name}: {touched} of {total:,} touched ({rate:.2f} in 1,000), at {size / seconds / 1e6:.0f} MB a CPU second"
    )


def in_half(name: str, half: str) -> bool:
    return zlib.crc32(name.encode()) % 2 == (half == "report")


def sections(file: Path, half: str) -> Iterator[tuple[str, str]]:
    with lzma.open(file, "rt", encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            if in_half(row["_id"].partition("#")[0], half):  # a document's sections stay together
                yield row["_id"], row["text"]


def sources(folders: list[Path], half: str) -> Iterator[tuple[str, str]]:
    for file in (file for folder in folders for file in sorted(folder.rglob("*"))):
        is_wanted = file.suffix in SOURCE_SUFFIXES and in_half(f"{file.parent.name}/{file.name}", half)
        if is_wanted and file.is_file() and 0 < file.stat().st_size <= LARGEST_SOURCE:
            yield str(file), file.read_text(encoding="utf-8", errors="replace")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sections", type=Path)
    parser.add_argument("--sources", type=Path, nargs="+")
    parser.add_argument("--half", choices=["tune", "report"], default="report")
    parser.add_argument("--show", action="store_true", help="list each miss and each text that was touched")
    options = parser.parse_args()
    measure_forms("Forms that the rules were written for", FORMS, options.show)
    if options.half == "report":
        measure_forms("Forms written afterwards", UNSEEN_FORMS, options.show)
    if options.sections:
        measure_texts("Sections", sections(options.sections, options.half), options.show)
    if options.sources:
        measure_texts("Source files", sources(options.sources, options.half), options.show)


if __name__ == "__main__":
    main()
