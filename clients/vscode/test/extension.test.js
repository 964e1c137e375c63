// The extension against a stand-in for VS Code's API, which cannot be loaded outside the editor.

const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const { join } = require("node:path");
const { test } = require("node:test");
const { runInThisContext } = require("node:vm");
const manifest = require("../package.json");

/** Activates the extension, and gives what it has registered and asked. */
function activate() {
  /** @type {Record<string, any>} */
  const seen = {};
  /** @param {string} key */
  const note = (key) => (/** @type {string} */ name, /** @type {unknown} */ value) => (seen[`${key} ${name}`] = value);
  const vscode = {
    DebugAdapterExecutable: Array,
    workspace: { getConfiguration: () => new Map([["path", "/opt/greenroom"]]) },
    window: { showInputBox: async () => " 34 north gate " },
    commands: { registerCommand: note("command") },
    debug: {
      registerDebugAdapterDescriptorFactory: note("adapter"),
      registerDebugConfigurationProvider: note("provider"),
      activeDebugSession: { customRequest: note("request") },
    },
  };
  const exported = { activate: (/** @type {unknown} */ _) => {} };
  const code = readFileSync(join(__dirname, "..", manifest.main), "utf8");
  runInThisContext(`(require, exports) => {${code}}`)(() => vscode, exported);
  exported.activate({ subscriptions: [] });
  return seen;
}

test("it starts the configured program, also without a launch file", () => {
  const [seen, workspaceFolder] = [activate(), { uri: { fsPath: "/worlds/camp" } }];
  const { type } = manifest.contributes.debuggers[0];
  const started = seen[`adapter ${type}`].createDebugAdapterDescriptor({ workspaceFolder });
  assert.deepEqual(started, ["/opt/greenroom", ["debug"], { cwd: "/worlds/camp" }]);
  const { request, world } = seen[`provider ${type}`].resolveDebugConfiguration(workspaceFolder, {});
  assert.deepEqual([request, world], ["launch", "/worlds/camp"]);
});

test("its command goes to a tick", async () => {
  const seen = activate();
  await seen[`command ${manifest.contributes.commands[0].command}`]();
  assert.deepEqual(seen["request goToTick"], { tick: 34, actor: "north gate" });
});

test("it offers the launch file of a new world", () => {
  const file = JSON.parse(readFileSync(join(__dirname, "../../../src/commands/new/launch.json"), "utf8"));
  assert.deepEqual(manifest.contributes.debuggers[0].initialConfigurations, file.configurations);
});
