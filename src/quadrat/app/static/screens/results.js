// The results that hold, as tables to read and to download, and the report.

import { fetchFile } from "../lib/actions.js";
import { h } from "../lib/dom.js";
import { count, heading, isKnown, number } from "../lib/format.js";
import { app, resource, set } from "../lib/store.js";
import { emptyState, errorAt, tabs } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { leftOutBanner } from "../parts/jobs.js";
import { fileName } from "../parts/photo-list.js";
import { table } from "../parts/table.js";

const MOST_SHOWN = 200;
const view = { name: "photos" };

export function resultsScreen() {
  const { task, tables } = app.state;
  const name = view.name in tables ? view.name : "photos";
  const { data, error } = resource(`${task}/tables/${name}?most=${MOST_SHOWN}`);
  const saveAs = (suffix, label) =>
    h(
      "button",
      { disabled: !data, onclick: () => fetchFile("download", `${task}/tables/${name}.${suffix}`) },
      icon("download"),
      label,
    );
  return [
    leftOutBanner(),
    h(
      "div.toolbar",
      tabs("Table", name, Object.entries(tables), (chosen) => set(view, { name: chosen })),
      h("div.row", saveAs("csv", "CSV"), saveAs("xlsx", "Excel"), data && reportLink()),
    ),
    errorAt("download"),
    error && emptyState("results", "Nothing to show yet", h("p", error.message)),
    data && [
      data.notes.map((note) => h("p.note", note)),
      h(
        "div.card.flush",
        table(
          tables[name],
          data.columns.map((column) => columnOf(column, data.rows)),
          data.rows,
        ),
      ),
      h(
        "p.hint",
        data.count > data.rows.length
          ? `The first ${data.rows.length} of ${count(data.count, "row")}.`
          : count(data.count, "row"),
        " The downloads have every row and column.",
      ),
    ],
  ];
}

export function reportLink() {
  return h(
    "a.button",
    { href: `/api/${app.state.task}/report.html`, target: "_blank" },
    icon("report"),
    "Open the report",
  );
}

/** A figure's interval stands beside it. */
function columnOf(name, rows) {
  if (name === "photo") return { title: "Photo", cell: (row) => fileName(row.photo) };
  const isNumber = rows.some((row) => typeof row[name] === "number");
  const decimals = decimalsFor(rows.map((row) => row[name]).filter(isKnown));
  const figure = (row) => {
    const ends = [row[`${name}_low`], row[`${name}_high`]];
    const range =
      ends.every(isKnown) && h("small", " ", ends.map((end) => number(end, decimals)).join(" to "));
    return h("span", number(row[name], decimals, true), range);
  };
  return { title: heading(name), isNumber, cell: isNumber ? figure : (row) => String(row[name] ?? "") };
}

/** About three digits of the largest value. */
function decimalsFor(values) {
  const largest = Math.max(...values.map(Math.abs));
  if (values.every(Number.isInteger) || largest > 100) return 0;
  return largest >= 10 ? 1 : 2;
}
