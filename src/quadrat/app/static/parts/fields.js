// Inputs for the fields that the server describes. Each keystroke is saved.

import { save, shownValue } from "../lib/actions.js";
import { h } from "../lib/dom.js";
import { app } from "../lib/store.js";
import { errorText, select } from "./controls.js";
import { jobErrorAt } from "./jobs.js";

export const fieldValue = (photo, name) => shownValue(`${photo.id}/${name}`, photo.fields[name]);

export const isTicked = (value) => Boolean(value) && value !== "no"; // an imported table may say no

export function saveField(photo, name, value) {
  save(`${photo.id}/${name}`, "fields", { photos: [photo.id], name, value });
}

/** The fields of a photo that belong in one panel. The general ones have none. */
export function fieldsOf(photo, panel = "") {
  const kinds = ["all", photo.isMosaic ? "mosaics" : "photos"];
  return app.state.fields.filter(
    (field) => field.kind !== "hidden" && field.panel === panel && kinds.includes(field.appliesTo),
  );
}

export function photoField(photo, field, look) {
  const place = `${photo.id}/${field.name}`;
  const problem = photo.problems[field.name] ?? app.errors[place] ?? jobErrorAt(place);
  const change = (value) => saveField(photo, field.name, value);
  return labelled(field, input(field, fieldValue(photo, field.name), change, problem), problem, look);
}

export function settingField(field) {
  const { name } = field;
  const problem = app.state.settingProblems[name] ?? app.errors[name] ?? jobErrorAt(name);
  const change = (value) => save(name, "settings", { name, value });
  return labelled(field, input(field, shownValue(name, app.state.settings[name]), change, problem), problem);
}

export function settingsIn(panel) {
  return app.state.settingFields.filter((field) => field.panel === panel).map(settingField);
}

export function input(field, value, change, problem) {
  const shared = { name: field.name, "aria-label": field.label, "aria-invalid": problem && "true" };
  if (field.kind === "choice")
    return select(field.label, value, Object.entries(field.choices), change, shared);
  if (field.kind === "flag") {
    const onchange = (event) => change(event.target.checked ? "yes" : "");
    return h("input", { ...shared, type: "checkbox", checked: isTicked(value), onchange });
  }
  const box = h("input", {
    ...shared,
    value,
    type: field.kind === "date" ? "date" : "text",
    inputmode: field.kind === "number" ? "decimal" : null,
    placeholder: field.hint,
    maxlength: 200,
    autocomplete: "off",
    oninput: (event) => change(event.target.value),
  });
  return h("span.with-unit", box, field.unit && h("span.unit", field.unit));
}

export function labelled(field, control, problem, look = "") {
  const caption = h("span.caption", field.label);
  const parts = field.kind === "flag" ? [control, caption] : [caption, control];
  return h(
    "div.field",
    { key: field.name, class: `${field.kind} ${look}` },
    h("label", parts),
    errorText(problem),
  );
}
