// From a bank's file to an applied run: choose it, map its columns if need be, read the plan, apply.
//
// The plan is taken off the page as soon as anything that it depends on changes, so what is applied
// is always what was asked for last and shown.

import { ApiError, get, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { t } from "../core/language.js";
import { go, href } from "../core/route.js";
import { can } from "../core/session.js";
import { period } from "../core/time.js";
import { attempt, button, field, form, input, select, valuesOf } from "../ui/forms.js";
import { badge, card, heading, notice, row } from "../ui/parts.js";
import { mapping } from "./mapping.js";
import { banks } from "./reconciliation.js";
import { report } from "./run.js";

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function uploadPage({ query }) {
  if (!can("POST /v1/reconciliations")) throw new ApiError("forbidden", "");
  /** @type {[{ channels: Channel[] }, { profiles: Record<string, Profile> }]} */
  const [{ channels }, saved] = await Promise.all([get("/v1/channels"), get("/v1/profiles")]);
  const profiles = new Map(Object.entries(saved.profiles));
  const [mapped, planned, errors] = [h("div", "page"), h("div", "page"), h("div", "errors")];
  const picker = input("file", "", { type: "file", required: true });
  /** @type {Profile} */
  let options = {};
  /** Counts the changes, so that a plan which one has overtaken is not shown. */
  let changes = 0;
  const dropPlan = () => {
    changes += 1;
    fill(planned);
  };

  const asked = () => {
    const [file, { channel = "", profile = "", date, from }] = [
      picker.files?.[0],
      valuesOf(chooser),
    ];
    return file && { file, channel, profile, date, from };
  };
  const map = async () => {
    const given = chooser.reportValidity() && asked();
    if (!given) return;
    options = { ...profiles.get(given.profile || given.channel), ...options };
    const changed = (/** @type {Profile} */ now) => {
      options = now;
      dropPlan();
    };
    const began = changes;
    const made = await mapping({
      ...given,
      options,
      profiles,
      changed,
      plan: () => chooser.requestSubmit(),
    });
    if (began === changes) fill(mapped, made);
  };
  const plan = async () => {
    const given = asked();
    if (!given) return;
    dropPlan();
    const [{ file, ...rest }, began] = [given, changes];
    const request = { ...rest, options: JSON.stringify(options), file_name: file.name };
    try {
      /** @type {Run} */
      const run = await send("POST", "/v1/reconciliations", file, request);
      if (began === changes)
        showPlan(planned, run, (intent) =>
          send("POST", "/v1/reconciliations", file, { ...request, [intent]: true }),
        );
    } catch (error) {
      const isTheFile = error instanceof ApiError && error.code === "invalid_statement";
      if (isTheFile && !mapped.hasChildNodes()) {
        await map();
        // The preview says the same, beside the means to mend it.
        if (mapped.querySelector(".notice.warn"))
          return mapped.scrollIntoView({ block: "nearest" });
      }
      chooser.scrollIntoView({ block: "nearest" });
      throw error;
    }
  };

  const named = (/** @type {string} */ name) => /** @type {[string, string]} */ ([name, name]);
  const offered = banks(channels).length > 0 ? banks(channels) : channels;
  const chooser = form(
    "filters wide",
    plan,
    field(
      t("Channel"),
      select(
        "channel",
        offered.map((it) => named(it.channel)),
        query.channel,
      ),
    ),
    field(
      t("Bank's file"),
      picker,
      t("CSV, Excel, MT940, camt, BAI2, WeChat Pay, Alipay, or an archive of them"),
    ),
    field(
      t("Profile"),
      select("profile", [["", t("The channel's own")], ...[...profiles.keys()].map(named)]),
    ),
    field(
      t("Business day"),
      input("date", "", { type: "date" }),
      t("Only if the file does not show it"),
    ),
    field(
      t("First day"),
      input("from", "", { type: "date" }),
      t("Only if the file covers several"),
    ),
    h(
      "div",
      "further",
      row(
        button(t("Read the plan"), null, "primary"),
        button(t("Columns and options"), () => attempt(chooser, errors, map)),
      ),
    ),
    errors,
  );
  chooser.onchange = ({ target }) => {
    dropPlan();
    if (target instanceof HTMLInputElement && target.type === "date") return;
    options = {};
    fill(mapped);
  };
  const back = h("a", { href: href("reconciliation") }, t("Reconciliation"));
  const title = t("Upload a statement");
  return { title, body: [heading(back, title), card(t("Statement"), chooser), mapped, planned] };
}

/**
 * @param {HTMLElement} place
 * @param {Run} plan
 * @param {(intent: "apply" | "keep") => Promise<Run>} run
 * @param {Child} [news] Why this plan has taken another's place.
 */
function showPlan(place, plan, run, news) {
  const isStopped = plan.stops.length > 0;
  const title = h("h2", { tabindex: -1 }, `${plan.channel} · ${period(plan.days)}`);
  const about = isStopped
    ? t(
        "A stopped run books nothing. It is kept with a case, and can be approved there if its reason allows.",
      )
    : t("Applying plans the file once more, so payments that have come meanwhile are matched.");
  const submit = async () => {
    const now = await run(isStopped ? "keep" : "apply");
    if (now.run) return go(href("runs", now.run));
    const changed = t("The ledger has changed. This is the plan as it now stands.");
    const why = notice("warn", t("The run no longer stops, so it was not kept."), changed);
    if (applies.isConnected) showPlan(place, now, run, why);
  };
  const applies = form(
    "stack",
    submit,
    notice("info", t("Nothing has been booked yet."), about),
    row(button(isStopped ? t("Keep as a stopped run") : t("Apply the plan"), null, "primary")),
  );
  fill(place, h("div", "title", title, badge("run", plan.state)), news, report(plan), applies);
  title.focus({ preventScroll: true });
  title.scrollIntoView();
}
