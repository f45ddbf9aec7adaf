// A plugin for a server that hagicode starts. It does what permission rules cannot. 1.x calls `server`, 2.x `setup`.
import settings from "./settings.json"

// These have their own request, or only list things.
const NEEDS_NO_GATE = /^opencode_(list_mcp_resources|read_mcp_resource|models|worktree_list)$/
// A line that plainly begins with a program, perhaps after `cd folder &&`.
const NO_PROGRAM =
  "cd|chdir|pushd|popd|(push|set)-location|export|declare|local|readonly|typeset|unset|" +
  "if|for|while|until|case|select|time|function|coproc"
const HAS_COMMAND = new RegExp(String.raw`^\s*(cd [\w./~-]+ && )*(?!(${NO_PROGRAM}) )[\w./-]+ `, "i")
const NO_COMMAND =
  "This line was not run: it has no command to ask the user about. Put `true;` in front of it, or use `workdir`."

function dropOurVariables() {
  for (const name of settings.private) delete process.env[name]
}

async function server() {
  dropOurVariables()
  if (!settings.asks) return {}
  const asked = new Set()
  return {
    async config(config) {
      // An agent's own rules come last, so they would beat the gates that all agents share.
      for (const agent of Object.values(config.agent ?? {})) agent.permission = { ...agent.permission, ...settings.gates }
      config.permission = { ...config.permission, [settings.mark]: "deny" }
    },
    async event({ event }) {
      if (event.type === "permission.asked" && event.properties.permission === "bash")
        asked.add(event.properties.tool?.callID)
    },
    // The last step before a line runs. 1.x asks only about the commands in it, and `> file` has none.
    async "shell.env"({ callID }) {
      if (callID && !asked.delete(callID)) throw new Error(NO_COMMAND)
    },
  }
}

function needsGate(tool, input) {
  // 2.x too asks only about the commands in a line, and finds none in `cd . > file`.
  if (tool === "shell") return /[<>]/.test(input?.command) && !HAS_COMMAND.test(input.command)
  if (tool === "execute") return settings.always
  return tool.startsWith("opencode_") && !NEEDS_NO_GATE.test(tool)
}

async function setup(context) {
  dropOurVariables()
  if (!settings.asks) return
  await context.agent.transform((agents) => {
    const mark = { action: settings.mark, resource: "*", effect: "deny" }
    for (const { id } of agents.list()) agents.update(id, (agent) => void agent.permissions.push(mark))
  })
  // An "always" from another client is saved for the project, and beats a conversation's rules.
  await context.permission.hook("evaluate", (check) => {
    if (check.effect === "allow" && !settings.ungated.includes(check.action)) check.effect = "ask"
  })
  await context.tool.hook("execute.before", async ({ tool, input, sessionID, agent, messageID, id }) => {
    if (!needsGate(tool, input)) return
    const resources = [tool === "shell" ? input.command : "*"]
    const source = { type: "tool", messageID, id }
    await context.permission.assert({ action: tool, resources, metadata: { input }, sessionID, agent, source })
  })
}

export default { id: "hagicode", server, setup }
