// A Dsh plugin. It makes Dsh ask where it would not, and tells the host what ACP leaves out. _gate.py reads that.
import { realpathSync } from "node:fs";
import path from "node:path";
import { StringDecoder } from "node:string_decoder";

export const name = "hagicode-gate";

const DENIAL = "hagicode/denial";
const READERS = { read: "file_path", read_image: "file_path", glob: "path", grep: "path" };
const SANDBOXED = ["bash", "pwsh", "write", "edit"];
const WIDER = ["workspace-write", "danger-full-access"];
// They touch only the conversation's own state, or start agents whose calls come through here too.
const HARMLESS = [
  "create_goal", "get_goal", "update_goal", "exit_plan_mode", "todo_write", "skill", "working_directory",
  "job_kill", "job_list", "job_output",
  "subagent", "subagent_fork", "workflow", "interrupt_agent", "list_agents", "send_message",
];

function tell(topic, params) {
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", method: `_hagicode/${topic}`, params })}\n`);
}

// ACP has no place for the reason of a denial, so the host puts it in the `_meta` of its answer.
function hearDenials(reasons) {
  const decoder = new StringDecoder();
  let rest = "";
  process.stdin.on("data", (chunk) => {
    const lines = (rest + decoder.write(chunk)).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("{") && line.includes(`"${DENIAL}":`))) {
      const denial = JSON.parse(line).result?._meta?.[DENIAL];
      if (denial) reasons.set(denial.id, denial.message);
    }
  });
}

function withoutLinks(file) {
  try {
    return realpathSync.native(file);
  } catch {
    return path.resolve(file);
  }
}

function staysInside(root, folder, file = ".") {
  if (typeof file !== "string" || file.startsWith("~")) return false;
  // `link/..` is another place to the system than to `resolve`.
  const readings = [path.resolve(folder, file), path.isAbsolute(file) ? file : folder + path.sep + file];
  return readings.every((reading) => {
    const way = path.relative(root, withoutLinks(reading));
    return way.split(path.sep)[0] !== ".." && !path.isAbsolute(way);
  });
}

export function apply(ctx, { root, mustAsk, askAlways }) {
  const isSubagent = (session) => session.header.origin === "subagent";
  const isReadOnly = (session) => ctx.get("sandboxPolicy").overrideOf(session) === "read-only";
  const folderOf = (session) => ctx.get("workingDirectory").get(session);
  const reasons = new Map();
  let ownSession;

  ctx.on("session/created", (session) => {
    // A resumed conversation has the mode that it began in, and a user's default beats the variable.
    if (mustAsk && !isReadOnly(session)) ctx.get("permissionPresets").set(session, "read-only");
    if (isSubagent(session)) return;
    if (mustAsk && !ownSession) hearDenials(reasons); // Any earlier, and it would take input from Dsh.
    ownSession = session;
    tell("folder", { cwd: folderOf(session) });
  });

  ctx.on("session/event", (session, { type, data }) => {
    if ((type === "assistant/message" || type === "compaction/summary") && data.usage) tell("usage", data.usage);
    if (type === "working-directory/change" && session === ownSession) tell("folder", { cwd: folderOf(session) });
  });

  async function gate(call, next) {
    const decision = await next();
    if (decision.kind !== "allow" && decision.kind !== "ask") return decision;
    const { session } = call.agent;
    const input = call.arguments ?? {};
    const cwd = folderOf(session);
    const isConfined = SANDBOXED.includes(call.name) && isReadOnly(session);
    const widens = isConfined && WIDER.includes(input.sandbox_permissions);
    const isRoutine = Object.hasOwn(READERS, call.name)
      ? staysInside(root, cwd, input[READERS[call.name]])
      : isConfined || HARMLESS.includes(call.name);
    const askedBy = decision.kind === "ask" ? "user" : isRoutine && !widens ? "host" : "cli";
    if (askedBy === "host" && !askAlways) return decision;
    if (!isSubagent(session)) {
      tell("asking", { id: call.callId, askedBy });
      // The tool itself asks before it leaves the sandbox.
      return widens || decision.kind === "ask" ? decision : { kind: "ask" };
    }
    // Dsh refuses a subagent whatever needs approval, and that stays so. What it would just run is put to the host.
    if (widens || decision.kind === "ask") return decision;
    tell("asking", { id: call.callId, askedBy, subagent: session.header.id, name: call.name, input, cwd });
    const agent = ctx.get("agents").get(ownSession.header.id);
    const request = { agent, toolName: call.name, callId: call.callId, signal: call.signal };
    const outcome = await ctx.waterfall("approval/request", request, async () => "unavailable");
    return outcome === "allowed-once" ? decision : { kind: "deny", reason: `the user rejected tool "${call.name}"` };
  }

  async function explain(call, result, next) {
    const decision = await next();
    const text = reasons.get(call.callId);
    if (!reasons.delete(call.callId) || !result.isError) return decision;
    return { ...decision, kind: "block", feedback: [...result.content, { type: "text", text: `\n${text}` }] };
  }

  if (!mustAsk) return;
  ctx.on("tools/pre-execute", gate, { prepend: true });
  ctx.on("tools/post-execute", explain, { prepend: true });
}
