// The list of all trials, a page at a time.

import { queryOf } from "../address.js";
import { call } from "../api.js";
import { byId, html, setChildren, setText } from "../dom.js";
import { count, when } from "../format.js";
import { badgeClass, titleOf } from "./state.js";

const PAGE_SIZE = 20;

/** The page that was asked for, or the last if there are fewer. Pages count from 1. */
export async function fetchPage(page) {
  const response = await call(`/trials${queryOf({ limit: PAGE_SIZE, offset: (page - 1) * PAGE_SIZE })}`);
  const total = Number(response.headers.get("X-Total-Count"));
  const last = Math.max(1, Math.ceil(total / PAGE_SIZE));
  return page > last ? fetchPage(last) : { page, last, total, trials: await response.json() };
}

export class History {
  #rows = new Map();

  constructor({ onWatch, onCompare, onTurn }) {
    Object.assign(this, { onWatch, onCompare });
    byId("newer").addEventListener("click", () => onTurn(-1));
    byId("older").addEventListener("click", () => onTurn(1));
  }

  /** Rows are updated in place, so that one with the focus keeps it. */
  show({ page, last, total, trials }, watched, others) {
    if (String(trials.map(({ id }) => id)) !== String([...this.#rows.keys()])) {
      this.#rows = new Map(trials.map((trial) => [trial.id, this.#newRow(trial)]));
      setChildren(byId("trial-list"), [...this.#rows.values()].map(({ opener, adder }) => html("li", {}, opener, adder)));
    }
    for (const trial of trials.map((one) => (one.id === watched?.id ? watched : one))) {
      const { opener, badge, adder } = this.#rows.get(trial.id);
      setText(Object.assign(badge, { className: badgeClass(trial) }), trial.state);
      opener.ariaCurrent = trial === watched || null;
      adder.hidden = !watched || trial === watched || !(watched.results.x === null ? !Object.keys(trial.spec.grid).length : watched.results.x in trial.spec.grid);
      adder.ariaPressed = others.includes(trial.id);
    }
    const first = (page - 1) * PAGE_SIZE;
    setText(byId("trial-range"), `${count(first + 1)} to ${count(first + trials.length)} of ${count(total)}`);
    [byId("newer").disabled, byId("older").disabled] = [page === 1, page === last];
    byId("pager").hidden = last === 1;
    [byId("history").hidden, byId("no-trials").hidden] = [!total, total > 0];
  }

  #newRow(trial) {
    const badge = html("span");
    const opener = html("button", { class: "opener" }, html("bdi", {}, titleOf(trial)), badge, html("span", { class: "hint" }, when(trial.created)));
    const adder = html("button", { "aria-label": `Compare with ${titleOf(trial)}` }, "Compare");
    opener.addEventListener("click", () => this.onWatch(trial.id));
    adder.addEventListener("click", () => this.onCompare(trial.id));
    return { opener, badge, adder };
  }
}
