// Saying what a file's columns are, on a preview that the server reads just as a run would.

import { path, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { t, word } from "../core/language.js";
import { button, checkbox, field, form, input, select } from "../ui/forms.js";
import { card, failure, notice, padded, row, table, toast } from "../ui/parts.js";
import { change } from "../ui/values.js";
import { optionFields } from "./mapping-options.js";

const ROWS_SHOWN = 5;

/**
 * @typedef {object} Task
 * @property {File} file
 * @property {string} channel
 * @property {string} profile The saved one that was chosen, if any.
 * @property {Profile} options
 * @property {Map<string, Profile>} profiles Those that are saved.
 * @property {(options: Profile) => void} changed
 * @property {() => void} plan
 */

/** @param {Task} task */
export async function mapping({
  file,
  channel,
  profile,
  options: initial,
  profiles,
  changed,
  plan,
}) {
  let options = initial;
  /** @type {() => Promise<Preview>} */
  const read = () =>
    send("POST", "/v1/previews", file, { channel, profile, options: JSON.stringify(options) });
  const [cells, result] = [h("div"), h("div", { "aria-live": "polite" })];
  /** @type {boolean | undefined} What the person has said of the first line. */
  let hasHeader;

  const show = (/** @type {Preview} */ preview) => {
    const focused = document.activeElement?.getAttribute("data-key");
    fill(result, entries(preview));
    fill(
      cells,
      preview.table &&
        grid(preview.table, preview.roles, hasHeader, options.columns ?? [], (columns, headed) => {
          hasHeader = headed;
          update({ columns });
        }),
    );
    if (focused)
      /** @type {HTMLElement | null} */ (
        cells.querySelector(`[data-key="${CSS.escape(focused)}"]`)
      )?.focus();
  };
  const update = async (/** @type {Profile} */ changes) => {
    const now = { ...options, ...changes };
    options = now;
    changed(now);
    result.setAttribute("aria-busy", "true");
    const preview = await read().catch(
      (error) => void (options === now && fill(result, padded(failure(error)))),
    );
    if (options !== now) return;
    if (preview) show(preview);
    result.removeAttribute("aria-busy");
  };
  const save = async (/** @type {Record<string, string>} */ { name = "" }) => {
    profiles.set(name, await send("PUT", path`/v1/profiles/${name}`, options));
    toast(notice("good", t("The profile {name} is saved.", { name })));
  };

  show(await read());
  const hint = t("Under the channel's name, it applies to all of the channel's runs.");
  const saves = form(
    "filters wide",
    save,
    field(t("Profile"), input("name", profile || channel, { required: true }), hint),
    h(
      "div",
      "further",
      row(button(t("Read the plan"), plan, "primary"), button(t("Save the profile"), null)),
    ),
  );
  return card(t("Columns and options"), [cells, optionFields(initial, update), result, saves]);
}

/**
 * @param {Grid} table
 * @param {string[]} roles
 * @param {boolean | undefined} said Whether the first line is a header, if the person has said.
 * @param {string[]} given
 * @param {(columns: string[], hasHeader: boolean) => void} changed
 */
function grid({ columns, ...table }, roles, said, given, changed) {
  const lines = [table.headers, ...table.rows]
    .filter((it) => it.length > 0)
    .slice(0, ROWS_SHOWN + 1);
  const [headers = []] = lines;
  const hasHeader = said ?? !headers.some((it) => /^[\d\s.,:/+-]+$/.test(it));
  const width = Math.max(0, ...lines.map((cells) => cells.length));
  const roleOf = (/** @type {number} */ column) => roles.find((role) => columns[role] === column);
  /** @type {[string, string][]} */
  const choices = [
    ["", t("Not used")],
    ...roles.map((role) => /** @type {[string, string]} */ ([role, word("column", role)])),
  ];
  const pickers = Array.from({ length: width }, (_, column) => {
    const picker = select(`column-${column}`, choices, roleOf(column));
    picker.ariaLabel =
      (hasHeader && headers[column]) || t("Column {number}", { number: column + 1 });
    return picker;
  });
  const made = h(
    "div",
    {},
    padded(
      h("p", "below", t("Say what each column holds.")),
      checkbox("header", t("The first line names the columns"), hasHeader),
    ),
    h(
      "div",
      "scrolls",
      h(
        "table",
        "grid",
        h(
          "thead",
          {},
          h(
            "tr",
            {},
            pickers.map((picker) => h("th", { scope: "col" }, picker)),
          ),
        ),
        h(
          "tbody",
          {},
          lines.map((cells, n) =>
            h(
              "tr",
              n === 0 && hasHeader ? "named" : "",
              pickers.map((_, column) => h("td", {}, cells[column])),
            ),
          ),
        ),
      ),
    ),
  );
  made.onchange = ({ target }) => {
    const headed = Boolean(made.querySelector("input")?.checked);
    // A name still finds its column after the bank has added one, but only a unique name will do.
    const place = (/** @type {number} */ column) => {
      const name = headers[column] ?? "";
      const isUnique = headers.indexOf(name) === headers.lastIndexOf(name);
      return headed && isUnique && /\p{L}/u.test(name) ? name : column + 1;
    };
    const taken = target instanceof HTMLSelectElement ? target : null;
    const mapped = pickers.flatMap((picker, column) =>
      picker.value && (picker === taken || picker.value !== taken?.value)
        ? [`${picker.value}=${place(column)}`]
        : [],
    );
    changed([...mapped, ...given.filter((it) => it.startsWith("meta."))], headed);
  };
  return made;
}

/** @param {Preview} preview */
function entries({ entries, problem, table: grid }) {
  // The server would name options of the command line, where here it takes only a choice.
  const lacksColumns =
    grid && !["amount", "credit"].some((role) => role in grid.columns && "date" in grid.columns);
  const advice = lacksColumns ? t("Choose the columns of the date and the amount.") : problem;
  const read = table(entries.slice(0, ROWS_SHOWN), [
    { label: t("Line"), class: "minor", cell: (it) => it.line },
    { label: word("column", "date"), cell: (it) => it.date },
    { label: word("column", "reference"), cell: (it) => h("bdi", "id", it.reference) },
    { label: t("Account"), cell: (it) => it.account },
    { label: t("Description"), class: "minor", cell: (it) => it.text },
    { label: t("Amount"), class: "number", cell: (it) => change(it.amount, it.asset) },
  ]);
  const verdict = problem
    ? notice("warn", t("The file cannot be read yet."), advice)
    : notice("good", t("The top of the file is read like this."));
  return [padded(verdict), entries.length > 0 && read];
}
