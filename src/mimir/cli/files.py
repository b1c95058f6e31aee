"""Notes in, Markdown out."""

import sys
from collections import Counter
from pathlib import Path

import click

from mimir.agents.client.api import Client
from mimir.agents.errors import CheckoutError
from mimir.agents.files import exporting
from mimir.agents.files.discovery import Source
from mimir.agents.files.importing import Import
from mimir.agents.git.checkout import Checkout
from mimir.cli.checkout import (
    count,
    emit,
    emit_json,
    finish_embedding,
    json_option,
    note,
    prefix_option,
    scope_options,
    wait_out_rate_limits,
    with_client,
)
from mimir.contract.paths import normalize_prefix
from mimir.contract.results import Skipped
from mimir.contract.text import check_encoding


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, readable=False, path_type=Path))
@click.option("--prefix", "--path-prefix", "prefix", metavar="PATH", help="Put the memories under this path.")
@click.option(
    "--overwrite", is_flag=True, help="Also replace edited memories and other files' imports, and revive deleted ones."
)
@click.option(
    "--prune", is_flag=True, help="Delete unedited imports from these folders whose file is gone, empty or ignored."
)
@click.option("--untracked", is_flag=True, help="Also take the notes that git does not track.")
@click.option("--encoding", metavar="NAME", help="For the files that are not UTF-8, such as cp1252 or shift_jis.")
@click.option("--dry-run", is_flag=True, help="List each file with its path or why it is left out. Change nothing.")
@json_option
@scope_options
def ingest(
    paths: tuple[Path, ...],
    prefix: str | None,
    overwrite: bool,
    prune: bool,
    untracked: bool,
    encoding: str | None,
    dry_run: bool,
    as_json: bool,
    repo: str | None,
    project: str | None,
    url: str | None,
    local: bool,
) -> None:
    """Import files and folders of notes: Markdown, rules, AsciiDoc, Org, .rst and text. Run it again for changes.

    Example: mimir ingest AGENTS.md docs/decisions --prune
    """
    check_encoding(encoding)
    first = paths[0] if paths[0].is_dir() else paths[0].parent
    checkout = Checkout.find() or Checkout.find(first)

    def plan(own: Checkout | None) -> Import:
        return Import([Source.of(path, own) for path in paths], normalize_prefix(prefix), encoding, untracked)

    if dry_run and not prune:  # it needs no server
        _show_plan(plan(checkout), None, as_json)
        return
    with Client(url, repo=repo, project=project, local=local, folder=checkout.root if checkout else None) as client:
        wait_out_rate_limits(client)
        own = None if client.in_foreign_checkout() else checkout
        job = plan(own)
        if dry_run:
            _show_plan(job, client, as_json)
            return
        if not (job.total or job.outcome.skipped or prune):
            raise CheckoutError(f"There are no notes there. {_count_left_out(job.outcome.left_out)}".strip())
        if prune:  # first, so that a renamed file can take its old path
            job.prune(client)
        with click.progressbar(
            length=job.total, label="Importing", file=sys.stderr, hidden=not sys.stderr.isatty()
        ) as bar:
            job.send(client, overwrite, bar.update)
        _show_outcome(job, as_json)
        finish_embedding(client)
    if job.outcome.skipped and not (job.names_by_path or job.outcome.pruned):
        sys.exit(1)


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@prefix_option
@json_option
@with_client
def export(client: Client, folder: Path, prefix: str | None, as_json: bool) -> None:
    """Write every current memory into DIR as Markdown with front matter. `mimir ingest DIR` reads them back.

    Example: mimir export ../shop-memory
    """
    wait_out_rate_limits(client)
    client.info()  # no folder is made for a project that cannot be read
    outcome = exporting.export(client.memories(prefix, with_bodies=True), folder)
    if as_json:
        emit_json(outcome)
    else:
        _note_skipped(outcome.skipped)
        for name in outcome.set_aside:
            note(f"An older export cannot show whether it was edited, so a copy is kept as {name}.")
        for name in outcome.left_over if not prefix else ():
            note(f"{name} is left from an earlier export, and is no longer a memory.")
        emit(f"Exported {count(outcome.exported, 'memory', 'memories')} to {folder}.")
    if outcome.skipped:
        sys.exit(1)


def _show_plan(job: Import, to_prune: Client | None, as_json: bool) -> None:
    for _ in job.files():
        pass
    orphans = job.orphans(to_prune) if to_prune else []
    if as_json:
        files = [{"file": name, "path": path} for path, name in job.names_by_path.items()]
        emit_json({"files": files, "skipped": job.outcome.skipped, "left_out": job.outcome.left_out, "prune": orphans})
        return
    _note_skipped(job.outcome.skipped)
    for entry in job.outcome.left_out:
        note(f"Left out {entry.path}: {entry.reason}.")
    lines = [f"{name} -> {path}" for path, name in job.names_by_path.items()]
    lines += [f"Would prune {path}" for path in orphans]
    emit("\n".join([*lines, f"Would send {count(len(job.names_by_path), 'file')}. Nothing was changed."]))


def _show_outcome(job: Import, as_json: bool) -> None:
    outcome = job.outcome
    if as_json:
        emit_json(outcome)
        return
    _note_skipped(outcome.skipped)
    if outcome.left_out:
        note(_count_left_out(outcome.left_out))
    for masked in outcome.redacted:
        note(f"Masked a secret in {masked.path} (line {', '.join(map(str, masked.lines))}).")
    if outcome.unmerged:
        note(f"The default branch has other text in {count(outcome.unmerged, 'file')}, until the merge.")
    pruned = f", {outcome.pruned:,} pruned" if outcome.pruned else ""
    emit(f"{outcome.written:,} written, {outcome.unchanged:,} unchanged, {len(outcome.skipped):,} skipped{pruned}.")


def _count_left_out(left_out: list[Skipped]) -> str:
    reasons = ", ".join(f"{reason}: {n:,}" for reason, n in Counter(entry.reason for entry in left_out).most_common())
    return f"Left out {len(left_out):,} more ({reasons}). --dry-run lists them." if left_out else ""


def _note_skipped(skipped: list[Skipped]) -> None:
    for entry in skipped:
        note(f"Skipped {entry.path}: {entry.reason}")
