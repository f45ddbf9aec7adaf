// Holds each tool call until the host has answered, in an `input` dialog titled config.mark.
//
// OMP's own dialog leaves out reads, subagents and what the user allows, and its `tool_call` event comes too early:
// before any call of the same reply has run. So this wraps the one method through which every tool of the process runs.

import { AsyncLocalStorage } from "node:async_hooks";

const NEVER_HELD = ["ask", "yield"]; // A question reaches the host anyway, and a subagent ends by yielding.
const PREVIEW_WAIT_MS = 3000;

// Every subagent runs the extension anew, and has no way to the host but the main agent's `ui`.
const shared = (globalThis[Symbol.for(config.mark)] ??= { inputs: new Map(), callers: new AsyncLocalStorage() });
const tell = (note) => shared.ui?.setStatus(config.mark, JSON.stringify(note));

function installGate(wrapper) {
  // With this field, OMP's own ACP mode says that the user has approved a call already. Denials still hold.
  if (shared.hasGate || !String(wrapper?.execute).includes("acpApprovedArgs")) return;
  const execute = wrapper.execute;
  shared.hasGate = true;

  wrapper.execute = async function (id, input, signal, onUpdate, context) {
    const { tool, runner } = this;
    const run = (more) => execute.call(this, id, input, signal, onUpdate, context && { ...context, ...more });
    const outer = context?.hagicodeOuter?.id === id ? context.hagicodeOuter : undefined;
    const { device, ...verdict } = ownVerdict(tool, input, context?.settings ?? runner.sessionSettings, outer?.rule);
    if (verdict.rule === "deny" || NEVER_HELD.includes(tool.name)) return run({});
    // A write to xd://NAME comes here again, as a call of that tool.
    if (device) return run({ acpApprovedArgs: input, hagicodeOuter: { id, input, rule: verdict.rule } });

    const isMain = runner.hasUI();
    const isOnTheWire = isMain && context?.toolCall?.toolCalls.some((call) => call.id === id);
    const call = {
      ...verdict,
      toolCallId: isMain ? id : `${runner.sessionId}:${id}`,
      parentToolCallId: isOnTheWire ? undefined : shared.callers.getStore(),
      toolName: tool.name,
      input,
      outerInput: outer?.input,
      cwd: runner.createContext().cwd,
      mcpServer: tool.mcpServerName,
      mcpTool: tool.mcpToolName,
    };
    if (tool.name === "edit") {
      call.input = { ...shared.inputs.get(call.toolCallId), ...input };
      call.details = tool.formatApprovalDetails?.(input);
      call.preview = await previewOf(tool, id, input);
    }
    const held = async () => {
      await getLeave(call, signal);
      const result = await shared.callers.run(call.toolCallId, run, { acpApprovedArgs: input });
      // In place of a missing file, OMP reads one of that name in another folder.
      const path = result?.details?.suffixResolution?.to;
      if (path && tool.name === "read") await getLeave({ ...call, input: { ...input, path } }, signal);
      return result;
    };
    return isOnTheWire ? held() : reported(call.toolCallId, held());
  };
}

// What the tool and the user's settings say about a call, in the order in which OMP weighs them.
function ownVerdict(tool, input, settings, outerRule) {
  const declared = typeof tool.approval === "function" ? tool.approval(input) : tool.approval;
  const { tier, policy, policyKey, override } = typeof declared === "string" ? { tier: declared } : (declared ?? {});
  const rules = settings?.get("tools.approval") ?? {};
  const first = (names, kinds) => names.map((name) => `${rules[name]}`.trim().toLowerCase()).find((rule) => kinds.includes(rule));
  const listed = first([policyKey, tool.name], ["allow", "prompt", "deny"]) ?? first([tool.legacyName], ["prompt", "deny"]);
  const rule = listed === "deny" ? listed : (policy ?? (override && listed === "allow" ? undefined : listed) ?? outerRule);
  return { rule, isReadTier: tier === "read" && !override, device: tool.name === "write" && policyKey };
}

async function getLeave(call, signal) {
  const answer = await shared.ui?.input(config.mark, JSON.stringify({ kind: "permission", ...call }), { signal });
  const { allow, reason = "Permission was not granted." } = JSON.parse(answer ?? "{}");
  if (allow !== true) throw new Error(reason);
}

// No frame tells how a subagent's call ended, or one that `eval` made.
async function reported(toolCallId, running) {
  const report = ({ content, isError }) => {
    tell({ kind: "result", toolCallId, isError, result: { content: content?.filter((block) => block.type === "text") } });
  };
  running.then(report, (error) => report({ content: [{ type: "text", text: `${error?.message}` }], isError: true }));
  return running;
}

// OMP's own dry run of an edit, whichever dialect that is in.
async function previewOf(tool, id, input) {
  const { promise, resolve } = Promise.withResolvers();
  const stream = tool.openArgStream?.({ toolCallId: `${id}:preview`, emit: (batch) => batch.streaming || resolve(batch.files) });
  if (!stream) return undefined;
  const timer = setTimeout(resolve, PREVIEW_WAIT_MS);
  stream.push(JSON.stringify(input));
  stream.end(input);
  const files = await promise;
  clearTimeout(timer);
  stream.cancel();
  return files;
}
