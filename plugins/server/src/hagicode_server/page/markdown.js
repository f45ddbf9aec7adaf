// The Markdown that agents write, as elements. HTML stays text, and an image is only a link.

import { code, h } from "./dom.js";

const FENCE = /^\s*(`{3,}(?=[^`]*$)|~{3,})/;
const HEADING = /^(#{1,6}) +(.*)/;
const ITEM = /^(\s*)([-*+]|\d{1,9}[.)]) +/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const DIVIDER = /^(?=.*\|)(?=.*-)[ |:-]+$/;
const DEEPEST = 8;
// Each span is bounded, so that no text takes quadratic time.
const SPAN = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<ticks>`{1,3})(?<code>[^`].{0,500}?)\k<ticks>(?!`)/,
    /\*\*(?<strong>\S.{0,500}?)\*\*/,
    /~~(?<del>\S.{0,500}?)~~/,
    /(?<!\w)(?<mark>[*_])(?<em>[^\s*_].{0,500}?)\k<mark>(?!\w)/,
    /!?\[(?<label>[^[\]\n]{0,300})\]\((?<href>[^\s()]{1,2000})\)/,
    /(?<url>https?:\/\/[^\s<>]{0,2000}[^\s<>.,;:!?)'"])/,
  ].map((part) => part.source).join("|"),
  "g",
);

function link(href, label) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return h("span", {}, label, ` (${href})`);
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, label);
}

function inline(text, depth = 0) {
  if (depth > DEEPEST) return [text];
  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(SPAN)) {
    const found = match.groups;
    const tag = ["strong", "del", "em"].find((name) => found[name]);
    nodes.push(text.slice(end, match.index));
    if (tag) nodes.push(h(tag, {}, inline(found[tag], depth + 1)));
    else if (found.code) nodes.push(h("code", {}, found.code));
    else if (found.href) nodes.push(link(found.href, inline(found.label || found.href, DEEPEST)));
    else nodes.push(found.escaped ?? link(found.url, found.url));
    end = match.index + match[0].length;
  }
  return [...nodes, text.slice(end)];
}

function list(lines, depth) {
  const [, margin, marker] = ITEM.exec(lines[0]);
  const items = [];
  let indent = 0;
  for (const line of lines) {
    const item = ITEM.exec(line);
    if (item && item[1].length <= margin.length + 1) items.push([line.slice((indent = item[0].length))]);
    else items.at(-1).push(line.slice(Math.min(indent, Math.max(0, line.search(/\S/)))));
  }
  const children = items.map((item) => h("li", {}, nested(item, depth)));
  return /\d/.test(marker) ? h("ol", { start: parseInt(marker) }, children) : h("ul", {}, children);
}

function table([head, , ...rows]) {
  const cells = (line) => line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/);
  const row = (tag, line) => h("tr", {}, cells(line).map((cell) => h(tag, {}, inline(cell.trim()))));
  return h("table", {}, row("th", head), rows.map((line) => row("td", line)));
}

function fenced(lines, at, fence) {
  const closes = (line) => line.trim().startsWith(fence) && !line.trim().replaceAll(fence[0], "");
  let end = at + 1;
  while (end < lines.length && !closes(lines[end])) end++;
  return [end + 1, () => code(lines.slice(at + 1, end).join("\n"))];
}

// Where the block at `at` ends, and how to draw it.
function block(lines, at, depth) {
  const first = lines[at];
  const run = (fits, draw) => {
    let end = at + 1;
    while (end < lines.length && fits(lines[end], lines[end + 1] ?? "")) end++;
    return [end, () => draw(lines.slice(at, end))];
  };
  const [fence, heading] = [FENCE.exec(first), HEADING.exec(first)];
  if (fence) return fenced(lines, at, fence[1]);
  if (heading) return [at + 1, () => h(`h${Math.min(heading[1].length + 1, 6)}`, {}, inline(heading[2]))];
  if (RULE.test(first)) return [at + 1, () => h("hr")];
  if (first.startsWith(">")) {
    const quote = (own) => h("blockquote", {}, nested(own.map((line) => line.replace(/^> ?/, "")), depth));
    return run((line) => line.startsWith(">"), quote);
  }
  if (ITEM.test(first)) {
    const inList = (line) => ITEM.test(line) || line.startsWith(" ");
    return run((line, next) => inList(line || next), (own) => list(own, depth));
  }
  if (first.includes("|") && DIVIDER.test(lines[at + 1] ?? "")) return run((line) => line.includes("|"), table);
  const goesOn = (line) => line.trim() && ![FENCE, HEADING, ITEM, RULE, /^>/].some((start) => start.test(line));
  return run((line, next) => goesOn(line) && !DIVIDER.test(next), (own) => h("p", {}, inline(own.join("\n"))));
}

function* blocks(lines, depth) {
  for (let at = 0; at < lines.length; at++) {
    if (!lines[at].trim()) continue;
    const [end, draw] = block(lines, at, depth);
    yield { source: lines.slice(at, end).join("\n"), draw };
    at = end - 1;
  }
}

const nested = (lines, depth) =>
  depth > DEEPEST ? [lines.join("\n")] : Array.from(blocks(lines, depth + 1), ({ draw }) => draw());

// Only blocks that changed are drawn again, so a selection survives while the text grows.
export function renderMarkdown(element, text) {
  let old = element.firstChild;
  for (const { source, draw } of blocks(text.split(/\r?\n/), 0)) {
    const next = old?.nextSibling;
    if (old?.source !== source) {
      const fresh = Object.assign(draw(), { source });
      if (old) old.replaceWith(fresh);
      else element.append(fresh);
    }
    old = next;
  }
  for (let next; old; old = next) {
    next = old.nextSibling;
    old.remove();
  }
}
