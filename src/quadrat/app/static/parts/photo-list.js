// Which photos are shown, and in what order. The grid and the open photo's arrows share it.

import { h } from "../lib/dom.js";
import { day, distinct, naturally } from "../lib/format.js";
import { app, isActive, set } from "../lib/store.js";
import { badge, select } from "./controls.js";

export const filter = { text: "", date: "", paddock: "", show: "", order: "doubt" };

const hasProblem = (photo) => Object.keys(photo.problems).length > 0;
const isDoubtful = (photo) => hasProblem(photo) || Boolean(photo.doubt);
const byName = (a, b) => naturally(a.name, b.name);
const byWalk = (a, b) =>
  naturally(b.fields.date ?? "", a.fields.date ?? "") ||
  naturally(a.fields.paddock ?? "", b.fields.paddock ?? "") ||
  byName(a, b);

const ORDERS = {
  doubt: ["Doubtful first", (a, b) => isDoubtful(b) - isDoubtful(a) || byWalk(a, b)],
  date: ["Newest first", byWalk],
  name: ["By name", byName],
};
const SHOWN = {
  "": ["All photos", () => true],
  doubt: ["Doubtful", isDoubtful],
  due: ["To measure", (photo) => photo.state !== "current"],
};

let arranged = { when: null, ids: [] };

/** The order holds while the user types or steps through photos, so that nothing moves away under their hands. */
export function shownPhotos() {
  const { photos, task } = app.state;
  const lastJob = app.jobs.findLast((job) => !isActive(job))?.id;
  const when = JSON.stringify([filter, task, photos.length, photos.at(-1)?.id, lastJob]);
  const isHeld = app.route.photo && arranged.task === task && arranged.ids.includes(app.route.photo);
  if (when !== arranged.when && !isHeld) {
    const ids = photos
      .filter(passes)
      .sort(ORDERS[filter.order][1])
      .map(({ id }) => id);
    arranged = { when, task, ids };
  }
  const byId = new Map(photos.map((photo) => [photo.id, photo]));
  return arranged.ids.map((id) => byId.get(id)).filter(Boolean);
}

function passes(photo) {
  const text = [photo.name, photo.fields.paddock, photo.fields.plot, photo.headline?.detail].join(" ");
  return (
    ["date", "paddock"].every((name) => !filter[name] || photo.fields[name] === filter[name]) &&
    SHOWN[filter.show][1](photo) &&
    text.toLowerCase().includes(filter.text.trim().toLowerCase())
  );
}

export function filterControls() {
  const valuesOf = (name) => distinct([filter[name], ...app.state.photos.map((photo) => photo.fields[name])]);
  const choice = (name, label, choices) =>
    select(label, filter[name], choices, (value) => set(filter, { [name]: value }));
  const named = (table) => Object.entries(table).map(([name, [label]]) => [name, label]);
  const oninput = (event) => set(filter, { text: event.target.value });
  return [
    h("input", {
      type: "search",
      "aria-label": "Search",
      placeholder: "Search",
      value: filter.text,
      oninput,
    }),
    h(
      "div.choices",
      choice("date", "Filter by date", [
        ["", "All dates"],
        ...valuesOf("date")
          .reverse()
          .map((date) => [date, day(date)]),
      ]),
      choice("paddock", "Filter by paddock", [
        ["", "All paddocks"],
        ...valuesOf("paddock").map((name) => [name, name]),
      ]),
      choice("show", "Show", named(SHOWN)),
      choice("order", "Order", named(ORDERS)),
    ),
  ];
}

/** The file's name comes first, since the end of a long one is cut off. */
export function fileName(name) {
  const folders = name.split("/");
  return h("span.file", { title: name }, folders.pop(), " ", h("small", folders.join("/")));
}

export function headline(photo) {
  if (!photo.headline) return h("p.headline.none", photo.state === "new" ? "Not measured" : "No result");
  const { figure, unit, detail } = photo.headline;
  return h(
    "p.headline",
    { class: photo.state },
    h("b", figure),
    " ",
    h("span.unit", unit),
    " ",
    h("span.detail", detail),
  );
}

export function stateBadge(photo) {
  if (hasProblem(photo)) return badge("bad", "Mend a field");
  if (photo.state === "stale") return badge("old", "Out of date");
  return photo.doubt && badge("warn", "Check");
}
