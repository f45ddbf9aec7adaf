// The chat that is on the screen, or the form for a new one, with its prompt box.

import { call, follow } from "./api.js";
import { $, h, place } from "./dom.js";
import { keep, recall } from "./memory.js";
import { chosen, providers } from "./setup.js";
import { refreshList } from "./sidebar.js";
import { Transcript } from "./transcript.js";

const CHANGES_OF_STATE = ["user.message", "turn.ended", "notice", "permission.request", "question.request", "request.resolved"];
const hasKeyboard = matchMedia("(hover: hover)").matches;
let shown = { id: null, leaving: new AbortController() };
let isSending = false;
let pendingRefresh = null;

export const showError = (message) => Object.assign($("error"), { textContent: message, hidden: !message });
const draftName = (id) => `draft:${id ?? "new"}`;
const showDraft = () => ($("prompt").value = recall(draftName(shown.id))?.text ?? "");

async function attempt(action) {
  showError("");
  try {
    await action();
  } catch (error) {
    showError(error.message);
  }
}

export function openChat(id) {
  shown.leaving.abort();
  const post = (path, body) => attempt(() => call("POST", `sessions/${id}/${path}`, { body }));
  shown = { id, post, leaving: new AbortController(), transcript: new Transcript(id, post) };
  $("log").replaceChildren(shown.transcript.element);
  $("setup").hidden = id !== null;
  $("delete").hidden = id === null;
  sticks = true;
  showError("");
  showDraft();
  draw();
  if (hasKeyboard) $("prompt").focus();
}

function followChat(chat) {
  const { id } = chat;
  const onEvent = (number, event) => {
    chat.transcript.add(number, event);
    chat.hasNews ||= CHANGES_OF_STATE.includes(event.type);
    chat.frame ??= requestAnimationFrame(draw);
  };
  follow(id, onEvent, chat.leaving.signal).catch((error) => {
    if (chat === shown && error.status === 409) openChat(id); // The store was replaced by an older one.
  });
}

// The queue and what was undone are not in the event stream.
export async function refresh() {
  const chat = shown;
  const asked = performance.now();
  const [detail] = await Promise.allSettled([chat.id && call("GET", `sessions/${chat.id}`), refreshList()]);
  if (chat !== shown || asked < chat.answered) return;
  if (detail.reason?.status === 404) showError(detail.reason.message);
  if (!detail.value) return;
  if (!chat.detail) followChat(chat);
  place.folder = detail.value.cwd;
  chat.answered = asked;
  chat.detail = detail.value;
  draw();
}

function draw() {
  const { id, transcript, detail, hasNews } = shown;
  Object.assign(shown, { frame: null, hasNews: false });
  transcript.draw();
  const [isRunning, isWaiting] = [transcript.turn !== null, transcript.requests.size > 0];
  const provider = providers.get(detail?.provider);
  setText("title", id === null ? "New chat" : (detail?.title ?? ""));
  setText("about", detail ? [provider?.title ?? detail.provider, detail.model, detail.cwd].filter(Boolean).join(" · ") : "");
  setText("state", isWaiting ? "The agent needs you" : isRunning ? "Working…" : "");
  setText("send", isRunning ? "Queue" : "Send");
  $("stop").hidden = !isRunning;
  $("review").hidden = !isWaiting;
  $("steer").hidden = !isRunning || !provider?.capabilities.includes("steer");
  $("queued").replaceChildren(...(detail?.queued ?? []).map((text) => h("p", { className: "user" }, text)));
  for (const event of detail?.undone ?? []) {
    Object.assign(transcript.undoButtons.get(event) ?? {}, { textContent: "Undone", disabled: true });
  }
  if (hasNews) refreshSoon();
}

function refreshSoon() {
  pendingRefresh ??= setTimeout(() => {
    pendingRefresh = null;
    refresh();
  }, 100);
}

// A screen reader repeats a status whenever it is set.
function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

// The key lasts as long as the text, so that sending again after a lost answer runs the prompt once.
function saveDraft() {
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  keep(draftName(shown.id), $("prompt").value ? { text: $("prompt").value, key } : null);
}

async function sendDraft(deliver) {
  if (isSending || !$("prompt").value.trim()) return;
  if (recall(draftName(shown.id))?.text !== $("prompt").value) saveDraft();
  isSending = true;
  await attempt(async () => {
    const draft = recall(draftName(shown.id));
    const id = shown.id ?? (await startChat());
    await deliver(id, draft);
    const typedSince = recall(draftName(id))?.text ?? "";
    if (typedSince.startsWith(draft.text)) keep(draftName(id), null);
    if (id !== shown.id) return;
    if (typedSince.startsWith(draft.text)) $("prompt").value = typedSince.slice(draft.text.length);
    saveDraft();
    sticks = true;
  });
  isSending = false;
  await refresh();
}

async function startChat() {
  const { id } = await call("POST", "sessions", { body: chosen() });
  keep(draftName(id), recall(draftName(null)));
  keep(draftName(null), null);
  history.pushState(null, "", `#chat=${id}`);
  openChat(id);
  return id;
}

const asTurn = (id, { text, key }) => call("POST", `sessions/${id}/turns`, { body: { prompt: text }, headers: { "Idempotency-Key": key } });
const asSteering = (id, { text }) => call("POST", `sessions/${id}/steer`, { body: { text } });

async function deleteChat() {
  if (!confirm("Delete this chat? Its agent stops, and its files stay as they are.")) return;
  await call("DELETE", `sessions/${shown.id}`);
  keep(draftName(shown.id), null);
  location.hash = "";
}

$("composer").onsubmit = (event) => {
  event.preventDefault();
  sendDraft(asTurn);
};
$("prompt").onkeydown = (event) => {
  if (event.isComposing) return;
  if (event.key === "Escape" && !$("stop").hidden) $("stop").click();
  if (event.key === "Enter" && !event.shiftKey && hasKeyboard) {
    event.preventDefault();
    sendDraft(asTurn);
  }
};
$("prompt").oninput = saveDraft;
$("steer").onclick = () => sendDraft(asSteering);
$("stop").onclick = () => shown.post("interrupt");
$("review").onclick = () => shown.transcript.requests.values().next().value?.card.focus();
$("delete").onclick = () => attempt(deleteChat);
addEventListener("storage", ({ key }) => key?.endsWith(draftName(shown.id)) && showDraft());

// The view follows the end of the chat, until the reader scrolls up.
let [sticks, top] = [true, 0];
$("scroller").onscroll = ({ target: { scrollTop, scrollHeight, clientHeight } }) => {
  sticks = scrollHeight - scrollTop - clientHeight < 40 || (sticks && scrollTop >= top);
  top = scrollTop;
};
const growth = new ResizeObserver(() => sticks && ($("scroller").scrollTop = $("scroller").scrollHeight));
for (const id of ["log", "queued", "scroller"]) growth.observe($(id));
