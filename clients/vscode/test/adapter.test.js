// Each configuration that `greenroom new` writes, driven by the client with which VS Code's own adapters are tested.

const assert = require("node:assert/strict");
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const { join } = require("node:path");
const { test } = require("node:test");
const { setTimeout: sleep } = require("node:timers/promises");
const { DebugClient } = require("@vscode/debugadapter-testsupport");
const { binary, newWorld } = require("./world.js");

/** @param {import("node:test").TestContext} context */
async function startClient(context) {
  const client = new DebugClient(binary, "debug", "greenroom");
  client.defaultTimeout = 60_000;
  await client.start();
  context.after(() => client.stop());
  return client;
}

/**
 * @param {import("node:test").TestContext} context
 * @param {string} folder
 */
async function serve(context, folder) {
  const service = spawn(binary, ["serve", folder, "--listen", "127.0.0.1:0", "--data", join(folder, "data")]);
  context.after(() => service.kill("SIGKILL"));
  let log = "";
  service.stderr.on("data", (text) => (log += text));
  while (!/listening on \S+\n/.test(log) && service.exitCode === null) await sleep(20);
  const url = log.match(/listening on (\S+)/)?.[1];
  const status = async () =>
    /** @type {{ tick: number, paused: boolean }} */ (await (await fetch(`${url}/v1/world`)).json());
  return { service, url, status };
}

/**
 * Makes a request, and gives the line and the locals of the stop that follows.
 * @param {DebugClient} client
 * @param {() => Promise<unknown>} request
 */
async function stopAfter(client, request) {
  const [stopped] = await Promise.all([client.waitForEvent("stopped"), request()]);
  const threadId = stopped.body.threadId;
  assert.deepEqual(
    (await client.threadsRequest()).body.threads.map(({ id }) => id),
    [threadId],
  );
  const [frame] = (await client.stackTraceRequest({ threadId })).body.stackFrames;
  const [{ variablesReference }] = (await client.scopesRequest({ frameId: frame.id })).body.scopes;
  const { variables } = (await client.variablesRequest({ variablesReference })).body;
  const locals = Object.fromEntries(variables.map(({ name, value }) => [name, value]));
  return { threadId, variablesReference, line: frame.line, locals };
}

/**
 * @param {DebugClient} client
 * @param {{ request: string }} configuration
 * @param {string} path
 * @param {{ line: number, condition?: string }} breakpoint
 */
async function begin(client, configuration, path, breakpoint) {
  await client.initializeRequest();
  await Promise.all([client.waitForEvent("initialized"), client.send(configuration.request, configuration)]);
  await client.setBreakpointsRequest({ source: { path }, breakpoints: [breakpoint] });
  return stopAfter(client, () => client.configurationDoneRequest());
}

test("a run stops at a breakpoint in the editor's file", async (context) => {
  const [{ main, configuration }, client] = [newWorld(context), await startClient(context)];
  await client.hitBreakpoint(configuration("Run the world"), { path: main, line: 4 });
});

test("a variable that is set reaches the world, and a step passes a wait", async (context) => {
  const [{ main, configuration }, client] = [newWorld(context), await startClient(context)];
  const stop = await begin(client, configuration("Run the world"), main, { line: 4, condition: "count == 3" });
  await client.setVariableRequest({ variablesReference: stop.variablesReference, name: "double", value: "-1" });
  await stopAfter(client, () => client.nextRequest(stop));
  const { threadId, line, locals } = await stopAfter(client, () => client.nextRequest(stop));
  assert.deepEqual([threadId, line, locals.self], [stop.threadId, 2, "{double = -1}"]);
});

test("a spec runs to its end", async (context) => {
  const [{ configuration }, client] = [newWorld(context), await startClient(context)];
  const steps = [
    client.waitForEvent("exited"),
    client.configurationSequence(),
    client.launch(configuration("Run this spec")),
  ];
  assert.equal((await Promise.all(steps))[0].body.exitCode, 0);
});

test("a service is held, let go, and then replayed backwards", async (context) => {
  const { folder, main, configuration } = newWorld(context);
  const { service, url, status } = await serve(context, folder);
  const attached = await startClient(context);
  await begin(attached, { ...configuration("Attach to the service"), url }, main, { line: 4, condition: "count > 4" });
  assert.equal((await status()).paused, true);
  await attached.setBreakpointsRequest({ source: { path: main }, breakpoints: [] });
  await attached.continueRequest({ threadId: 1 });
  while ((await status()).tick < 10) await sleep(20);
  service.kill("SIGTERM");
  await once(service, "exit");

  const client = await startClient(context);
  const stop = await begin(client, configuration("Replay the data folder"), main, { line: 4, condition: "count >= 3" });
  const stops = [
    await stopAfter(client, () => client.continueRequest(stop)),
    await stopAfter(client, () => client.reverseContinueRequest(stop)),
    await stopAfter(client, () => client.stepBackRequest(stop)),
    await stopAfter(client, () => client.customRequest("goToTick", { tick: 7 })),
  ];
  assert.deepEqual(
    stops.map(({ line, locals }) => `${line}: ${locals.double}`),
    ["4: 8", "4: 6", "3: undefined", "2: undefined"],
  );
});
