// Several servers that belong together: a cluster, and two ledgers split by account.

import { open } from "./ledger.js";
import { freeAddresses, startServer, until } from "./server.js";

const SECRET = "sixteen-characters-or-more";

/** Three nodes that have a leader. `more` is added to each one's configuration. */
export async function startCluster(more = "") {
  const addresses = await freeAddresses(3);
  const members = addresses.map((address, n) => `${n + 1} = "${address}"`).join(", ");
  const config = (/** @type {number} */ node) =>
    `[cluster]\nnode = ${node}\nsecret = "${SECRET}"\nelection_timeout = "2s"\nmembers = { ${members} }\n${more}`;
  const start = (/** @type {number} */ node) => startServer(() => config(node), { token: SECRET });
  const nodes = await Promise.all([start(1), start(2), start(3)]);
  for (const { url } of nodes) {
    await until("the cluster has formed", async () => (await fetch(`${url}/healthz`)).ok);
  }
  return nodes;
}

/** `ada` is on east, with 100 CNY, and `di` on west. West would have `ed` too, but has not. */
export async function startSplit() {
  const [eastAddress, westAddress] = await freeAddresses(2);
  const config = (/** @type {string} */ ledger) => `
[split]
ledger = "${ledger}"
partitions = 12
ledgers.east = { partitions = "0-5", url = "http://${eastAddress}", token = "${SECRET}-east" }
ledgers.west = { partitions = "6-11", url = "http://${westAddress}", token = "${SECRET}-west" }
`;
  const [east, west] = await Promise.all([
    startServer(() => config("east"), { listen: eastAddress }),
    startServer(() => config("west"), { listen: westAddress }),
  ]);
  const cny = { op: "define_asset", asset: "CNY", scale: 2 };
  const funds = { op: "deposit", id: "funds", account: "ada", asset: "CNY", amount: "100" };
  await west.apply([cny, open("di")]);
  await east.apply([cny, open("ada"), funds]);
  /** @type {(id: string, to: string, amount: string) => Promise<void>} */
  const pay = (id, to, amount) =>
    east.apply([{ op: "transfer", id, from: "ada", to, asset: "CNY", amount }]);
  return { east, west, pay };
}
