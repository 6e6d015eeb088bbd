// Starts the console, and switches between its two pages.

import { currentPage, readState, showCurrentPage } from "./address.js";
import { getJson } from "./api.js";
import { Catalogue } from "./catalogue.js";
import { byId } from "./dom.js";
import { refuseStrayDrops } from "./files.js";
import { LinkPage } from "./link/page.js";
import { TrialsPage } from "./trials/page.js";

async function start() {
  const catalogue = new Catalogue(await getJson("/console/catalogue"));
  const link = new LinkPage(catalogue);
  const pages = { link, trials: new TrialsPage(catalogue, link.setup) };

  function route() {
    showCurrentPage();
    for (const page of Object.values(pages)) page.close();
    pages[currentPage()].open(readState(currentPage()));
  }

  refuseStrayDrops();
  link.setup.restore(readState("link")); // a trial may take its picture or its settings
  document.querySelector("main").hidden = false;
  addEventListener("hashchange", route);
  route();
}

start().catch((error) => {
  byId("start-error").textContent = `The console could not start: ${error.message}. Reload the page to try again.`;
});
