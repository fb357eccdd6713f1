"""The language server, through a real client."""

import json
import re
import sys

import pytest
import pytest_lsp
from lsprotocol import types as lsp

from tests.specs import ROOT

pytestmark = pytest.mark.asyncio
TEXT = """\
import "lib.tpuspec"
dataset {
  source = builtin("mnist")
  batch = 32
}
model {
  Flatten()
  hidden(16)
  Dense(8, name="🙂", Activation="relu")
  Dense(classes,
"""


@pytest_lsp.fixture(config=pytest_lsp.ClientServerConfig(server_command=[sys.executable, "-m", "tpugen", "lsp"]))
async def client(lsp_client: pytest_lsp.LanguageClient):
    await lsp_client.initialize_session(lsp.InitializeParams(capabilities=lsp.ClientCapabilities()))
    yield
    await lsp_client.shutdown_session()


async def opened(client, tmp_path, text):
    (tmp_path / "lib.tpuspec").write_text("block hidden(units) {\n  Dense(units)\n  ReLU()\n}\n")
    uri = (tmp_path / "a.tpuspec").as_uri()
    client.text_document_did_open(lsp.DidOpenTextDocumentParams(lsp.TextDocumentItem(uri, "tpuspec", 1, text)))
    await client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    return lsp.TextDocumentIdentifier(uri)


async def test_diagnostics_hover_definition_and_fixes_on_a_half_typed_file(client, tmp_path):
    document = await opened(client, tmp_path, TEXT)
    assert {"E002", "E104"} <= {each.code for each in client.diagnostics[document.uri]}
    hover = await client.text_document_hover_async(lsp.HoverParams(document, lsp.Position(7, 3)))
    assert hover.contents.value == "2 layers: output (16,), 12,560 parameters"
    place = await client.text_document_definition_async(lsp.DefinitionParams(document, lsp.Position(7, 3)))
    assert place.uri.endswith("lib.tpuspec") and place.range.start == lsp.Position(0, 6)
    line = lsp.Range(lsp.Position(8, 0), lsp.Position(8, 40))
    [action] = await client.text_document_code_action_async(
        lsp.CodeActionParams(document, line, lsp.CodeActionContext([]))
    )
    [edit] = action.edit.changes[document.uri]
    assert (edit.new_text, edit.range.start.character) == ("activation", 22)  # the face counts twice

    whole = TEXT.replace("Activation", "activation").replace("classes,", "classes)\n}\ntrain { length = 1 epoch }")
    change = lsp.TextDocumentContentChangeWholeDocument(whole)
    client.text_document_did_change(
        lsp.DidChangeTextDocumentParams(lsp.VersionedTextDocumentIdentifier(2, document.uri), [change])
    )
    await client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    assert not client.diagnostics[document.uri]
    [edit] = await client.text_document_formatting_async(
        lsp.DocumentFormattingParams(document, lsp.FormattingOptions(2, True))
    )
    assert edit.new_text.endswith("}\n\ntrain {\n  length = 1 epoch\n}\n")


async def test_completion(client, tmp_path):
    cases = {
        "model {\n  repeat 2 {\n    Con": "Conv2D",
        "model {\n  Conv2D(8, 3, ": "padding=",
        "model {\n  Conv2D(8, 3, padding=": '"same"',
        'model {\n  Dense(8, activation="re': "relu",
        "model {\n  Dense(8, kernel_regularizer=": "L2",
        "train {\n  ": "length = ",
        "train {\n  schedule = ": "cosine",
        "train {\n  metrics = [": '"accuracy"',
        'dataset {\n  source = builtin("': "mnist",
        "dataset {\n  source = sh": "shards",
        "dataset {\n  source = mix([sh": "shards",
        'dataset {\n  source = mix([shards("a", ': "id=",
        'dataset {\n  source = mix([shards("a"), table("b")], ': "weights=",
        "augment {\n": "random_flip",
    }
    for text, wanted in cases.items():
        document = await opened(client, tmp_path, text)
        end = lsp.Position(text.count("\n"), len(text.rpartition("\n")[2]))
        assert wanted in [
            each.insert_text
            for each in await client.text_document_completion_async(lsp.CompletionParams(document, end))
        ], text


async def test_the_textmate_grammar_knows_the_keywords():
    grammar = json.loads((ROOT / "editors/vscode/tpuspec.tmLanguage.json").read_text())
    patterns = [re.compile(each["match"]) for each in grammar["patterns"] if "match" in each]
    for word in re.findall(r'^[A-Z_]+: "(\w+)"', (ROOT / "dsl/syntax/grammar.lark").read_text(), re.MULTILINE):
        assert any(each.match(f"{word} a") for each in patterns), word
