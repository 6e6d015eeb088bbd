// tx names a fault by its place in the request, as in "body.stop.errors". These are the forms' words for those places.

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

function place(path) {
  const [pattern, words] = PLACES.find(([one]) => one.test(path)) ?? [];
  return pattern ? path.replace(pattern, words) : path;
}

export const inFormWords = (detail) =>
  detail
    .replace(/(^|; )(?:body|query)\.([\w.[\]-]+): /g, (_, start, path) => `${start}${place(path)}: `)
    .replace(/: (?:Input|String|List|Tuple) should /g, ": must ");
