// What tx offers: the schemes, channels, fields and metrics, with those of its plug-ins.

export const nameOf = ({ scheme, profile }) => `${scheme} ${profile}`;

export const isNumeric = (schema) => ["integer", "number"].includes(schema.type);

/** The names in a list such as "awgn, Rayleigh". */
export const wordsOf = (text) => text.toLowerCase().trim().split(/[\s,;]+/);

const EITHER = new Intl.ListFormat("en-GB", { type: "disjunction" });

export class Catalogue {
  constructor(offer) {
    Object.assign(this, offer);
  }

  scheme(name) {
    return this.schemes.find((one) => nameOf(one) === name);
  }

  /** The defaults that the numerology and the switches among `given` set. Undefined for an unknown numerology, or a list. */
  preset(given = {}) {
    const name = given.numerology || this.fields.numerology.default;
    if (!Object.hasOwn(this.numerologies, name)) return undefined;
    return Object.assign({}, this.numerologies[name], ...this.#positions(given).map((all) => all.length === 1 && all[0].defaults));
  }

  /** The default channel that a switch among `given` sets, as waveform=none does. It may be any one value of a list. */
  switchedChannel(given) {
    return this.#positions(given).flat().find(({ defaults }) => defaults?.channel)?.defaults.channel;
  }

  /** The channels that the switches among `given` allow. */
  channelsUnder(given) {
    const allows = (name) => this.#positions(given).every((all) => all.some(({ channels }) => channels?.includes(name) ?? true));
    return Object.keys(this.channels).filter(allows);
  }

  /** Whether the field has a meaning on the channel, and under the switches among `given`. */
  applies(name, channel, given) {
    const isRefused = this.#positions(given).some((all) => all.every(({ refused }) => refused.includes(name)));
    return this.channels[channel].fields.includes(name) && !isRefused && this.#hasPrerequisites(name, given);
  }

  /** Whether the field's value decides which others apply. */
  decides(name) {
    return name in this.switches || Object.values(this.prerequisites).some(({ unless }) => unless.some((values) => name in values));
  }

  /** Such as "interference=tone or band", if a switch among `given` refuses the field. */
  neededFor(name, given) {
    if (!this.#hasPrerequisites(name, given)) return this.prerequisites[name].needs;
    const refusing = this.#positions(given).findIndex((all) => all.every(({ refused }) => refused.includes(name)));
    const [field, values] = Object.entries(this.switches)[refusing] ?? [];
    return field && `${field}=${EITHER.format(Object.keys(values).filter((value) => !values[value].refused.includes(name)))}`;
  }

  /** Those of `fields` that the scheme honours on the channel. Of `metrics`, it gets the ones that it can have. */
  honoured(scheme, channel, fields, given = fields) {
    const known = ([name]) => scheme.fields.includes(name) && this.applies(name, channel, given);
    const { metrics, ...others } = Object.fromEntries(Object.entries(fields).filter(known));
    const measurable = metrics && this.#measurable(scheme, metrics, others.task ?? scheme.defaults.task);
    return { ...others, ...(measurable && { metrics: measurable }) };
  }

  /** Of a list of values, one is enough. */
  #hasPrerequisites(name, given) {
    const differs = ([field, value]) => wordsOf(String(given[field] || this.fields[field].default)).some((word) => word !== value);
    return this.prerequisites[name]?.unless.some((values) => Object.entries(values).every(differs)) ?? true;
  }

  /** For each switch, what tx says of each value in its list. A value that is unknown refuses nothing, for tx to judge. */
  #positions(given) {
    return Object.entries(this.switches).map(([name, values]) =>
      wordsOf(given[name] || this.fields[name].default).map((value) => (Object.hasOwn(values, value) ? values[value] : { refused: [] })),
    );
  }

  /** A name that is no metric stays, for tx to refuse. */
  #measurable(scheme, names, task) {
    const parts = ["link", ...scheme.returns, task && "prediction", scheme.takes_payload && "payload"];
    return String(names.split(",").filter((name) => parts.includes(this.metrics[name.trim()]?.needs ?? "link")));
  }

  /** What an empty field stands for, if these schemes agree on it. */
  defaultOf(field, schemes) {
    const values = new Set(schemes.map(({ defaults }) => (field in defaults ? defaults[field] : this.fields[field]?.default)));
    return values.size > 1 ? null : [...values][0];
  }
}
