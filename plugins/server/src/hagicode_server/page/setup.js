// The choices for a new chat.

import { call } from "./api.js";
import { $, h } from "./dom.js";
import { keep, recall } from "./memory.js";

const MODES = { ask: "Nothing that needs permission", edits: "Edits inside the folder", allow: "Everything" };
export const providers = new Map();
const option = (value, label, disabled = false) => h("option", { value, disabled }, label);

export async function loadProviders() {
  const found = await call("GET", "providers");
  const rank = ({ problem, installed }) => (problem ? 2 : installed ? 0 : 1);
  found.sort((a, b) => rank(a) - rank(b)).forEach((provider) => providers.set(provider.name, provider));
  const label = (provider) => provider.title + ["", " (not installed)", " (cannot keep this server's limits)"][rank(provider)];
  $("provider").replaceChildren(...found.map((provider) => option(provider.name, label(provider), Boolean(provider.problem))));
  const [{ folders }] = found;
  $("folders").replaceChildren(...folders.map((folder) => option(folder)));
  const earlier = recall("setup") ?? {};
  const isOffered = providers.get(earlier.provider)?.problem === null;
  if (isOffered) $("provider").value = earlier.provider;
  showProvider();
  $("model").value = (isOffered && earlier.model) || "";
  $("folder").value = folders.some((folder) => earlier.cwd?.startsWith(folder)) ? earlier.cwd : folders[0];
}

function showProvider() {
  const { name, installed, permissions, capabilities } = providers.get($("provider").value);
  $("permissions").replaceChildren(...permissions.map((mode) => option(mode, MODES[mode])));
  Object.assign($("model"), { value: "", disabled: !capabilities.includes("model") });
  $("models").replaceChildren();
  $("hint").textContent = installed ? "" : `Its CLI is missing. On the server's machine, run: hagicode install ${name}`;
}

// Only on request, since it starts the CLI.
async function listModels() {
  const { name, capabilities } = providers.get($("provider").value);
  if ($("models").children.length || !capabilities.includes("models")) return;
  try {
    const models = await call("GET", `providers/${name}/models`);
    if (name === $("provider").value) $("models").replaceChildren(...models.map(({ id, title }) => option(id, title)));
  } catch (error) {
    $("hint").textContent = `${error.message} You can still type a model's name.`;
  }
}

export const chosen = () => ({
  provider: $("provider").value,
  model: $("model").value.trim() || null,
  cwd: $("folder").value.trim() || null,
  permissions: $("permissions").value,
});

$("provider").oninput = showProvider;
$("model").onfocus = listModels;
$("setup").oninput = () => keep("setup", chosen());
