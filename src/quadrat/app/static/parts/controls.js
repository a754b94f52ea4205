// Small parts that every screen uses.

import { request } from "../lib/actions.js";
import { formOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { app, set } from "../lib/store.js";
import { icon, iconButton } from "./icons.js";

export const errorText = (message) => message && h("p.error", { role: "alert" }, message);
export const errorAt = (place) => errorText(app.errors[place]);
export const badge = (tone, text) => h("span.badge", { class: tone }, text);
export const swatch = (colour) => h("span.swatch", { style: `background: ${colour}` });

export function card(title, ...content) {
  return h("section.card", { "aria-label": title }, h("h2", title), content);
}

export function emptyState(name, title, ...content) {
  return h("div.empty", icon(name), h("h2", title), content);
}

/** `choices` are pairs of a value and its label. */
export function select(label, value, choices, choose, attributes = {}) {
  const options = choices.map(([option, text]) => h("option", { key: option, value: option }, text));
  const onchange = (event) => choose(event.target.value);
  return h("select", { "aria-label": label, value, onchange, ...attributes }, options);
}

export function tabs(label, value, choices, choose) {
  const tab = ([option, text]) =>
    h(
      "button",
      { key: option, "aria-pressed": String(option === value), onclick: () => choose(option) },
      text,
    );
  return h("div.tabs", { role: "group", "aria-label": label }, choices.map(tab));
}

export function filePicker(label, attributes, take, look = "") {
  const onchange = (event) => {
    const files = [...event.target.files];
    event.target.value = ""; // so that the same file can be chosen again
    if (files.length) take(files);
  };
  return h(
    "label.button",
    { class: look },
    label,
    h("input.unseen", { type: "file", onchange, ...attributes }),
  );
}

/** A form of one text and its button. It is emptied once `submit` has succeeded. */
export function oneLineForm(label, button, submit, attributes = {}) {
  const onsubmit = async (event) => {
    event.preventDefault();
    const form = event.target;
    if (await submit(form.elements.text.value.trim())) form.reset();
  };
  const input = {
    name: "text",
    "aria-label": label,
    placeholder: label,
    required: true,
    autocomplete: "off",
  };
  return h("form.one-line", { onsubmit }, h("input", { ...input, ...attributes }), button);
}

export function attachmentBox({ kind, about, files }, photo) {
  const path = `attachments/${kind}${photo ? `?photo=${photo.id}` : ""}`;
  const remove = (file) => request(kind, "DELETE", `attachments/${file.id}`);
  const row = (file) =>
    h(
      "li",
      { key: file.id },
      h("span", file.name),
      iconButton("close", `Remove ${file.name}`, () => remove(file)),
    );
  const add = (chosen) => request(kind, "POST", path, formOf(chosen));
  return [
    h("p.hint", about),
    h("ul.files", files.map(row)),
    filePicker([icon("upload"), "Choose a file"], { multiple: true, name: kind }, add),
    errorAt(kind),
  ];
}

export const closeDialog = () => set(app, { dialog: null });

export function dialog(title, content, buttons) {
  const cancel = h("button", { onclick: closeDialog }, "Cancel");
  return h(
    "dialog",
    { key: title, "aria-label": title, mount: (element) => element.showModal(), onclose: closeDialog },
    h("h2", title),
    content,
    h("div.row.end", cancel, buttons),
  );
}

/** Ask before anything that the user made is deleted. */
export function confirmFirst(title, text, verb, go) {
  const onclick = () => {
    closeDialog();
    go();
  };
  set(app, { dialog: () => dialog(title, h("p", text), h("button.danger", { onclick }, verb)) });
}
