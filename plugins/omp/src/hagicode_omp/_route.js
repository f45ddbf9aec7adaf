// Makes an endpoint OMP's only provider of models. A line that defines `config` is put before it.

import { getBundledProviders } from "@mariozechner/pi-ai"; // OMP's catalogue, under Pi's name.

// These engines of `web_search` are models, which OMP would call with the user's logins.
const SEARCHING_MODELS = ["anthropic", "codex", "gemini", "kimi", "perplexity", "xai", "zai"];

export default function (omp) {
  // An overlay would replace the user's own lists. An override is never saved.
  const { settings } = omp.pi;
  const addTo = (list, names) => settings.override(list, [...new Set([...settings.get(list), ...names])]);
  const disable = (providers) => addTo("disabledProviders", providers.filter((name) => name !== config.name));
  disable([...getBundledProviders(), ...config.localServers]);
  addTo("providers.webSearchExclude", SEARCHING_MODELS);

  // What is left out here, OMP takes from the model of that name in its catalogue.
  const model = { id: config.model, input: ["text", "image"], ...(config.thinks && { reasoning: true }) };
  omp.registerProvider(config.name, { ...config.provider, models: [model] });

  // Towards an extension's provider in Anthropic's dialect, OMP would pose as Claude Code with a subscription.
  const useAsKey = (ctx) => {
    for (const found of [ctx.model, ctx.modelRegistry.find(config.name, config.model)]) if (found) found.isOAuth = false;
  };
  omp.on("context", (_event, ctx) => useAsKey(ctx));
  omp.on("session_start", (_event, ctx) => {
    disable(ctx.modelRegistry.getAvailable().map(({ provider }) => provider)); // The user's own.
    useAsKey(ctx);
  });
}
