// Calls to tx. A failure throws an Error whose message is fit to show, with the HTTP `status` if there was one.

import { askForKey, currentKey } from "./key.js";
import { inFormWords } from "./words.js";

const DOWNLOADING = "urn:semlink:downloading";

/** With `respondAsync`, a call does not wait for a model's download, but throws an Error marked `downloading`. */
export async function call(path, options = {}) {
  const { method, form, json, respondAsync } = options;
  const key = currentKey();
  const headers = {
    ...(key && { Authorization: `Bearer ${key}` }),
    ...(json && { "Content-Type": "application/json" }),
    ...(respondAsync && { Prefer: "respond-async" }),
  };
  const body = json ? JSON.stringify(json) : form && formData(form);
  let response;
  try {
    response = await fetch(path, { method: method ?? (body ? "POST" : "GET"), headers, body });
  } catch {
    throw new Error("tx did not answer. Is semlink running?");
  }
  if (response.ok) return response;
  if (response.status === 401 && (key !== currentKey() || (await askForKey()))) return call(path, options);
  const problem = await response.json().catch(() => ({}));
  const facts = { status: response.status, downloading: problem.type === DOWNLOADING };
  throw Object.assign(new Error(inFormWords(problem.detail ?? `tx answered ${response.status}`)), facts);
}

/** A seed may have more digits than a number holds. Such a one becomes text. */
const keepSeeds = (key, value, context) => (key === "seed" && value > Number.MAX_SAFE_INTEGER ? context.source : value);

export const getJson = async (path, options) => JSON.parse(await (await call(path, options)).text(), keepSeeds);

export const getBlob = async (path, options) => (await call(path, options)).blob();

/** A list is sent as the same field several times, and null not at all. */
function formData(fields) {
  const form = new FormData();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat()) if (value != null) form.append(name, value);
  }
  return form;
}
