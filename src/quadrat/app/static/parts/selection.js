// Selecting many photos, to set a field of all of them at once or to remove them.

import { request } from "../lib/actions.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { app, redraw, set } from "../lib/store.js";
import { confirmFirst, errorAt, select } from "./controls.js";
import { input } from "./fields.js";
import { iconButton } from "./icons.js";
import { shownPhotos } from "./photo-list.js";

export const selected = new Set();
const change = { name: "paddock", value: "", done: "" };
let lastClicked = null;

function choose(photos, isChosen) {
  for (const { id } of photos) isChosen ? selected.add(id) : selected.delete(id);
  change.done = "";
  redraw();
}

/** With Shift, it takes in all the photos since the last one clicked. */
export function selectBox(photo) {
  const onclick = (event) => {
    const shown = shownPhotos();
    const ends = [photo.id, event.shiftKey ? lastClicked : photo.id].map((id) =>
      shown.findIndex((other) => other.id === id),
    );
    const [first, last] = ends.filter((place) => place >= 0).sort((a, b) => a - b);
    choose(shown.slice(first, (last ?? first) + 1), event.target.checked);
    lastClicked = photo.id;
  };
  return h("input.pick", {
    type: "checkbox",
    "aria-label": `Select ${photo.name}`,
    checked: selected.has(photo.id),
    onclick,
  });
}

export function selectAllBox(shown) {
  const checked = shown.length > 0 && shown.every(({ id }) => selected.has(id));
  const box = {
    type: "checkbox",
    "aria-label": "Select all",
    checked,
    onclick: () => choose(shown, !checked),
  };
  return h("label.select-all", h("input", box), count(shown.length, "photo"));
}

/** It acts only on photos that are shown, so a filter never hides what is about to change. */
export function selectionBar(shown) {
  const photos = shown.map(({ id }) => id).filter((id) => selected.has(id));
  if (!photos.length) return null;
  const fields = app.state.fields.filter((field) => field.kind !== "hidden" && !field.panel);
  const field = fields.find(({ name }) => name === change.name) ?? fields[0];
  const apply = async (value) => {
    const isSaved = await request("selection", "PUT", "fields", { photos, name: field.name, value });
    if (isSaved) set(change, { done: `${value ? "Set" : "Cleared"} for ${count(photos.length, "photo")}.` });
  };
  const onsubmit = (event) => {
    event.preventDefault();
    apply(change.value);
  };
  const remove = () =>
    confirmFirst(
      `Remove ${count(photos.length, "photo")}?`,
      "Their fields, labels and results go with them. The files that you added them from are not touched.",
      "Remove",
      () => request("selection", "DELETE", "photos", { photos }),
    );
  const choices = fields.map(({ name, label }) => [name, label]);
  return h(
    "form.selection",
    { onsubmit },
    h("b", `${number(photos.length)} selected`),
    select("Field to set", field.name, choices, (name) => set(change, { name, value: "", done: "" })),
    input({ ...field, label: "Value" }, change.value, (value) => set(change, { value, done: "" })),
    h("button.primary", { disabled: !change.value }, "Set"),
    h("button", { type: "button", onclick: () => apply("") }, "Clear"),
    h("span.done", { role: "status" }, change.done),
    iconButton("bin", "Remove the photos", remove),
    iconButton("close", "Select none", () => choose(app.state.photos, false)),
    errorAt("selection"),
  );
}
