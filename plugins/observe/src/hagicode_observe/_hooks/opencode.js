// hagicode hooks, format 1. `hagicode hooks remove opencode` deletes this file, and `install` overwrites it.
import { spawn } from "node:child_process"
import { connect } from "node:net"

const ID = "hagicode"
// A shell command that gets each event on stdin. Without one, events go to whoever watches this terminal.
const COMMAND = null
const SOCKET = process.env.HAGICODE_HOOK_SOCKET
// Generous, because 1.x blocks its own event loop for seconds while it starts.
const PATIENCE_MS = 30000
const WANTED = /^(session\.(created|status|idle|error|execution\.\w+|text\.ended)|(permission|question|form)\.\w+)$/

const toCommand = (json, done) => {
  const child = spawn(COMMAND, { shell: true, stdio: ["pipe", "ignore", "ignore"], timeout: PATIENCE_MS })
  child.on("error", done).on("close", done).stdin.on("error", () => {}).end(json)
}

const toSocket = (json, done) => {
  const socket = connect(SOCKET).on("error", done).on("close", done)
  socket.setTimeout(PATIENCE_MS, () => socket.destroy()).resume().end(`opencode\n${json}`)
}

// Events keep their order, and OpenCode never waits for one.
let queue = Promise.resolve()
const deliver = (event) => {
  const json = JSON.stringify(event)
  queue = queue.then(() => new Promise((done) => (COMMAND ? toCommand : toSocket)(json, done))).catch(() => {})
}

const forward = (event) => {
  const part = event.type === "message.part.updated" && event.properties.part
  if (WANTED.test(event.type) || (part?.type === "text" && part.time?.end)) deliver(event)
}

// The same plugin may be installed for the user, for the project and for one start.
const claim = () => {
  const first = (globalThis[Symbol.for(ID)] ??= import.meta.url)
  if (first !== import.meta.url || !(COMMAND || SOCKET)) return false
  deliver({ type: "hagicode.loaded" })
  return true
}

// A 2.x terminal hears the sessions of every terminal on the shared service; it follows those that it has shown.
const followTerminal = ({ data, ui }) => {
  const shown = new Set()
  return data.listen(({ details }) => {
    const { sessionID } = ui.router.current()
    if (sessionID) shown.add(sessionID)
    const about = details.data?.form ?? details.data ?? {}
    if (details.type === "session.created" && shown.has(about.parentID)) shown.add(about.sessionID)
    if (shown.has(about.sessionID)) forward(details)
  })
}

const followServer = ({ event }) => {
  const stop = new AbortController()
  const follow = async () => {
    for await (const details of event.subscribe({ signal: stop.signal })) forward(details)
  }
  follow().catch(() => {})
  return () => stop.abort()
}

export default {
  id: ID,
  // 1.x
  server: async () => (claim() ? { event: async ({ event }) => forward(event) } : {}),
  // 2.x. Its service cannot tell which terminal an event belongs to, so there only a command is served.
  setup(context) {
    if (context.ui) return claim() ? followTerminal(context) : undefined
    if (COMMAND && claim()) return followServer(context)
  },
}
