// The OMP extension of hagicode. A line that defines `config`, and _gate.js, are put before it.
// It decides nothing: it tells the host what OMP's protocol leaves out, as JSON in a status line.

import { homedir } from "node:os";

const MCP_WAIT_MS = 10_000;

export default function (omp) {
  const { inputs } = shared;
  installGate(omp.pi?.ExtensionToolWrapper?.prototype);

  // Where OMP asks by itself, its dialog holds only prose. This note comes just before it.
  omp.on("tool_call", ({ toolCallId, input }, ctx) => void (ctx.hasUI && inputs.set(toolCallId, input)));
  omp.on("agent_end", (_event, ctx) => void (ctx.hasUI && inputs.clear()));
  omp.on("tool_approval_requested", ({ toolCallId, toolName }, ctx) => {
    if (ctx.hasUI) tell({ kind: "approval", toolCallId, toolName, input: inputs.get(toolCallId), cwd: ctx.cwd });
  });

  // No frame has a subagent's usage.
  omp.on("message_end", ({ message }, ctx) => {
    if (!ctx.hasUI && message.role === "assistant") tell({ kind: "usage", usage: message.usage });
  });

  // After a compaction that gets nowhere, OMP calls its run the last even though a job will wake the agent.
  omp.on("auto_compaction_end", (_event, ctx) => {
    if (ctx.hasUI && ctx.getAsyncJobSnapshot?.()?.running.length > 0) tell({ kind: "jobs" });
  });

  // The host hides @path and /command from OMP behind an invisible character, which the model need not see.
  const unescape = (text) => text.replaceAll(new RegExp(`${config.escape}(?=[@/])`, "g"), "");
  omp.on("context", ({ messages }) => ({
    messages: messages.map((message) => {
      if (message.role !== "user" || !Array.isArray(message.content)) return message;
      const content = message.content.map((block) => (block.text ? { ...block, text: unescape(block.text) } : block));
      return { ...message, content };
    }),
  }));

  // OMP connects to MCP servers in the background, so a first prompt would go out without their tools.
  omp.on("session_start", async (_event, ctx) => {
    if (!ctx.hasUI) return; // A subagent.
    shared.ui = ctx.ui;
    const missing = () => {
      const tools = omp.getAllTools().map((tool) => tool.name ?? tool);
      return Object.entries(config.mcpPrefixes).filter(([, prefix]) => !tools.some((name) => name.startsWith(prefix)));
    };
    const deadline = Date.now() + MCP_WAIT_MS;
    while (missing().length > 0 && Date.now() < deadline) await new Promise((resolve) => setTimeout(resolve, 50));
    for (const [name] of missing()) ctx.ui.notify(`The MCP server ${name} has offered no tools so far.`, "warning");
    tell({ kind: "started", cwd: ctx.cwd, home: homedir(), hasGate: shared.hasGate === true });
  });
}
