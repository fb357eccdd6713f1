"""Connects the compiler to the Language Server Protocol."""

import contextlib
import os
import re

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path
from pygls.workspace import TextDocument

from .. import api
from ..diagnostics import Diagnostic, Span
from ..review.explain import figure
from ..review.words import spell_layer
from .completion import suggestions

server = LanguageServer("tpugen", "1")
_SEVERITIES = {
    "error": lsp.DiagnosticSeverity.Error,
    "warning": lsp.DiagnosticSeverity.Warning,
    "note": lsp.DiagnosticSeverity.Information,
}
_KINDS = {
    "class": lsp.CompletionItemKind.Class,
    "argument": lsp.CompletionItemKind.Property,
    "choice": lsp.CompletionItemKind.EnumMember,
    "word": lsp.CompletionItemKind.Function,
}
_MOST_HOVER_LINES = 12


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text)


def _read(path: str) -> bytes:
    """What the editor holds wins over what is on disk."""
    for document in server.workspace.text_documents.values():
        if os.path.normpath(document.path) == os.path.normpath(path):
            return str(document.source).encode(errors="replace")
    return api.read_file(path)


def _analyze(uri: str) -> tuple[TextDocument, api.Analysis]:
    document = server.workspace.get_text_document(uri)
    return document, api.check(os.path.normpath(document.path), text=document.source, read=_read)


def _range(span: Span, analysis: api.Analysis) -> lsp.Range:
    lines = _lines(analysis.texts[span.file])

    def position(line: int, column: int) -> lsp.Position:
        return lsp.Position(line - 1, server.workspace.position_codec.client_num_units(lines[line - 1][: column - 1]))

    return lsp.Range(position(span.line, span.column), position(span.end_line, span.end_column))


def _location(span: Span, analysis: api.Analysis) -> lsp.Location:
    return lsp.Location(from_fs_path(span.file) or span.file, _range(span, analysis))


def _is_own(span: Span, analysis: api.Analysis) -> bool:
    return span.file == next(iter(analysis.texts))


def _published(diagnostic: Diagnostic, analysis: api.Analysis) -> lsp.Diagnostic:
    """A mistake in another file is shown at the call that led there, or at the top."""
    spans = [diagnostic.span, *(each.span for each in (*diagnostic.calls, *diagnostic.related))]
    span = next((each for each in spans if _is_own(each, analysis)), Span(next(iter(analysis.texts)), 1, 1, 1, 1))
    elsewhere = "" if span is diagnostic.span else f"{os.path.basename(diagnostic.span.file)}:{diagnostic.span.line}: "
    related = [
        lsp.DiagnosticRelatedInformation(_location(each.span, analysis), each.text)
        for each in (*diagnostic.related, *diagnostic.calls)
    ]
    message = "\n".join(filter(None, [elsewhere + diagnostic.message, diagnostic.hint]))
    return lsp.Diagnostic(
        _range(span, analysis),
        message,
        _SEVERITIES[diagnostic.severity],
        diagnostic.code,
        source="tpugen",
        related_information=related,
    )


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
def publish(params: lsp.DidOpenTextDocumentParams) -> None:
    """For every open spec that is, or draws on, the one that changed."""
    changed = os.path.normpath(server.workspace.get_text_document(params.text_document.uri).path)
    for each in list(server.workspace.text_documents.values()):
        _, analysis = _analyze(each.uri)
        if changed in analysis.texts:
            found = [_published(diagnostic, analysis) for diagnostic in analysis.diagnostics]
            server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(each.uri, found))


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def forget(params: lsp.DidCloseTextDocumentParams) -> None:
    server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(params.text_document.uri, []))


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=["(", '"', "="]))
def complete(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    document = server.workspace.get_text_document(params.text_document.uri)
    lines = _lines(document.source)
    at = document.position_codec.position_from_client_units(lines, params.position)
    before = "\n".join([*lines[: at.line], lines[at.line][: at.character]])
    return [
        lsp.CompletionItem(each.label, kind=_KINDS[each.kind], insert_text=each.text, detail=each.detail)
        for each in suggestions(before, document.source)
    ]


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def hover(params: lsp.HoverParams) -> lsp.Hover | None:
    _, analysis = _analyze(params.text_document.uri)

    def is_here(span: Span) -> bool:
        return _is_own(span, analysis) and span.line <= params.position.line + 1 <= span.end_line

    direct = [node for node in analysis.nodes if is_here(node.span)]
    called = [node for node in analysis.nodes if any(is_here(each.span) for each in node.calls)]
    groups = [(spell_layer(node), [node]) for node in direct] or [(f"{len(called)} layers", called)] * bool(called)
    lines = []
    for title, nodes in groups[:_MOST_HOVER_LINES]:
        counts = [count for node in nodes for count in (node.trainable, node.non_trainable)]
        total = None if None in counts else sum(filter(None, counts))
        lines.append(f"{title}: output {nodes[-1].shapes[0] or 'unknown'}, {figure(total)} parameters")
    lines += [f"and {len(groups) - _MOST_HOVER_LINES} more"] * (len(groups) > _MOST_HOVER_LINES)
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.PlainText, "\n".join(lines))) if lines else None


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def define(params: lsp.DefinitionParams) -> lsp.Location | None:
    _, analysis = _analyze(params.text_document.uri)
    for use, definition in analysis.uses.items():
        if _is_own(use, analysis) and use.line == params.position.line + 1:
            place = _range(use, analysis)
            if place.start.character <= params.position.character <= place.end.character:
                return _location(definition, analysis)
    return None


@server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionOptions(code_action_kinds=[lsp.CodeActionKind.QuickFix]))
def quick_fixes(params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    uri = params.text_document.uri
    _, analysis = _analyze(uri)
    return [
        lsp.CodeAction(
            each.fix.title,
            lsp.CodeActionKind.QuickFix,
            [_published(each, analysis)],
            is_preferred=True,
            edit=lsp.WorkspaceEdit({uri: [lsp.TextEdit(_range(each.fix.span, analysis), each.fix.replacement)]}),
        )
        for each in analysis.diagnostics
        if each.fix
        and _is_own(each.fix.span, analysis)
        and params.range.start.line < each.span.line <= params.range.end.line + 1
    ]


@server.feature(lsp.TEXT_DOCUMENT_FORMATTING)
def format_document(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit]:
    source = server.workspace.get_text_document(params.text_document.uri).source
    with contextlib.suppress(api.SpecError):
        if (text := api.format_spec(source)) != source.replace("\r\n", "\n"):
            lines = _lines(source)
            end = lsp.Position(len(lines) - 1, server.workspace.position_codec.client_num_units(lines[-1]))
            return [lsp.TextEdit(lsp.Range(lsp.Position(0, 0), end), text)]
    return []
