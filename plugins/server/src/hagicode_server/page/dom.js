// Elements are built from nodes and text. The content security policy forbids parsing a string as HTML.

export const $ = (id) => document.getElementById(id);

export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

// A command must not look like another one, so what would reorder or hide text is spelled out.
export const visible = (text) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (one) => `\\u{${one.codePointAt(0).toString(16)}}`);

// The folder of the chat on the screen. Paths inside it are shown from there.
export const place = { folder: null };
export const shortPath = (path) => visible(path.startsWith(`${place.folder}/`) ? path.slice(place.folder.length + 1) : path);

export const code = (text) => h("pre", { tabIndex: 0 }, text);

// `fill` runs when it is opened: most never are.
export function fold(summary, fill) {
  const body = h("div");
  const details = h("details", {}, h("summary", {}, summary), body);
  details.refresh = () => details.open && body.replaceChildren(h("div", {}, fill()));
  details.addEventListener("toggle", details.refresh);
  return details;
}

export function diff({ path, diff: text }) {
  const name = h("div", { className: "path" }, shortPath(path));
  if (text === null) return h("div", {}, name, h("p", { className: "quiet" }, "Binary, or too large to show."));
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const lines = text.slice(Math.max(0, text.search(/^@@/m))).replace(/\r?\n$/, "").split(/\r?\n/);
  const rows = lines.map((line) => h("span", { className: kinds[line[0]] ?? "" }, `${visible(line)}\n`));
  return h("div", {}, name, h("pre", { className: "diff", tabIndex: 0 }, rows));
}
