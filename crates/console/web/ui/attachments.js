// The files attached to an account, a customer, an operation or an imported row.

import { download, get, path, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { t } from "../core/language.js";
import { can } from "../core/session.js";
import { attempt, button } from "./forms.js";
import { card, failure, later, padded, table, toast, twoLines } from "./parts.js";
import { size, time } from "./values.js";

const PAGE_ROWS = 100;

/** @param {Query} subject */
export function attachments(subject) {
  if (!can("GET /v1/attachments")) return null;
  const [list, errors] = [h("div", {}, later(listed(subject))), h("div", "errors")];
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  const attach = can("POST /v1/attachments") && [
    button(t("Attach a file"), () => picker.click()),
    picker,
  ];
  const made = card(t("Attachments"), [errors, list], attach);
  picker.onchange = () =>
    attempt(made, errors, async () => {
      const files = [...(picker.files ?? [])];
      picker.value = "";
      for (const file of files) {
        await send("POST", "/v1/attachments", file, { ...subject, name: file.name });
        fill(list, await listed(subject));
      }
    });
  return made;
}

/**
 * @param {Query} subject
 * @param {Attachment[]} before
 * @param {string} [cursor]
 * @returns {Promise<HTMLElement>}
 */
async function listed(subject, before = [], cursor) {
  /** @type {{ attachments: Attachment[], next: string | null }} */
  const { attachments, next } = await get("/v1/attachments", {
    ...subject,
    cursor,
    limit: PAGE_ROWS,
  });
  const all = [...before, ...attachments];
  const name = (/** @type {Attachment} */ it) => {
    const onclick = () =>
      download(path`/v1/attachments/${it.id}`, {}, (error) => toast(failure(error)));
    return h("button", { type: "button", class: "link", onclick }, it.name);
  };
  const rows = table(
    all,
    [
      { label: t("File"), cell: (it) => twoLines(name(it), size(it.bytes)) },
      { label: t("Attached"), cell: (it) => twoLines(time(it.attached_at), it.attached_by) },
    ],
    t("Nothing is attached."),
  );
  const made = h("div", {}, rows);
  if (next)
    made.append(
      padded(button(t("Show more"), () => fill(made, later(listed(subject, all, next))))),
    );
  return made;
}
