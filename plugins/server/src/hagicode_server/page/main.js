// Logging in, and which chat the address names.

import { connection, pause } from "./api.js";
import { openChat, refresh, showError } from "./chat.js";
import { $ } from "./dom.js";
import { keep, recall } from "./memory.js";
import { loadProviders } from "./setup.js";

const POLL_MS = 2000;
const inAddress = (name) => new URLSearchParams(location.hash.slice(1)).get(name);
let isReady = false;

async function start() {
  if (inAddress("token")) {
    keep("token", inAddress("token"));
    history.replaceState(null, "", location.pathname);
    isReady = false;
  }
  try {
    if (!isReady) await loadProviders();
  } catch (error) {
    if (error.status === 401) return;
    [$("login").hidden, $("app").hidden] = [true, false];
    showError(error.message);
    return;
  }
  isReady = true;
  [$("login").hidden, $("app").hidden] = [true, false];
  openChat(inAddress("chat")?.match(/^\w+$/)?.[0] ?? null);
  await refresh();
}

function lock({ detail: wantsToken }) {
  isReady = false;
  const how = recall("token") ? "The server refused this token; it may have made a new one. " : "";
  $("login-why").textContent = wantsToken
    ? `${how}Open the link that \`hagicode serve\` printed, or give its token here.`
    : "You are not logged in. Log in to the site, then press Connect.";
  $("token").disabled = $("token").parentNode.hidden = !wantsToken;
  [$("login").hidden, $("app").hidden] = [false, true];
  $("token").focus();
}

$("login").onsubmit = async (event) => {
  event.preventDefault();
  if (!$("token").disabled) keep("token", $("token").value.replace(/[^!-~]/g, "")); // A header takes nothing else.
  await start();
  $("token").value = "";
};
connection.addEventListener("locked", lock);
connection.addEventListener("reachable", ({ detail }) => ($("offline").hidden = detail));
addEventListener("hashchange", start);
addEventListener("storage", ({ key }) => key?.endsWith(":token") && start());

await start();
for (;;) {
  await pause(POLL_MS);
  if (isReady) await refresh();
  else if ($("login").hidden) await start();
}
