// A table that becomes a card for each row on a phone.

import { h } from "../lib/dom.js";

/** Each column has a `title` and a `cell(row)`, and may be `isNumber`. */
export function table(label, columns, rows, keyOf = (row, place) => place) {
  const look = (column) => column.isNumber && "number";
  const cell = (row, column) =>
    h("td", { class: look(column), "data-title": column.title }, column.cell(row));
  return h(
    "div.table",
    { tabindex: 0, role: "region", "aria-label": label },
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          columns.map((column) => h("th", { class: look(column), scope: "col" }, column.title)),
        ),
      ),
      h(
        "tbody",
        rows.map((row, place) =>
          h(
            "tr",
            { key: keyOf(row, place) },
            columns.map((column) => cell(row, column)),
          ),
        ),
      ),
    ),
  );
}
