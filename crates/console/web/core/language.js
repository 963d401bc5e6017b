// English and Simplified Chinese. A sentence is its own key, and the type checker refuses one that
// has no translation.

import { WORDS } from "../text/words.js";
import { CHINESE } from "../text/zh.js";

const KEY = "tallyhold.language";

let isChinese = (localStorage.getItem(KEY) ?? navigator.language).startsWith("zh");

export const language = () => (isChinese ? "zh-CN" : "en");

export function switchLanguage() {
  isChinese = !isChinese;
  localStorage.setItem(KEY, language());
}

/**
 * @param {keyof typeof CHINESE} english
 * @param {Record<string, unknown>} [values] For each `{name}` in it.
 */
export function t(english, values = {}) {
  return filled(isChinese ? CHINESE[english] : english, values);
}

/**
 * What people call one of the server's codes, if the console knows it.
 * @param {keyof typeof WORDS} sort
 * @param {string} code
 * @param {Record<string, unknown>} [values]
 */
export function knownWord(sort, code, values = {}) {
  const found = entry(sort, code);
  return found && filled(found[isChinese ? 1 : 0] ?? code, values);
}

/** @type {(...given: Parameters<typeof knownWord>) => string} */
export const word = (sort, code, values) => knownWord(sort, code, values) ?? code;

/**
 * The colour of a state.
 * @param {keyof typeof WORDS} sort
 * @param {string} code
 */
export const toneOf = (sort, code) => entry(sort, code)?.[2] ?? "plain";

/**
 * @param {keyof typeof WORDS} sort
 * @param {string} code
 */
function entry(sort, code) {
  /** @type {Record<string, string[]>} */
  const words = WORDS[sort];
  return Object.hasOwn(words, code) ? words[code] : undefined;
}

/**
 * @param {string} text
 * @param {Record<string, unknown>} values
 */
function filled(text, values) {
  return text.replace(/\{(\w+)\}/g, (_, name) => String(values[name]));
}
