// The last few chosen files, kept in this browser, so that a reload sends the same ones. An address holds only their keys.

const STORE = "files";
const KEPT_FILES = 8;

const resultOf = (request) =>
  new Promise((resolve, reject) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror: () => reject(request.error) }));

async function open(mode) {
  const opening = indexedDB.open("semlink");
  opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
  return (await resultOf(opening)).transaction(STORE, mode).objectStore(STORE);
}

/** Keys sort by their age, and end in the file's name. */
export const newKey = (file) => `${Date.now().toString(36)}/${file.name}`;

export const nameIn = (key) => key.slice(key.indexOf("/") + 1);

/** A browser that refuses to keep the file loses it on a reload, where `keptFile` says so. */
export async function keep(key, file) {
  try {
    const store = await open("readwrite");
    await resultOf(store.put(file, key));
    for (const old of (await resultOf(store.getAllKeys())).slice(0, -KEPT_FILES)) store.delete(old);
  } catch (error) {
    console.warn(`${file.name} could not be kept`, error);
  }
}

export async function keptFile(key) {
  const file = await resultOf((await open("readonly")).get(key));
  if (!file) throw new Error("the address names this file, but this browser does not have it. Choose it again.");
  return file;
}
