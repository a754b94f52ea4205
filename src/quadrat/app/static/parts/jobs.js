// The Measure button, and the list of jobs with their progress, notes and failures.

import { act, awaited } from "../lib/actions.js";
import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { app, isActive, pulse, redraw } from "../lib/store.js";
import { errorText } from "./controls.js";
import { iconButton } from "./icons.js";

export const duePhotos = () => app.state.photos.filter((photo) => photo.state !== "current");

export function measure() {
  return act("measure", async () => {
    app.jobs.filter((job) => !isActive(job)).forEach(dismiss);
    await call("POST", `${app.state.task}/measure`);
    await pulse();
  });
}

export function measureButton() {
  const due = duePhotos().length;
  const amount = due > 0 && h("span.amount", number(due));
  const title = due ? `Measure ${count(due, "photo")}` : "Every result is up to date";
  return h("button.primary", { id: "measure", title, disabled: !due, onclick: measure }, "Measure", amount);
}

/** For screens that show only the results that hold. */
export function leftOutBanner() {
  const due = duePhotos().length;
  if (!due) return null;
  const text = `Left out here: ${count(due, "photo")} that ${due === 1 ? "is" : "are"} new or out of date.`;
  return h("p.banner", h("span", text), h("button", { onclick: measure }, "Measure now"));
}

/** The message of the latest job, if it failed over this field. */
export function jobErrorAt(place) {
  const job = app.jobs.at(-1);
  return job?.place === place && !isDismissed(job) ? job.error : undefined;
}

// Ids start again with the app, and so does the first part of the revision.
const nameOf = (job) => `job ${app.state.revision.split("-")[0]} ${job.id}`;
const isDismissed = (job) => sessionStorage.getItem(nameOf(job));

function dismiss(job) {
  sessionStorage.setItem(nameOf(job), "dismissed");
  redraw();
}

export function jobTray() {
  const hasNews = (job) => job.notes.length || (job.error && !awaited.has(job.id));
  const shown = app.jobs.filter((job) => isActive(job) || (hasNews(job) && !isDismissed(job)));
  return h(
    "div.jobs",
    { "aria-live": "polite" },
    shown.map((job) => (isActive(job) ? running(job) : ended(job))),
  );
}

function running(job) {
  const cancel = () => call("DELETE", `jobs/${job.id}`).then(pulse);
  const step = { waiting: "Waiting its turn", stopping: "Stopping…" }[job.state] ?? job.step;
  const bar = { class: job.fraction === null && "unknown", style: `--done: ${job.fraction ?? 0}` };
  return h(
    "section.job.active",
    { key: job.id },
    h(
      "div.row",
      h("b", job.title),
      h("button", { disabled: job.state === "stopping", onclick: cancel }, "Cancel"),
    ),
    job.state !== "waiting" && h("div.progress", { role: "progressbar", "aria-label": job.title, ...bar }),
    h("p.hint", step),
  );
}

function ended(job) {
  return h(
    "section.job",
    { key: job.id },
    h(
      "div.row",
      h("b", job.title),
      iconButton("close", "Dismiss", () => dismiss(job)),
    ),
    errorText(job.error),
    job.notes.map((note) => h("p.note", note)),
  );
}
