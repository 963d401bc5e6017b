// Times are shown in the ledger's zone, not the reader's, since that is where its days begin.

import { session } from "./session.js";

const DAY_MS = 86_400_000;

/** @type {Map<string, Intl.DateTimeFormat>} */
const formats = new Map();

/** @param {string} timeZone */
function formatIn(timeZone) {
  try {
    // Swedish writes times as ISO 8601 does, which reads the same way in every language.
    return new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" });
  } catch {
    // The browser does not know the zone. `zone` then says which one is shown.
    return formatIn("UTC");
  }
}

/** @returns {Intl.DateTimeFormat} */
function format() {
  const { timezone } = session();
  const known = formats.get(timezone) ?? formatIn(timezone);
  formats.set(timezone, known);
  return known;
}

export const zone = () => format().resolvedOptions().timeZone;

/**
 * Such as `2026-01-31 09:30:00`.
 * @param {string | number} time
 */
export const local = (time) => format().format(new Date(time));

export const today = () => local(Date.now()).slice(0, 10);

/** @param {number} ms The midnight in UTC that stands for a date. */
export const dateAt = (ms) => new Date(ms).toISOString().slice(0, 10);

/**
 * @param {string} date
 * @param {number} days
 */
export const addDays = (date, days) => dateAt(Date.parse(date) + days * DAY_MS);

/**
 * @param {string} month Such as `2026-01`.
 * @param {number} months
 */
export function addMonths(month, months) {
  const first = new Date(`${month}-01`);
  return dateAt(first.setUTCMonth(first.getUTCMonth() + months)).slice(0, 7);
}

/** @param {string} month */
export const lastDay = (month) => addDays(`${addMonths(month, 1)}-01`, -1);

/** @param {Days} days */
export const period = ({ first, last }) => (first === last ? last : `${first} – ${last}`);
