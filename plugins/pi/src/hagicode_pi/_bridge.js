// The Pi extension of hagicode. It needs no package, and a line that defines `config` is put before it.
//
// To the host: an `input` dialog titled config.mark, whose placeholder is the request and whose value is the reply;
// or, when nothing is awaited, a status line under that key. From the host: the command config.command. All is JSON.

import { homedir } from "node:os";

const READ_ONLY = ["read", "grep", "find", "ls"];
const CUT_OFF = "The call did not run, because your reply was cut off at the token limit. Send it again, whole.";
const text = (value) => [{ type: "text", text: value }];
const isReading = () => process.stdin.listenerCount("data") > 0;
const encode = (value) => JSON.stringify(value, (_, part) => (part instanceof Set ? [...part] : part));

// A handler that gives no verdict may have been a guard, so what it guards does not go ahead.
const FAILED = "The host's handler failed.";
const WITHOUT_A_VERDICT = {
  tool_call: { block: true, reason: FAILED },
  tool_result: { content: text(FAILED), details: {}, isError: true },
  input: { action: "handled" },
  user_bash: { result: { output: FAILED, exitCode: 1, cancelled: false, truncated: false } },
  session_before_switch: { cancel: true },
  session_before_fork: { cancel: true },
  session_before_compact: { cancel: true },
  session_before_tree: { cancel: true },
};

const object = (properties, required) => ({ type: "object", properties, required });
const list = (items) => ({ type: "array", items });
const string = { type: "string" };
const QUESTION = object(
  {
    question: string,
    header: { ...string, description: "A word or two that name the subject." },
    multiSelect: { type: "boolean" },
    options: list(object({ label: string, description: string }, ["label"])),
  },
  ["question", "options"],
);

export default function (pi) {
  const ownTools = new Map(); // From the name that Pi knows to the host's.
  const runningTools = new Map();
  const openInputs = new Set();
  let ui; // Unlike the context that it came from, it outlives a change of session.

  const tell = (note) => ui?.setStatus(config.mark, encode(note));
  const ask = async (request, signal) => {
    const reply = await ui?.input(config.mark, encode(request), { signal });
    return reply === undefined ? undefined : JSON.parse(reply);
  };
  const sourceOf = (name) => pi.getAllTools().find((tool) => tool.name === name)?.sourceInfo?.source;
  const skillFiles = () => pi.getCommands().flatMap(({ source, sourceInfo }) => (source === "skill" ? [sourceInfo?.path] : []));

  // Pi refuses to start if two extensions declare one name, so ours come later and step aside.
  const addTool = (tool, execute) => {
    const taken = ![undefined, "builtin"].includes(sourceOf(tool.name));
    const name = taken ? config.sparePrefix + tool.name : tool.name;
    if (taken) ui.notify(`Another extension has a tool named ${tool.name}, so ours is ${name}.`, "warning");
    ownTools.set(name, tool.name);
    pi.registerTool({ name, label: name, description: tool.description, parameters: tool.parameters, execute });
  };

  const askUser = async (_id, { questions }, signal) => {
    const answers = await ask({ kind: "question", questions }, signal);
    return { content: text(answers ? `The user answered: ${encode(answers)}` : "The user declined to answer."), details: {} };
  };

  const callHost = (index) => async (id, data, signal, onUpdate) => {
    runningTools.set(id, onUpdate);
    const reply = await ask({ kind: "entry", index, toolCallId: id, data }, signal).finally(() => runningTools.delete(id));
    if (!reply) throw new Error(signal?.aborted ? "The call was aborted." : FAILED);
    const { isError, ...result } = reply.result;
    if (isError) throw new Error(result.content.map((block) => block.text ?? "").join("\n"));
    return { details: {}, ...result };
  };

  const forwardEvent = (index) => async (event, ctx) => {
    // Pi reads no input before it has started or after it was told to quit, so the host makes up for those events.
    if (event.type === "resources_discover" ? !isReading() : ["startup", "quit"].includes(event.reason)) return undefined;
    const { signal = ctx.signal, ...data } = event;
    const request = { kind: "entry", index, data };
    // Pi shows no dialog in an aborted run, and takes no command from us while it settles.
    if (signal?.aborted || event.type === "agent_settled") {
      tell(request);
      return WITHOUT_A_VERDICT[event.type];
    }
    const asking = ask(request, signal);
    if (event.type === "input") openInputs.add(asking);
    const reply = await asking.finally(() => openInputs.delete(asking));
    if (!reply) return WITHOUT_A_VERDICT[event.type];
    if (event.type === "tool_call") replaceInput(event, reply.result?.input);
    return reply.result ?? undefined;
  };

  pi.on("session_start", (event, ctx) => {
    ui = { ...ctx.ui };
    if (event.reason === "startup") cancelEarlyDialogs(ctx.ui);
    if (ownTools.size === 0) {
      const description = "Ask the user multiple-choice questions, when their decision is needed to go on.";
      const parameters = object({ questions: list(QUESTION) }, ["questions"]);
      addTool({ name: config.questionTool, description, parameters }, askUser);
      config.entries.forEach((entry, index) => entry.kind === "tool" && addTool(entry, callHost(index)));
    }
    const session = { id: ctx.sessionManager.getSessionId(), reason: event.reason, cwd: ctx.cwd, home: homedir() };
    const isTrusted = ctx.isProjectTrusted?.() ?? true; // Pi 0.73.1 trusts every folder.
    tell({ kind: "session", ...session, isTrusted, takesMcp: "registerMcpServer" in pi });
  });

  // Pi 0.73.1 would run a call whose arguments were cut off.
  let isCutOff = false;
  pi.on("message_end", ({ message }) => {
    if (message.role === "assistant") isCutOff = message.stopReason === "length";
  });
  pi.on("tool_call", () => (isCutOff ? { block: true, reason: CUT_OFF } : undefined));

  config.entries.forEach(({ kind, name, description }, index) => {
    if (kind === "event") pi.on(name, forwardEvent(index));
    if (kind === "channel") pi.events.on(name, (data) => tell({ kind: "entry", index, data }));
    if (kind === "command") {
      const handler = async (data) => {
        if (!(await ask({ kind: "entry", index, data }))) throw new Error(FAILED);
        // A message that the command sent must become a run before the command ends, or its turn would miss it.
        while (openInputs.size > 0) await Promise.all(openInputs).then(() => new Promise(setImmediate));
      };
      pi.registerCommand(name, { description, handler });
    }
  });

  // After the Python handlers, so that what is approved is what they left.
  pi.on("tool_call", async (event, ctx) => {
    const { toolCallId, parentToolCallId, toolName, input } = event;
    const ownName = ownTools.get(toolName);
    if (ownName === config.questionTool || (ownName && !config.asksAlways)) return undefined;
    const call = { toolCallId, parentToolCallId, toolName, ownName, input, cwd: ctx.cwd };
    const reading = READ_ONLY.includes(toolName) ? { source: sourceOf(toolName), skills: skillFiles() } : {};
    const reply = await ask({ kind: "permission", ...call, ...reading }, ctx.signal);
    if (reply?.allow !== true) return { block: true, reason: reply?.reason ?? "Permission was not granted." };
    return replaceInput(event, reply.input);
  });

  for (const [name, server] of Object.entries(config.mcpServers)) pi.registerMcpServer?.(name, server);

  pi.registerCommand(config.command, {
    description: "Used by hagicode.",
    async handler(request, ctx) {
      const { id, path, args } = JSON.parse(request);
      const bridge = { progress: (call, output) => runningTools.get(call)?.({ content: text(output), details: {} }) };
      try {
        const names = path.split(".");
        const member = names.pop();
        const owner = names.reduce((parent, name) => parent?.[name], { pi, ctx, bridge });
        if (!(member in Object(owner))) throw new Error(`This version of Pi has no ${path}.`);
        tell({ kind: "result", id, value: await (typeof owner[member] === "function" ? owner[member](...args) : owner[member]) });
      } catch (error) {
        tell({ kind: "result", id, error: String(error?.message ?? error) });
      }
    },
  });
}

// Pi reads its input only after every session_start, so a dialog in one would wait for an answer that cannot arrive.
function cancelEarlyDialogs(ui) {
  for (const method of ["select", "confirm", "input", "editor"]) {
    const show = ui[method];
    const cancelled = method === "confirm" ? false : undefined;
    ui[method] = async (...args) => (isReading() ? show(...args) : cancelled);
  }
}

// Pi runs the tool with the very object that the event holds.
function replaceInput(event, input) {
  if (!input) return;
  for (const key of Object.keys(event.input)) delete event.input[key];
  Object.assign(event.input, input);
}
