// Calls to tx. A failure throws an Error whose message is fit to show, with the HTTP `status` if there was one.

import { askForKey, currentKey } from "./key.js";

export async function call(path, { method, form, json } = {}) {
  const key = currentKey();
  const headers = { ...(key && { Authorization: `Bearer ${key}` }), ...(json && { "Content-Type": "application/json" }) };
  const body = json ? JSON.stringify(json) : form && formData(form);
  let response;
  try {
    response = await fetch(path, { method: method ?? (body ? "POST" : "GET"), headers, body });
  } catch {
    const upload = form ? " If it is, the file may have changed on disk: choose it again." : "";
    throw new Error(`tx did not answer. Is semlink running?${upload}`);
  }
  if (response.ok) return response;
  if (response.status === 401 && (key !== currentKey() || (await askForKey()))) return call(path, { method, form, json });
  const problem = await response.json().catch(() => ({}));
  throw Object.assign(new Error(problem.detail ?? `tx answered ${response.status}`), { status: response.status });
}

export const getJson = async (path, options) => (await call(path, options)).json();

export const getBlob = async (path, options) => (await call(path, options)).blob();

/** Saves a reply as a file. A plain link could not carry the key. */
export async function download(path, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(await getBlob(path)), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** A list is sent as the same field several times, and null not at all. */
function formData(fields) {
  const form = new FormData();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat()) if (value != null) form.append(name, value);
  }
  return form;
}
