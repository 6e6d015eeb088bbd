// The API key: asked for when tx answers 401, and kept for the life of the tab.

import { byId } from "./dom.js";

const STORED = "semlink-key";
let asking = null;

export const currentKey = () => sessionStorage.getItem(STORED);

/** Resolves to whether the user gave a key. Callers that ask at the same time share one dialog. */
export function askForKey() {
  asking ??= new Promise((resolve) => {
    const [dialog, input] = [byId("key-dialog"), byId("key")];
    let given = false;
    byId("key-error").textContent = currentKey() ? "tx refused that key." : "";
    dialog.onsubmit = () => {
      given = true;
      sessionStorage.setItem(STORED, input.value.trim());
    };
    dialog.onclose = () => {
      input.value = "";
      asking = null;
      resolve(given);
    };
    dialog.showModal();
  });
  return asking;
}
