// Fields, buttons and dialogs. All are the browser's own, so they work by keyboard as they are.

import { download } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { t } from "../core/language.js";
import { reload } from "../core/route.js";
import { failure, notice, row, toast } from "./parts.js";

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  return h("label", "field", h("span", {}, label), control, hint && h("small", {}, hint));
}

/**
 * @param {string} name
 * @param {string} [value]
 * @param {import("../core/dom.js").Attributes} [attributes]
 */
export function input(name, value = "", attributes = {}) {
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return h("input", { name, value, "data-key": name, ...plain, ...attributes });
}

/**
 * A value that is not among the choices is added to them, so that none is silently dropped.
 * @param {string} name
 * @param {[value: string, label: string][]} choices
 * @param {string} [chosen]
 */
export function select(name, choices, chosen = "") {
  const isListed = !chosen || choices.some(([value]) => value === chosen);
  const options = [...choices, ...(isListed ? [] : [[chosen, chosen]])].map(([value, label]) =>
    h("option", { value, selected: value === chosen }, label),
  );
  return h("select", { name, "data-key": name }, options);
}

/**
 * @param {string} name
 * @param {string} label
 * @param {boolean} checked
 */
export function checkbox(name, label, checked) {
  return h("label", "check", input(name, "true", { type: "checkbox", checked }), label);
}

/**
 * @param {string} label
 * @param {(() => unknown) | null} onclick With none, it submits its form.
 * @param {string} [look] `primary` or `danger`.
 */
export function button(label, onclick, look = "") {
  const type = onclick ? "button" : "submit";
  return h("button", { type, class: `button ${look}`, onclick, "data-key": label }, label);
}

/**
 * @param {string} label
 * @param {string} address
 * @param {Query} [query]
 */
export function downloadButton(label, address, query = {}) {
  return button(label, () => download(address, query, (error) => toast(failure(error))));
}

/**
 * Runs `work` unless `area` is busy already, so that a double click sends nothing twice.
 * @param {HTMLElement} area
 * @param {HTMLElement} errors Where a failure is shown.
 * @param {() => unknown} work
 */
export async function attempt(area, errors, work) {
  if (area.hasAttribute("aria-busy")) return;
  area.setAttribute("aria-busy", "true");
  fill(errors);
  try {
    await work();
  } catch (error) {
    fill(errors, failure(error));
  } finally {
    area.removeAttribute("aria-busy");
  }
}

/** @param {HTMLFormElement} filled */
export function valuesOf(filled) {
  return Object.fromEntries([...new FormData(filled)].map(([name, it]) => [name, String(it)]));
}

/**
 * A form that stays as it was typed, with the reason below it, if `submit` fails.
 * @param {string} look
 * @param {(values: Record<string, string>) => unknown} submit
 * @param {...Child} children
 */
export function form(look, submit, ...children) {
  const errors = h("div", "errors");
  const made = h("form", look, children, errors);
  made.onsubmit = (event) => {
    event.preventDefault();
    attempt(made, errors, () => submit(valuesOf(made)));
  };
  return made;
}

/**
 * @param {string} title
 * @param {(close: () => void) => Child} body
 */
export function dialog(title, body) {
  const made = h("dialog", { "aria-label": title });
  made.onclose = () => made.remove();
  const close = () => made.close();
  const cross = h("button", { class: "cross", "aria-label": t("Close"), onclick: close }, "×");
  document.body.append(fill(made, h("h2", {}, title), body(close), cross));
  made.showModal();
}

/**
 * Asks before something is done, and reads the page again afterwards.
 * @param {string} title Also the label of the button that agrees.
 * @param {Child} question
 * @param {(values: Record<string, string>) => Promise<unknown>} act
 * @param {string} [look]
 */
export function confirmed(title, question, act, look = "primary") {
  dialog(title, (close) => {
    const submit = async (/** @type {Record<string, string>} */ values) => {
      await act(values);
      close();
      toast(notice("good", t("Done: {action}", { action: title })));
      reload();
    };
    return form(
      "stack",
      submit,
      question,
      row(button(t("Cancel"), close), button(title, null, look)),
    );
  });
}
