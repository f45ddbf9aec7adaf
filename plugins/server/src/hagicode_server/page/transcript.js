// One chat's events, as elements. Text is drawn once for each frame, however many deltas came.

import { code, fold, h } from "./dom.js";
import { ending } from "./ending.js";
import { renderMarkdown } from "./markdown.js";
import { intent, requestCard, resolution, subject } from "./requests.js";

export class Transcript {
  element = h("div");
  requests = new Map();
  undoButtons = new Map();
  turn = null; // The running one.
  #texts = [];
  #calls = new Map();
  #latest = new Map();
  #stale = new Set();

  constructor(chat, post) {
    this.chat = chat;
    this.post = post;
  }

  draw() {
    for (const draw of this.#stale) draw();
    this.#stale.clear();
  }

  add(id, event) {
    switch (event.type) {
      case "user.message":
        this.turn ??= this.element.appendChild(h("section"));
        return this.#place(event, h("p", { className: "user" }, event.text));
      case "text.delta":
      case "thought.delta":
        return this.#write(event);
      case "text.discarded":
        return this.#discard(event);
      case "tool.call":
        return this.#call(event);
      case "tool.update":
      case "tool.completed":
        return this.#calls.get(event.id)?.(event);
      case "permission.request":
      case "question.request":
        return this.#ask(event);
      case "request.resolved":
        return this.#resolve(event);
      case "plan.update":
        return this.#replace(event, event.steps.map(({ status, text }) => h("li", { className: status }, text)));
      case "work.snapshot":
        return this.#replace(event, event.items.map(({ status, title, kind }) => h("li", { className: status }, title || kind)));
      case "notice":
        return this.#place(event, h("p", { className: "notice" }, event.message));
      case "turn.ended":
        return this.#end(id, event);
    }
  }

  #place(event, element) {
    element.classList.toggle("subagent", Boolean(event.parent_id));
    (this.turn ?? this.element).append(element);
  }

  #write({ type, parent_id, text }) {
    let part = this.#texts.at(-1);
    if (part?.type !== type || part.parent_id !== parent_id || part.element.nextSibling) {
      part = { type, parent_id, text: "", element: h("div", { className: "text" }) };
      part.draw = () => renderMarkdown(part.element, part.text);
      if (type === "thought.delta") {
        part.element = fold("Thinking", () => [h("p", { className: "thought" }, part.text)]);
        part.draw = part.element.refresh;
      }
      this.#texts.push(part);
      this.#place(part, part.element);
    }
    part.text += text;
    this.#stale.add(part.draw);
  }

  #discard({ parent_id, text }) {
    let left = text.length;
    for (const part of this.#texts.toReversed()) {
      if (!left || part.type !== "text.delta" || part.parent_id !== parent_id) continue;
      const cut = Math.min(left, part.text.length);
      part.text = part.text.slice(0, part.text.length - cut);
      left -= cut;
      this.#stale.add(part.draw);
    }
  }

  #call(call) {
    let output = "";
    const state = h("span", { className: "state" }, "running");
    const summary = [h("strong", {}, call.name), h("code", {}, subject(call).slice(0, 300)), state];
    const element = fold(summary, () => [...intent(call), output && code(output)]);
    element.className = "tool";
    this.#place(call, element);
    this.#calls.set(call.id, (event) => {
      const isOver = event.type === "tool.completed";
      output = isOver ? event.output || output : output + event.output;
      if (isOver) state.classList.add((state.textContent = event.is_error ? "failed" : "done"));
      if (element.open) this.#stale.add(element.refresh);
    });
  }

  #ask(request) {
    const answer = (body) => this.post(`requests/${encodeURIComponent(request.id)}`, body);
    const card = requestCard(request, this.chat, answer);
    this.requests.set(request.id, { request, card });
    this.#place(request, card);
  }

  #resolve(event) {
    const { request, card } = this.requests.get(event.id) ?? {};
    this.requests.delete(event.id);
    if (!card) return;
    if (card.contains(document.activeElement)) document.getElementById("scroller").focus({ preventScroll: true });
    card.replaceWith(resolution(request, event, this.chat));
  }

  #replace(event, items) {
    const name = `${event.type}:${event.parent_id}`;
    this.#latest.get(name)?.remove();
    this.#latest.set(name, h("ul", { className: "plan" }, items));
    this.#place(event, this.#latest.get(name));
  }

  #end(id, event) {
    const [element, button] = ending(event.result, () => this.post("undo", { event: id }));
    if (button) this.undoButtons.set(id, button);
    this.#place(event, element);
    this.turn = null;
    this.#texts = [];
    this.#calls.clear();
    this.#latest.clear();
  }
}
