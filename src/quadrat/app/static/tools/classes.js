// The cover classes, each with its key. Labelling and sampling share them.

import { request } from "../lib/actions.js";
import { h } from "../lib/dom.js";
import { redraw } from "../lib/store.js";
import { confirmFirst, errorAt, oneLineForm, swatch } from "../parts/controls.js";
import { icon, iconButton } from "../parts/icons.js";
import { marker } from "../parts/viewer.js";

const KEYS = [..."123456789qwertyasdfgh"];
let renaming = null;

export function classKeys(classes, choose) {
  return Object.fromEntries(
    classes.slice(0, KEYS.length).map(({ id }, place) => [KEYS[place], () => choose(id)]),
  );
}

/** `points` are those to count beside each class. */
export function classList(details, points, chosen, choose) {
  const add = (name) => request("classes", "POST", "classes", { name });
  const row = (known, place) => {
    const amount = points.filter((point) => point.class_id === known.id).length;
    const button = { "aria-pressed": String(known.id === chosen), onclick: () => choose(known.id) };
    return h(
      "li",
      { key: known.id },
      renaming === known.id
        ? renameForm(known)
        : h(
            "button.class",
            button,
            h("kbd", KEYS[place]),
            swatch(known.colour),
            h("span", known.name),
            h("small", amount),
          ),
      iconButton("edit", `Rename ${known.name}`, () => rename(renaming === known.id ? null : known.id)),
      iconButton("bin", `Delete ${known.name}`, () => remove(known)),
    );
  };
  const isNew = ({ name }) =>
    !details.classes.some((known) => known.name.toLowerCase() === name.toLowerCase());
  const offer = ({ name }) => h("button.chip", { key: name, onclick: () => add(name) }, icon("add"), name);
  return [
    h("ul.classes", details.classes.map(row)),
    oneLineForm("New class", h("button", "Add"), add),
    h("div.row", (details.mapClasses ?? []).filter(isNew).map(offer)),
    errorAt("classes"),
  ];
}

function rename(id) {
  renaming = id;
  redraw();
}

function renameForm({ id, name }) {
  const submit = async (text) =>
    (await request("classes", "PUT", `classes/${id}`, { name: text })) && rename(null);
  const mount = (input) => Object.assign(input, { value: name }).select();
  return oneLineForm("Name", h("button", "Rename"), submit, { mount });
}

function remove({ id, name }) {
  const go = () => request("classes", "DELETE", `classes/${id}`);
  confirmFirst(`Delete the class ${name}?`, "Its labels go with it, on every photo.", "Delete", go);
}

export function pointMarkers(points, classes) {
  const colours = new Map(classes.map(({ id, colour }) => [id, colour]));
  return points.map(({ id, x, y, class_id }) =>
    marker(x + 0.5, y + 0.5, class_id ? 5 : 3, {
      key: id,
      class: "point",
      fill: colours.get(class_id) ?? "none",
    }),
  );
}

export function targetMarker({ x, y }) {
  const rings = [
    [18, "halo"],
    [18, "target"],
    [2, "dot"],
  ];
  return rings.map(([radius, look]) => marker(x + 0.5, y + 0.5, radius, { class: look }));
}
