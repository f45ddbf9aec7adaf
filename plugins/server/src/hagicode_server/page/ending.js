// The end of a turn: how it went, what it used and what it changed.

import { code, diff, fold, h } from "./dom.js";

const REMEDIES = {
  auth: "Log in with the agent's own CLI on the server's machine, then send the prompt again.",
  rate_limit: "Wait, or add credit, then send the prompt again.",
  model: "Send the prompt again, or start a chat with another model.",
  session_not_found: "The agent has lost this conversation. Start a new chat.",
  timeout: "Send a prompt to go on, or ask the operator for a longer time limit.",
  protocol: "Send the prompt again. If it keeps failing, run `hagicode check` on the server's machine.",
  invalid_output: "Loosen the schema, or send the prompt again.",
};

function usageText(usage) {
  const parts = [usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens].filter((part) => part !== null);
  return [
    parts.length && `${parts.reduce((sum, part) => sum + part).toLocaleString()} tokens in`,
    usage.output_tokens !== null && `${usage.output_tokens.toLocaleString()} out`,
    usage.cost !== null && `$${usage.cost.toFixed(usage.cost < 1 ? 4 : 2)}`,
  ];
}

function failure({ error, stop_reason }) {
  const exited = error?.exit_code !== null && "Send a prompt to start the agent again.";
  const remedy = stop_reason === "budget" ? "Send a prompt to go on, with a new budget." : (REMEDIES[error?.kind] ?? exited);
  const output = error?.stderr && fold("The agent's error output", () => [code(error.stderr)]);
  return h("div", { className: "failure" }, h("p", {}, error?.message), remedy && h("p", {}, remedy), output);
}

// Gives the element, and the undo button if the turn changed files.
export function ending(result, undo) {
  const status = { completed: "Done", cancelled: "Stopped" }[result.status] ?? "Failed";
  const facts = h("p", { className: "quiet" }, [status, ...usageText(result.usage)].filter(Boolean).join(" · "));
  const typed = result.output !== null && code(JSON.stringify(result.output, null, 2));
  const element = h("footer", {}, typed, result.status === "failed" && failure(result), facts);
  if (!result.changes?.length) return [element, null];
  const count = result.changes.length;
  const files = fold(`${count} ${count === 1 ? "file" : "files"} changed`, () => result.changes.map(diff));
  const button = h("button", { onclick: undo }, "Undo");
  facts.before(h("div", { className: "changes" }, files, button));
  return [element, button];
}
