"""`leakfree report`: a saved soak or watch, printed again or written as a web page."""

import argparse
from pathlib import Path
from typing import Any

from rich.text import Text

from leakfree_envs.cli import UsageError
from leakfree_envs.cli.streams import lost_output
from leakfree_envs.diagnosis.reports import documents, watch_document, watch_report, wording
from leakfree_envs.diagnosis.reports.console import open_console
from leakfree_envs.diagnosis.reports.soak_page import render_html
from leakfree_envs.diagnosis.reports.soak_result import from_document
from leakfree_envs.diagnosis.reports.soak_terminal import print_results
from leakfree_envs.diagnosis.reports.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE.json", help="what --json wrote")
    parser.add_argument("--html", metavar="FILE", help="write a web page in place of printing")


def run(args: argparse.Namespace) -> int:
    try:
        document = documents.read_document(args.file)
        if args.html is not None:
            documents.check_writable(args.html)
            if Path(args.html).resolve() == Path(args.file).resolve():
                raise UsageError(f"--html would overwrite {args.file}")
        page = _show(args.file, document, as_page=args.html is not None)
        if page is not None:
            documents.write_text(args.html, page)
    except documents.DocumentError as error:
        raise UsageError(printable(error)) from None
    if lost := lost_output():
        raise UsageError(f"cannot print the report: {lost.strerror}")
    return 0


def _show(path: str, document: dict[str, Any], as_page: bool) -> str | None:
    kind = document.get("kind", "soak")
    if kind not in ("soak", "watch"):
        raise documents.DocumentError(
            f"{path} holds a kind of results, {kind!r:.40}, that this release does not read:"
            " upgrade leakfree-envs"
        )
    try:
        return _show_watch(document, as_page) if kind == "watch" else _show_soak(document, as_page)
    except documents.DocumentError as error:
        raise documents.DocumentError(f"{path} is damaged: {error}") from None


def _show_soak(document: dict[str, Any], as_page: bool) -> str | None:
    results = from_document(document)
    if as_page:
        return render_html(results, document)
    console = open_console()
    print_results(results, console, brief=document.get("bundled") is True)
    if document.get("complete") is False:
        console.print("\nThis soak was stopped before its end.")
    if provenance := wording.provenance(document):
        console.print(Text(f"\n{provenance}", style="dim"), soft_wrap=True)
    return None


def _show_watch(document: dict[str, Any], as_page: bool) -> str | None:
    watch_document.validate(document)
    if as_page:
        return watch_report.render_html(document)
    watch_report.print_report(document, open_console())
    return None
