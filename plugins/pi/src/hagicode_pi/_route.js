// Adds an endpoint to Pi, as a provider with one model. A line that defines `config` is put before it.

import { getModels } from "@mariozechner/pi-ai"; // Both lines answer to this name.

const CATALOGUES = ["anthropic", "openai", "google", "openrouter"];
// Pi's own values for a model in models.json, but for images and thinking.
const UNKNOWN = {
  reasoning: config.thinks,
  input: ["text", "image"],
  cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
  contextWindow: 128_000,
  maxTokens: 16_384,
};

export default function (pi) {
  const known = CATALOGUES.flatMap((vendor) => getModels(vendor)).find(({ id }) => id === config.model) ?? UNKNOWN;
  const { reasoning, input, cost, contextWindow, maxTokens, thinkingLevelMap, compat } = known;
  const quirks = known.api === config.provider.api ? { thinkingLevelMap, compat } : {};
  const model = { id: config.model, name: config.model, reasoning, input, cost, contextWindow, maxTokens, ...quirks };
  pi.registerProvider(config.name, { ...config.provider, models: [model] });
}
