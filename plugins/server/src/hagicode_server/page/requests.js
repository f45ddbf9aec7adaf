// Approvals and questions.

import { code, diff, fold, h, place, shortPath, visible } from "./dom.js";
import { keep, recall } from "./memory.js";

const OUTCOMES = {
  allowed: "Allowed",
  denied: "Denied",
  answered: "Answered",
  declined: "Declined",
  timed_out: "Refused, since no answer came in time",
  withdrawn: "Withdrawn",
};

export const subject = (call) => visible(call.command ?? call.url ?? "") || call.paths.map(shortPath).join(", ");

// All that a call would do. Nothing is cut short, since the end of a command matters as much as its start.
export function intent(call) {
  const input = () => code(visible(JSON.stringify(call.input, null, 2)));
  const parts = [call.command, call.url].filter(Boolean).map((text) => code(visible(text)));
  if (call.command && call.cwd && call.cwd !== place.folder) parts.push(h("p", {}, `in ${shortPath(call.cwd)}`));
  parts.push(...(call.changes ?? []).map(diff));
  const others = call.changes?.length ? [] : (call.paths ?? []);
  const paths = others.map((path) => h("div", { className: "path" }, shortPath(path)));
  return [...paths, ...parts, parts.length ? fold("Raw input", input) : input()];
}

function approval(request, answer) {
  const wish = { execute: "Run this command?", edit: "Make this change?", read: "Read this?" }[request.kind];
  const reason = h("input", { placeholder: "Reason for a denial (optional)", ariaLabel: "Reason for a denial" });
  // The second half of a double click could land on the next request.
  const button = (label, className, body) =>
    h("button", { type: "button", className, onclick: ({ detail }) => detail > 1 || answer(body()) }, label);
  return [
    h("h2", {}, wish ?? `Use ${visible(request.tool)}?`),
    ...intent(request),
    h(
      "div",
      { className: "actions" },
      button("Allow", "primary", () => ({ allow: true })),
      button("Deny", "", () => ({ allow: false, message: reason.value })),
      reason,
    ),
  ];
}

function questions(request, answer) {
  const sets = request.questions.map((question, number) => {
    const type = question.multi_select ? "checkbox" : "radio";
    const choice = ({ label, description }) =>
      h("label", {}, h("input", { type, name: `q${number}`, value: label }), label, h("span", { className: "quiet" }, description));
    const own = h("input", { placeholder: "Your own answer", ariaLabel: `Your own answer to: ${question.text}` });
    return h("fieldset", {}, h("legend", {}, question.text), question.options.map(choice), own);
  });
  const given = (set, { text, multi_select }) => {
    const values = [...set.querySelectorAll(":checked"), set.lastChild].map((input) => input.value).filter(Boolean);
    return [text, multi_select ? values : values.slice(-1)];
  };
  const answers = () => Object.fromEntries(sets.map((set, number) => given(set, request.questions[number])));
  const send = h("button", { className: "primary", onclick: () => answer({ answers: answers() }) }, "Answer");
  const decline = h("button", { type: "button", onclick: () => answer({ answers: {} }) }, "Decline");
  return [...sets, h("div", { className: "actions" }, send, decline)];
}

export function requestCard(request, chat, answer) {
  const isQuestion = request.type === "question.request";
  const properties = { className: "request", tabIndex: -1, ariaLabel: isQuestion ? "Question" : "Approval" };
  const card = h("form", properties, (isQuestion ? questions : approval)(request, answer));
  card.onsubmit = (event) => event.preventDefault();
  const inputs = [...card.querySelectorAll("input")];
  const state = (input) => (input.type === "text" ? "value" : "checked");
  const name = `answer:${chat}:${request.id}`;
  recall(name)?.forEach((value, number) => (inputs[number][state(inputs[number])] = value));
  card.oninput = () => keep(name, inputs.map((input) => input[state(input)]));
  return card;
}

export function resolution(request, { outcome, reason }, chat) {
  keep(`answer:${chat}:${request.id}`, null);
  const asked = request.questions?.map(({ text }) => text).join(" ");
  const what = asked ?? (subject(request) || request.tool);
  const summary = `${OUTCOMES[outcome] ?? outcome}: ${what}${reason ? ` · ${reason}` : ""}`;
  return h("div", { className: `resolved ${outcome}` }, fold(summary, () => (asked ? [asked] : intent(request))));
}
