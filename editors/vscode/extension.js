const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const command = vscode.workspace.getConfiguration("tpugen").get("path");
  client = new LanguageClient("tpugen", { command, args: ["lsp"] }, { documentSelector: [{ language: "tpuspec" }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
