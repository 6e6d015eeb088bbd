// tx names a fault by its place in the request, as in "body.stop.errors". These are the forms' words for those places,
// and for the phrases that speak of a trial's JSON.

const PLACES = [
  [/^(?:grid|fields)\.(\w+).*/, (_, name) => name],
  [/^series\.(\d+)\.?(\w*).*/, (_, index, name) => `Curve ${Number(index) + 1}${name && `, ${name}`}`],
  [/^series$/, "Curves"],
  [/^stop\.errors$/, "Stop at errors"],
  [/^stop\.width$/, "Stop at width"],
  [/^stop.*/, "Stop early"],
  [/^frames$/, "Frames a point"],
  [/^seed$/, "Seed"],
  [/^name$/, "Name"],
  [/^dataset$/, "Data set"],
];

const PHRASES = [
  [/: (?:Input|String|List|Tuple) should /g, ": must "],
  [/^the grid's (\w+) has an empty or repeated value$/, "$1: give each value only once"],
  [/give each series its own name$/, "give each curve its own name"],
  [/or a dataset and a scheme /, "or a data set and a scheme "],
  [/needs errors, or a width and optionally its metric$/, "“Width of” needs a value in “Stop at width”"],
];

function place(path) {
  const [pattern, words] = PLACES.find(([one]) => one.test(path)) ?? [];
  return pattern ? path.replace(pattern, words) : path;
}

export function inFormWords(detail) {
  const placed = detail.replace(/(^|; )(?:body|query)\.([\w.[\]-]+): /g, (_, start, path) => `${start}${place(path)}: `);
  return PHRASES.reduce((text, [pattern, words]) => text.replace(pattern, words), placed);
}
