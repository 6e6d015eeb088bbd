// What each curve saves over a baseline at equal quality: its BD-rate, or the SNR that it gains.

import { queryOf } from "../address.js";
import { getJson } from "../api.js";
import { byId, setOptions, setText, table } from "../dom.js";
import { fixed, short } from "../format.js";
import { countsPilots, infoOf } from "./measures.js";
import { hint, scroller, Slot } from "./parts.js";
import { isFinal, pathOf } from "./state.js";

const WITH_PILOTS = ["total_uses", "bandwidth_ratio_with_pilots"];
const SNR_GAIN = { title: "SNR gain", digits: 2, unit: " dB", meaning: () => "The SNR that each curve needs less than the baseline, at equal quality. Positive is a saving." };
const BD_RATE = {
  title: "BD-rate",
  digits: 1,
  unit: "%",
  meaning: (pilots) => `The bandwidth that each curve uses beyond the baseline's, at equal quality, ${pilots}. Negative is a saving.`,
};

export class GainsView {
  #slot = new Slot(byId("gains-table"), "Comparing…");

  constructor(catalogue) {
    this.firstCostRank = catalogue.trials.first_cost_rank;
  }

  /** They are of the plot's metric, and count the pilots if its axis does. A baseline is any curve on the plot. */
  show({ trials }, figure, wanted) {
    const [trial] = trials;
    const applies = trials.length === 1 && isFinal(trial) && trial.results.x && infoOf(figure).rank < this.firstCostRank;
    const anchors = applies ? [...(trial.results.curves.length > 1 ? trial.results.curves : []), ...figure.quoted.map(({ name }) => name)] : [];
    byId("gains").hidden = !anchors.length;
    if (!anchors.length) return this.#slot.clear();

    const { results, metric, against } = figure;
    const kind = results.x === "snr_db" ? SNR_GAIN : BD_RATE;
    const baseline = [wanted, results.baseline, ...anchors].find((name) => anchors.includes(name));
    setText(byId("gains-title"), kind.title);
    setOptions(byId("anchor"), anchors.map((name) => [name, name]));
    byId("anchor").value = baseline;
    const withPilots = WITH_PILOTS.includes(against);
    const path = `${pathOf(trial.id)}/gains${queryOf({ metric, baseline, with_pilots: withPilots })}`;
    this.#slot.fill([path, trial.progress], async () => {
      const rows = Object.entries(await getJson(path)).map(([curve, gain]) => [curve, ...cellsOf(gain, kind)]);
      const titles = ["Curve", kind.title, `Over ${infoOf(figure).title}`, "Reasons and cautions"];
      const pilots = withPilots ? "with pilots" : results.points.some(countsPilots) ? "with pilots if either counts them" : "without pilots";
      return [scroller(`${kind.title} of each curve`, table(titles, rows)), hint(kind.meaning(pilots))];
    });
  }
}

function cellsOf({ value, qualities, notes }, { digits, unit }) {
  const figure = value === null ? "none" : `${value > 0 ? "+" : ""}${fixed(value, digits)}${unit}`;
  return [figure, qualities?.map((end) => short(end, 4)).join(" to "), notes.join("; ")];
}
