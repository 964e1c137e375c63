// Tells VS Code how to start `greenroom debug`, and adds the command that goes to a tick. The adapter does the rest.

const vscode = require("vscode");

/** @type {vscode.DebugAdapterDescriptorFactory} */
const adapters = {
  createDebugAdapterDescriptor({ workspaceFolder }) {
    const program = vscode.workspace.getConfiguration("greenroom", workspaceFolder).get("path") || "greenroom";
    return new vscode.DebugAdapterExecutable(String(program), ["debug"], { cwd: workspaceFolder?.uri.fsPath });
  },
};

/** @type {vscode.DebugConfigurationProvider} */
const configurations = {
  // Without a launch file, the configuration is empty.
  resolveDebugConfiguration(folder, given) {
    const usual = { type: "greenroom", request: "launch", name: "Run the world", world: folder?.uri.fsPath };
    return { ...usual, ...given };
  },
};

async function goToTick() {
  const session = vscode.debug.activeDebugSession;
  const answer = await vscode.window.showInputBox({
    prompt: "The tick to go to, and optionally the id or name of the actor to stop in",
    placeHolder: "3400 grey",
    validateInput: (text) => (/^\s*\d+(\s|$)/.test(text) ? undefined : "Begin with the tick's number."),
  });
  const [, tick, actor] = answer?.trim().match(/^(\d+)\s*(.*)$/) ?? [];
  if (tick) await session?.customRequest("goToTick", { tick: Number(tick), actor });
}

/** @param {vscode.ExtensionContext} context */
exports.activate = (context) => {
  context.subscriptions.push(
    vscode.debug.registerDebugAdapterDescriptorFactory("greenroom", adapters),
    vscode.debug.registerDebugConfigurationProvider("greenroom", configurations),
    vscode.commands.registerCommand("greenroom.goToTick", goToTick),
  );
};
