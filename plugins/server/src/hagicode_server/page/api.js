// Calls to the server, and an event stream that picks up where it was cut.

import { recall } from "./memory.js";

const SILENCE_MS = 40_000; // The server sends a comment every 15 s.
export const connection = new EventTarget();

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const tell = (name, detail) => connection.dispatchEvent(new CustomEvent(name, { detail }));
export const pause = (ms) => new Promise((done) => setTimeout(done, ms));

async function send(method, path, { body, headers = {}, signal } = {}) {
  const token = recall("token");
  if (token) headers.Authorization = `Bearer ${token}`;
  if (body) headers["Content-Type"] = "application/json";
  let response;
  try {
    response = await fetch(`v1/${path}`, { method, headers, body: body && JSON.stringify(body), signal });
  } catch (error) {
    if (error.name !== "AbortError") tell("reachable", false);
    throw new Refused(0, "The server cannot be reached. Check that it runs, then try again.");
  }
  tell("reachable", true);
  if (response.ok) return response;
  if (response.status === 401) tell("locked", response.headers.get("WWW-Authenticate") === "Bearer");
  const { detail } = await response.json().catch(() => ({}));
  throw new Refused(response.status, detail ?? `The server answered ${response.status}. Try again.`);
}

export const call = async (method, path, options) => (await send(method, path, options)).json();

// Python writes NaN and Infinity, which JSON lacks.
function parse(line) {
  try {
    return JSON.parse(line);
  } catch {
    return JSON.parse(line.replace(/"(?:[^"\\]|\\.)*"|-?Infinity|NaN/g, (one) => (one[0] === '"' ? one : "null")));
  }
}

// A browser allows six connections to a server, so a hidden tab gives up its own.
export async function follow(chat, onEvent, signal) {
  let last = 0;
  while (!signal.aborted) {
    if (document.hidden) {
      await new Promise((done) => document.addEventListener("visibilitychange", done, { once: true }));
      continue;
    }
    const attempt = new AbortController();
    const drop = () => attempt.abort();
    signal.addEventListener("abort", drop, { signal: attempt.signal });
    document.addEventListener("visibilitychange", drop, { signal: attempt.signal });
    let watchdog = setTimeout(drop, SILENCE_MS);
    try {
      const headers = { "Last-Event-ID": last };
      const response = await send("GET", `sessions/${chat}/events`, { headers, signal: attempt.signal });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", read; !(read = await reader.read()).done && !signal.aborted; ) {
        clearTimeout(watchdog);
        watchdog = setTimeout(drop, SILENCE_MS);
        const messages = (rest + read.value).split("\n\n");
        rest = messages.pop();
        for (const message of messages) {
          const [, id, data] = /^id: (\d+)\ndata: (.*)/s.exec(message) ?? [];
          if (id) onEvent((last = Number(id)), parse(data));
        }
      }
    } catch (error) {
      if ([404, 409].includes(error.status)) throw error;
    } finally {
      clearTimeout(watchdog);
      drop();
    }
    if (!document.hidden) await pause(1000);
  }
}
