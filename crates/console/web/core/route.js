// Addresses. A page's whole state is in the fragment, so that it can be bookmarked and passed on,
// and no name in it reaches the log of a proxy.

/** @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text && `?${text}`;
}

/**
 * @param {string} section
 * @param {string | number} [name]
 * @param {Query} [query]
 */
export function href(section, name = "", query = {}) {
  return `#/${section}${name === "" ? "" : `/${encodeURIComponent(name)}`}${queryString(query)}`;
}

/** @returns {Place} */
export function here() {
  const [, section = "", name = "", query = ""] =
    /^#\/([^/?]*)\/?([^?]*)(.*)$/.exec(location.hash) ?? [];
  // Unlike decodeURIComponent, this takes a stray "%" as it stands.
  const decoded = new URLSearchParams(`name=${name.replace(/[+&]/g, encodeURIComponent)}`);
  const parameters = Object.fromEntries(new URLSearchParams(query));
  return { section, name: decoded.get("name") ?? "", query: parameters };
}

/**
 * This page with some of its parameters changed, from its first page of rows.
 * @param {Query} changes
 */
export function hereWith(changes) {
  const { section, name, query } = here();
  return href(section, name, { ...query, cursor: null, ...changes });
}

/** @param {string} address */
export function go(address) {
  if (address === location.hash) reload();
  else location.hash = address;
}

/** Reads the page's data again. */
export function reload() {
  dispatchEvent(new Event("hashchange"));
}
