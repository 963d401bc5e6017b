// Exact amounts. They stay strings of digits, and are added as big integers.

/** @param {Money} amount */
const scaleOf = (amount) => amount.split(".")[1]?.length ?? 0;

/**
 * The sum, with as many decimals as the finest of the amounts.
 * @param {...Money} amounts
 * @returns {Money}
 */
export function add(...amounts) {
  const scale = Math.max(0, ...amounts.map(scaleOf));
  let units = 0n;
  for (const amount of amounts) {
    units += BigInt(amount.replace(".", "")) * 10n ** BigInt(scale - scaleOf(amount));
  }
  const digits = String(units < 0n ? -units : units).padStart(scale + 1, "0");
  const size = scale ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits;
  return units < 0n ? `-${size}` : size;
}

/** @param {Money} amount */
export const isZero = (amount) => !/[1-9]/.test(amount);

/** @param {Money} amount */
export const isNegative = (amount) => amount.startsWith("-");

/** @param {Money} amount */
export function negate(amount) {
  if (isNegative(amount)) return amount.slice(1);
  return isZero(amount) ? amount : `-${amount}`;
}

/** @param {{ in: Money, out: Money }} total */
export const net = (total) => add(total.in, negate(total.out));

/**
 * An amount or a count with its thousands apart, as both English and Chinese accounts write it.
 * @param {Money | number} figure
 */
export function grouped(figure) {
  return String(figure).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

/**
 * The totals of some entries, by asset, counted as the server counts those of a query.
 * @param {Pick<Entry, "asset" | "amount" | "held">[]} entries
 */
export function totalsOf(entries) {
  /** @type {Map<string, Totals[string]>} */
  const totals = new Map();
  for (const { asset, amount, held } of entries) {
    const zero = add(amount, negate(amount));
    const total = totals.get(asset) ?? { in: zero, out: zero, count: 0 };
    total.count += 1;
    if (!held && isNegative(amount)) total.out = add(total.out, negate(amount));
    else if (!held) total.in = add(total.in, amount);
    totals.set(asset, total);
  }
  return totals;
}
