// Has agents and commands that name a model elsewhere use the endpoint's. 1.x calls `server`, 2.x `setup`.
import settings from "./settings.json"

async function server() {
  return {
    async config(config) {
      for (const user of [...Object.values(config.agent ?? {}), ...Object.values(config.command ?? {})])
        if (!user.model?.startsWith(`${settings.provider}/`)) delete user.model
    },
  }
}

async function setup(context) {
  await context.agent.transform((agents) => {
    for (const { id, model } of agents.list())
      if (model && model.providerID !== settings.provider) agents.update(id, (agent) => void delete agent.model)
  })
  // In 2.x the user's own list of providers beats ours, so others may be left.
  await context.session.hook("model.request", ({ model }) => {
    if (model.providerID !== settings.provider) throw new Error(`${model.providerID} is not the session's endpoint`)
  })
}

export default { id: "hagicode-route", server, setup }
