import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { button, field, form, input } from "../ui/forms.js";
import { brand, languageButton } from "../ui/shell.js";

/**
 * @param {(token: string) => Promise<void>} signIn
 * @param {Child} refusal Why a link or an earlier token did not sign in.
 */
export function signInPage(signIn, refusal) {
  const secret = input("token", "", {
    type: "password",
    required: true,
    autocomplete: "current-password",
  });
  const hint = t(
    "Ask your administrator for one. The first is in admin.token, in the server's data folder.",
  );
  const asked = form(
    "stack",
    ({ token = "" }) => signIn(token.trim()),
    h("h1", {}, t("Sign in")),
    refusal,
    field(t("Token"), secret, hint),
    button(t("Sign in"), null, "primary"),
  );
  return h("div", "sign-in", h("header", {}, brand(), languageButton()), h("div", "card", asked));
}
