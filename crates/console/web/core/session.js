// Who is signed in.
//
// The token is kept for the tab alone, and is gone once the browser closes. A tab that is opened
// beside others asks them for it, over a channel that only this origin can hear.

const KEY = "tallyhold.token";
const DESCRIPTION_KEY = "tallyhold.session";
const tabs = new BroadcastChannel("tallyhold");

/** @type {Session | null} */
let current = null;

export const token = () => sessionStorage.getItem(KEY);
export const isSignedIn = () => current !== null;

export function session() {
  if (!current) throw new Error("nobody is signed in");
  return current;
}

/**
 * Whether the server has this call, and the token's role admits it.
 * @param {string} call Such as `GET /v1/cases/{id}`.
 */
export const can = (call) => session().calls.includes(call);

/**
 * @param {string} secret
 * @param {Session} described
 */
export function begin(secret, described) {
  sessionStorage.setItem(KEY, secret);
  sessionStorage.setItem(DESCRIPTION_KEY, JSON.stringify(described));
  current = described;
}

/** Carries on as whoever was signed in before the tab was loaded again, if anyone was. */
export function resume() {
  current = JSON.parse(sessionStorage.getItem(DESCRIPTION_KEY) ?? "null");
  return isSignedIn();
}

/** Signs out of this tab, and of the others that have the same token. */
export function end() {
  tabs.postMessage({ ended: token() });
  forget();
}

function forget() {
  sessionStorage.removeItem(KEY);
  sessionStorage.removeItem(DESCRIPTION_KEY);
  current = null;
}

export const askOtherTabs = () => tabs.postMessage({ asks: true });

/** @param {(offered: string | null) => void} changed */
export function listenToOtherTabs(changed) {
  tabs.onmessage = ({ data }) => {
    if (data.asks && current) {
      tabs.postMessage({ offered: token() });
    } else if (data.offered && !token()) {
      changed(data.offered);
    } else if (data.ended && data.ended === token()) {
      forget();
      changed(null);
    }
  };
}
