// A world from `greenroom new`, in a temporary folder.

const { execFileSync } = require("node:child_process");
const { mkdtempSync, readFileSync, rmSync, writeFileSync } = require("node:fs");
const { tmpdir } = require("node:os");
const { join, resolve } = require("node:path");

const binary = resolve(process.env.GREENROOM_BINARY ?? join(__dirname, "../../../target/debug/greenroom"));

const COUNTER = `return { run = function(self)
  for count = 1, math.huge do
    local double = 2 * count
    self.double = double
    task.wait(0.05)
  end
end }
`;

/** @param {import("node:test").TestContext} test */
function newWorld(test) {
  const folder = mkdtempSync(join(tmpdir(), "greenroom world "));
  test.after(() => rmSync(folder, { recursive: true, force: true }));
  execFileSync(binary, ["new", folder]);
  const main = join(folder, "main.lua");
  writeFileSync(main, COUNTER);

  /**
   * A configuration of the world's launch file, with its variables filled in as an editor would.
   * @param {string} name
   */
  const configuration = (name) => {
    const text = readFileSync(join(folder, ".vscode/launch.json"), "utf8")
      .replace(/\$\{workspaceFolder}/g, folder)
      .replace(/\$\{file}/g, join(folder, "tests/guard_spec.lua"));
    return JSON.parse(text).configurations.find((/** @type {{ name: string }} */ each) => each.name === name);
  };
  return { folder, main, configuration };
}

module.exports = { binary, newWorld };
