// Each page's state is the query in its address, as in #link?snr_db=5. The tab remembers that of the page not on show.

const PAGES = ["link", "trials"];
const storageKey = (page) => `semlink-${page}`;
const tabOf = (page) => document.querySelector(`nav [data-page=${page}]`);

export const currentPage = () => PAGES.find((page) => location.hash.split("?")[0] === `#${page}`) ?? PAGES[0];

/** An address with no query, such as /#link, goes on from where this tab left the page. */
export function readState(page) {
  const own = page === currentPage() && location.hash.match(/\?(.*)/s)?.[1];
  return new URLSearchParams(own || (sessionStorage.getItem(storageKey(page)) ?? ""));
}

export function writeState(page, state) {
  const text = queryOf(state);
  sessionStorage.setItem(storageKey(page), text);
  tabOf(page).hash = `${page}${text}`;
  if (page === currentPage() && location.hash !== tabOf(page).hash) history.replaceState(null, "", tabOf(page).hash);
}

/** "?a=1&a=2" for {a: [1, 2]}. Whatever is null, false or empty is left out. */
export function queryOf(fields) {
  const pairs = Object.entries(fields).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const text = String(new URLSearchParams(pairs.filter(([, value]) => value || value === 0)));
  return text && `?${text}`;
}

/** Shows the page that the address names, and hides the other. */
export function showCurrentPage() {
  for (const page of PAGES) {
    document.getElementById(`${page}-page`).hidden = page !== currentPage();
    tabOf(page).ariaCurrent = page === currentPage() ? "page" : null;
  }
}
