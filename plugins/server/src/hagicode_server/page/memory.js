// What outlasts a reload and is shared between tabs: the token, drafts and half-given answers.

const prefix = `hagicode:1:${location.pathname}:`;
const unsaved = new Map(); // For a browser whose storage is off or full.

export function recall(name) {
  if (unsaved.has(name)) return unsaved.get(name);
  try {
    return JSON.parse(localStorage.getItem(prefix + name));
  } catch {
    return null;
  }
}

export function keep(name, value) {
  try {
    if (value === null) localStorage.removeItem(prefix + name);
    else localStorage.setItem(prefix + name, JSON.stringify(value));
    unsaved.delete(name);
  } catch {
    unsaved.set(name, value);
  }
}
