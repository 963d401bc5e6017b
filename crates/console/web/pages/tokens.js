// Giving colleagues their own tokens, so that the ledger records who did what.

import { get, path, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { t, word } from "../core/language.js";
import { reload } from "../core/route.js";
import { WORDS } from "../text/words.js";
import { button, confirmed, dialog, field, form, input, select } from "../ui/forms.js";
import { card, dotted, heading, notice, pager, row, table, twoLines } from "../ui/parts.js";
import { time } from "../ui/values.js";

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function tokensPage({ query: { cursor } }) {
  /** @type {{ tokens: Token[], next: string | null }} */
  const { tokens, next } = await get("/v1/tokens", { cursor, limit: 100 });
  const revoke = (/** @type {Token} */ { name, revoked_at }) => {
    const question = t("Whoever uses {name} is shut out at once. The name cannot be used again.", {
      name,
    });
    const ask = () =>
      confirmed(
        t("Revoke"),
        h("p", {}, question),
        () => send("DELETE", path`/v1/tokens/${name}`),
        "danger",
      );
    return revoked_at ? twoLines(t("Revoked"), time(revoked_at)) : button(t("Revoke"), ask);
  };
  const list = table(
    tokens,
    [
      { label: t("Name"), cell: (it) => it.name },
      { label: t("Role"), cell: (it) => dotted(word("role", it.role), it.channel, it.customer) },
      {
        label: t("Made"),
        class: "minor",
        cell: (it) => twoLines(time(it.created_at), it.created_by),
      },
      { label: t("Action"), class: "number", cell: revoke },
    ],
    t("There is only the admin token."),
  );
  const make = button(t("Make a token"), makeToken, "primary");
  return {
    title: t("Tokens"),
    body: [
      heading(null, t("Tokens"), null, make),
      card(t("People and programs"), [list, pager(next)]),
    ],
  };
}

function makeToken() {
  dialog(t("Make a token"), (close) => {
    const [place, confined] = [h("div", "stack"), h("div", "stack")];
    const role = select(
      "role",
      Object.keys(WORDS.role).map((it) => [it, word("role", it)]),
    );
    role.onchange = () =>
      fill(
        confined,
        role.value === "deposit" && field(t("Channel"), input("channel", "", { required: true })),
        role.value === "customer" &&
          field(t("Customer"), input("customer", "", { required: true })),
      );
    const submit = async (/** @type {Record<string, string>} */ values) => {
      /** @type {Token} */
      const { token } = await send("POST", "/v1/tokens", values);
      const secret = input("secret", token, { readonly: true, class: "id" });
      fill(
        place,
        notice("warn", t("Copy it now. It is not shown again.")),
        field(t("Token"), secret),
        row(button(t("Close"), close)),
      );
      secret.select();
      reload();
    };
    const fields = [
      field(t("Name"), input("name", "", { required: true })),
      field(t("Role"), role),
      confined,
    ];
    return fill(
      place,
      form(
        "stack",
        submit,
        fields,
        row(button(t("Cancel"), close), button(t("Make a token"), null, "primary")),
      ),
    );
  });
}
