// A profile's options besides its columns.

import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { checkbox, field, input, select } from "../ui/forms.js";

/**
 * @param {Profile} options
 * @param {(changes: Profile) => void} changed An option that is cleared is undefined.
 */
export function optionFields(options, changed) {
  const text = (/** @type {string} */ name) => String(options[name] ?? "");
  /** @type {(name: string, label: string, example?: string) => Child} */
  const typed = (name, label, placeholder) =>
    field(label, input(name, text(name), { placeholder }));
  /** @type {(name: string, label: string) => Child} */
  const whole = (name, label) => field(label, input(name, text(name), { type: "number", min: 0 }));
  /** @type {(name: string, label: string, choices: [string, string][]) => Child} */
  const chosen = (name, label, choices) =>
    field(label, select(name, [["", t("Detect")], ...choices], text(name)));
  /** @type {(name: string, label: string) => Child} */
  const flag = (name, label) => checkbox(name, label, options[name] === true);
  const reading = [
    chosen("date_format", t("Dates"), [
      ["ymd", "2026-01-31"],
      ["dmy", "31/01/2026"],
      ["mdy", "01/31/2026"],
      ["unix", "Unix, s"],
      ["unix-ms", "Unix, ms"],
    ]),
    chosen("decimal", t("Amounts"), [
      ["point", "1,234.50"],
      ["comma", "1.234,50"],
    ]),
    chosen("encoding", t("Encoding"), [
      ["utf-8", "UTF-8"],
      ["gb18030", "GBK, GB18030"],
      ["big5", "Big5"],
      ["cp1252", "Windows-1252"],
      ["utf-16le", "UTF-16"],
    ]),
    chosen("separator", t("Separator"), [
      [",", ","],
      [";", ";"],
      ["|", "|"],
      ["tab", "Tab"],
    ]),
    typed("asset", t("Asset, if none is named")),
  ];
  const others = [
    whole("minor_units", t("Implied decimals")),
    whole("skip_lines", t("Lines to skip")),
    typed("sheet", t("Sheet")),
    typed("account_after", t("The account follows this text")),
    typed("timezone", t("Bank's time zone"), "Asia/Shanghai"),
    typed("cutoff", t("Its day ends at"), "23:00"),
    typed("closed_on", t("Weekdays with no statement"), "sat,sun"),
    typed("bank_account", t("Bank account")),
    typed("fee_account", t("Account that pays fees")),
    flag("negative_fees", t("Fees are written below zero")),
    flag("customer_reference", t("Book under the customer's reference")),
    flag("whole_day", t("Take a partial file for the whole day")),
  ];
  const more = h("details", {}, h("summary", {}, t("More options")), h("div", "fields", others));
  const made = h("div", "filters", reading, h("div", "further", more));
  made.onchange = ({ target }) => {
    if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
      changed({ [target.name]: optionIn(target) });
    }
  };
  return made;
}

/** @param {HTMLInputElement | HTMLSelectElement} control */
function optionIn(control) {
  if (control instanceof HTMLInputElement && control.type === "checkbox") return control.checked;
  const text = control.value.trim();
  if (text === "") return undefined;
  if (control.name === "closed_on")
    return text
      .toLowerCase()
      .split(/[\s,，]+/)
      .filter(Boolean);
  return control.type === "number" ? Number(text) : text;
}
