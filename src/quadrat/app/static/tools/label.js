// Teaching cover by clicks. The map is drawn again after each one.

import { act, onceReady, request } from "../lib/actions.js";
import { h } from "../lib/dom.js";
import { address, app, set } from "../lib/store.js";
import { camera, closeIn } from "../parts/camera.js";
import { errorAt } from "../parts/controls.js";
import { settingsIn } from "../parts/fields.js";
import { icon } from "../parts/icons.js";
import { classKeys, classList, pointMarkers, targetMarker } from "./classes.js";
import { frameOutline } from "./result.js";

const REACH = 8; // screen pixels, within which a click is on a point
const view = { chosen: null, target: null };
let sketch = {};

export function labelTool(photo, details) {
  const { classes } = details;
  const points = details.points.filter((point) => !point.is_random);
  const chosen = (classes.find(({ id }) => id === view.chosen) ?? classes[0])?.id;
  const target = view.target?.photo === photo.id ? view.target : null;
  const path = `photos/${photo.id}`;

  const label = (x, y, id) => request("label", "POST", `${path}/points`, { x, y, class_id: id });
  const click = ([x, y]) => {
    if (!chosen) return set(app.errors, { classes: "First add a class, such as grass or soil." });
    const near = points.find(
      (point) => Math.hypot(point.x + 0.5 - x, point.y + 0.5 - y) < REACH / camera.scale,
    );
    set(view, { target: null });
    if (!near) return label(Math.floor(x), Math.floor(y), chosen);
    return request("label", "PUT", `points/${near.id}`, {
      class_id: near.class_id === chosen ? null : chosen,
    });
  };
  const goToNext = () =>
    act("label", async () => {
      const next = await onceReady(`${path}/next-point`, { box: boxOf(photo) });
      set(view, { target: next && { ...next, photo: photo.id } });
      if (next && !photo.isMosaic) closeIn(next.x, next.y);
    });
  const choose = async (id) => {
    set(view, { chosen: id, target: null });
    if (target && (await label(target.x, target.y, id))) goToNext();
  };
  const undo = () => request("label", "POST", `${path}/undo`, { is_random: false });

  const suggestion = target?.label ? ` It looks like ${target.label}.` : "";
  return {
    map: sketchOf(photo, details),
    shapes: [frameOutline(photo), pointMarkers(points, classes), target && targetMarker(target)],
    cursor: "aim",
    hint: target && `What is in the ring? Press its key.${suggestion}`,
    click,
    keys: {
      ...classKeys(classes, choose),
      n: goToNext,
      u: undo,
      "ctrl+z": undo,
      escape: () => set(view, { target: null }),
    },
    panel: [
      h("p.hint", "Choose a class, and click on examples of it. Click a point again to erase it."),
      classList(details, points, target ? null : chosen, choose),
      h(
        "div.row",
        h(
          "button",
          { onclick: goToNext, disabled: !classes.length },
          icon("target"),
          "Most useful point",
          h("kbd", "N"),
        ),
        h("button", { onclick: undo }, icon("undo"), "Undo", h("kbd", "U")),
      ),
      errorAt("label"),
      settingsIn("label"),
      h("a.button.primary", { href: address("models") }, "Save as a model"),
    ],
  };
}

/** A mosaic is mapped only where it is being looked at. */
const boxOf = (photo) => (photo.isMosaic && camera.photo === photo.id ? camera.box : null);

/** One drawing at a time: clicks that come meanwhile are all in the next. */
function sketchOf(photo, details) {
  if (sketch.photo !== photo.id) sketch = { photo: photo.id };
  const asked = sketch;
  const box = boxOf(photo);
  const name = [details.labelsVersion, box].join();
  if (asked.name !== name && !asked.isDrawing && (box || !photo.isMosaic)) {
    Object.assign(asked, { name, isDrawing: true });
    onceReady(`photos/${photo.id}/sketch`, { box }, () => sketch === asked)
      .then((map) => ({ message: map ? "" : "Not drawn.", ...map }))
      .catch(({ message }) => ({ message }))
      .then((answer) => set(asked, { ...answer, isDrawing: false }));
  }
  return { ...asked, key: { classes: details.classes } };
}
