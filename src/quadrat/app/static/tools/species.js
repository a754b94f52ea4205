// A photo's species: see where each was found, correct the list, or box a plant to teach it.

import { request } from "../lib/actions.js";
import { h } from "../lib/dom.js";
import { address, resource, set } from "../lib/store.js";
import { camera } from "../parts/camera.js";
import { badge, errorAt, oneLineForm } from "../parts/controls.js";
import { icon, iconButton } from "../parts/icons.js";
import { caption } from "../parts/viewer.js";
import { resultMap } from "./maps.js";
import { aboutPhoto, frameOutline } from "./result.js";

const SMALLEST_BOX = 12; // screen pixels
const MOST_SUGGESTED = 30;
const view = { photo: null, subject: "", isBoxing: false, box: null, isNaming: false, typed: "" };

export function speciesTool(photo, details) {
  if (view.photo !== photo.id)
    Object.assign(view, { photo: photo.id, isBoxing: false, box: null, isNaming: false });
  const found = details.shares.map(({ name }) => name);
  const subject = found.includes(view.subject) ? view.subject : found[0];
  const plantBox = ({ id, species, box }) =>
    h("g", { key: id }, rectangle(box), caption(box[0], box[1], species, { y: -6 }));
  return {
    map: subject && resultMap(photo, details, subject),
    shapes: [frameOutline(photo), details.plants.map(plantBox), view.box && rectangle(view.box)],
    cursor: view.isBoxing && "aim",
    hint: view.isBoxing && "Drag a box around one plant",
    drag: view.isBoxing ? dragBox : undefined,
    keys: { b: startBox, escape: dropBox },
    panel: [
      speciesList(photo, details, subject),
      plantList(photo, details),
      errorAt("species"),
      h("a.button", { href: address("models") }, "Teach the model"),
      aboutPhoto(photo, details),
      suggestions(),
    ],
  };
}

function speciesList(photo, { shares, speciesList: checked }, subject) {
  const scores = new Map(shares.map(({ name, text }) => [name, text]));
  const listed = checked ?? [...scores.keys()];
  const path = `photos/${photo.id}/species`;
  const correct = (change) => request("species", "PUT", path, { start: listed, ...change });
  const row = (name) => {
    const onchange = (event) => correct({ [event.target.checked ? "add" : "remove"]: [name] });
    const show = {
      "aria-pressed": String(name === subject),
      disabled: !scores.has(name),
      onclick: () => set(view, { subject: name }),
    };
    return h(
      "li",
      { key: name },
      h("input", {
        type: "checkbox",
        "aria-label": `${name} is here`,
        checked: listed.includes(name),
        onchange,
      }),
      h("button.class", show, h("span", name), h("small", scores.get(name) ?? "added")),
    );
  };
  return [
    h("ul.classes", [...new Set([...scores.keys(), ...listed])].map(row)),
    oneLineForm("Add a species", h("button", "Add"), (name) => correct({ add: [name] }), naming),
    checked
      ? h(
          "div.row",
          badge("good", "Checked by you"),
          h("button.link", { onclick: () => request("species", "DELETE", path) }, "Forget my list"),
        )
      : h("button", { onclick: () => correct({}) }, icon("check"), "This list is right"),
  ];
}

function plantList(photo, { plants }) {
  const remove = (id) => request("species", "DELETE", `plants/${id}`);
  const row = ({ id, species }) =>
    h(
      "li",
      { key: id },
      h("span", species),
      iconButton("close", `Remove the box of ${species}`, () => remove(id)),
    );
  const keep = async (species) =>
    (await request("species", "POST", `photos/${photo.id}/plants`, { species, box: view.box })) && dropBox();
  return [
    h("ul.files", plants.map(row)),
    view.isNaming
      ? oneLineForm("Species in the box", h("button.primary", "Keep"), keep, {
          ...naming,
          mount: (input) => input.focus(),
        })
      : h(
          "button",
          { "aria-pressed": String(view.isBoxing), onclick: view.isBoxing ? dropBox : startBox },
          icon("fit"),
          "Box a plant",
          h("kbd", "B"),
        ),
  ];
}

const startBox = () => set(view, { isBoxing: true, box: null, isNaming: false });
const dropBox = () => set(view, { isBoxing: false, box: null, isNaming: false });

function dragBox([x1, y1], [x2, y2], isDone) {
  const box = [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)].map(Math.round);
  const isTooSmall = Math.min(box[2] - box[0], box[3] - box[1]) * camera.scale < SMALLEST_BOX;
  if (isDone && isTooSmall) startBox();
  else set(view, { box, isNaming: isDone });
}

function rectangle([left, top, right, bottom]) {
  return h("rect.plant", { x: left, y: top, width: right - left, height: bottom - top });
}

const naming = { list: "species-names", oninput: (event) => set(view, { typed: event.target.value }) };

/** A model may know thousands, so only those that fit what is typed go on the page. */
function suggestions() {
  const names = resource("species/names").data?.names ?? [];
  const fitting = names.filter((name) => name.toLowerCase().includes(view.typed.toLowerCase()));
  const options = fitting.slice(0, MOST_SUGGESTED).map((name) => h("option", { key: name, value: name }));
  return h("datalist", { id: "species-names" }, options);
}
