// Starts the console, and switches between its two pages.

import { getJson } from "./api.js";
import { byId } from "./dom.js";
import { LinkPage } from "./link.js";
import { Setup } from "./setup.js";
import { TrialsPage } from "./trials.js";

async function start() {
  const setup = new Setup(await getJson("/console/catalogue"));
  const link = new LinkPage(setup);
  const trials = new TrialsPage(setup, () => link.conditions);
  await setup.loadPicture();

  function route() {
    const page = location.hash === "#trials" ? "trials" : "link";
    for (const name of ["link", "trials"]) {
      byId(`${name}-page`).hidden = name !== page;
      document.querySelector(`nav [href="#${name}"]`).ariaCurrent = name === page ? "page" : null;
    }
    link.refresh();
    if (page === "trials") trials.open();
  }

  document.querySelector("main").hidden = false;
  addEventListener("hashchange", route);
  route();
}

start().catch((error) => {
  byId("start-error").textContent = `The console could not start: ${error.message}. Reload the page to try again.`;
});
