// What a case is called. The server's summary is in English, so it is only the last resort.

import { knownWord } from "../core/language.js";
import { period } from "../core/time.js";
import { dotted } from "../ui/parts.js";

/**
 * @param {Case} it
 * @returns {Difference | null}
 */
export function differenceOf({ kind, detail }) {
  return kind === "reconcile" ? /** @type {Difference} */ (/** @type {unknown} */ (detail)) : null;
}

/** @param {Case} it */
export function caseTitle(it) {
  const { kind, summary, detail } = it;
  const title = knownWord("cause", detail.cause ?? kind);
  if (!title) return { title: summary, about: null };
  const difference = differenceOf(it);
  const subject =
    difference?.theirs?.reference || difference?.ours[0]?.id || detail.id || detail.difference?.key;
  const day = detail.days ? period(detail.days) : detail.day;
  return {
    title,
    about: dotted(
      detail.channel ?? detail.sink ?? detail.source ?? detail.ledger,
      detail.topic !== detail.source && detail.topic,
      day,
      subject ?? detail.ids?.[0],
    ),
  };
}

/**
 * What an action will do to this case.
 * @param {Case} it
 * @param {string} action
 */
export function effectOf({ kind, detail, actions }, action) {
  return (
    knownWord("effect", `${kind}.${detail.cause}.${action}`) ??
    knownWord("effect", `${kind}.${action}`) ??
    actions.find((offer) => offer.name === action)?.description
  );
}
