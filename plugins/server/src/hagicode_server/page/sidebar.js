// The list of chats, and which of them wait for an answer.

import { call } from "./api.js";
import { $, h } from "./dom.js";

const PAGE = 100;
const STATES = { waiting: "Needs you", running: "Working" };
const links = new Map();
let idle = PAGE;

export function showMenu(isOpen) {
  $("menu").ariaExpanded = String(isOpen);
  $("app").classList.toggle("menu", isOpen);
}

export async function refreshList() {
  const chats = await call("GET", `sessions?idle=${idle}`);
  const waiting = chats.filter(({ state }) => state === "waiting");
  const ordered = [...waiting, ...chats.filter(({ state }) => state !== "waiting")];
  const items = ordered.map(item);
  // Moving an element would take the focus from it.
  if (items.length !== $("chats").children.length || items.some((one, at) => one !== $("chats").children[at])) {
    const focused = document.activeElement;
    $("chats").replaceChildren(...items);
    if ($("chats").contains(focused)) focused.focus();
  }
  $("older").hidden = chats.filter(({ state }) => state === "idle").length < idle;
  document.title = waiting.length ? `(${waiting.length}) hagicode` : "hagicode";
  $("menu").textContent = waiting.length ? `Chats (${waiting.length})` : "Chats";
}

function item({ id, title, provider, state }) {
  if (!links.has(id)) {
    const parts = [h("span"), h("span", { className: "quiet" }, provider), h("span")];
    links.set(id, h("li", {}, h("a", { href: `#chat=${id}` }, parts)));
  }
  const link = links.get(id).firstChild;
  link.ariaCurrent = link.hash === location.hash ? "page" : null;
  link.firstChild.textContent = title || "Untitled";
  Object.assign(link.lastChild, { className: `state ${state}`, textContent: STATES[state] ?? "" });
  return links.get(id);
}

$("menu").onclick = () => showMenu($("menu").ariaExpanded !== "true");
$("older").onclick = () => {
  idle += PAGE;
  refreshList();
};
document.querySelector("nav").onclick = (event) => event.target.closest("a") && showMenu(false);
