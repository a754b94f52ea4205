// Labelling random points, which correct a picture's shares. No map shows, so that it cannot sway the eye.

import { request } from "../lib/actions.js";
import { h } from "../lib/dom.js";
import { closeIn, fit } from "../parts/camera.js";
import { errorAt } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { classKeys, classList, pointMarkers, targetMarker } from "./classes.js";
import { frameOutline } from "./result.js";

const ADDED = 25;
let shownPoint = null;
let labelledPoint = null;

export function sampleTool(photo, details) {
  const { classes } = details;
  const points = details.points.filter((point) => point.is_random);
  const labelled = points.filter((point) => point.class_id);
  const target = points.find((point) => !point.class_id);
  if (shownPoint !== target?.id) {
    shownPoint = target?.id;
    labelledPoint = null;
    queueMicrotask(() => (target ? closeIn(target.x, target.y) : fit()));
  }

  const choose = async (id) => {
    if (!target || labelledPoint === target.id) return; // a quick second key is not meant for this point
    labelledPoint = target.id;
    if (!(await request("sample", "PUT", `points/${target.id}`, { class_id: id }))) labelledPoint = null;
  };
  const add = () => request("sample", "POST", `photos/${photo.id}/random-points`, { count: ADDED });
  const undo = () => request("sample", "POST", `photos/${photo.id}/undo`, { is_random: true });
  return {
    shapes: [frameOutline(photo), pointMarkers(labelled, classes), target && targetMarker(target)],
    hint: target && "What is at the dot? Press its key.",
    keys: { ...classKeys(classes, choose), u: undo, "ctrl+z": undo },
    panel: [
      h(
        "p.hint",
        "Label points that fall at random, and Measure corrects each share and gives it an interval. Use the model's own classes.",
      ),
      points.length > 0 && [
        h("b", `${labelled.length} of ${points.length} labelled`),
        h("div.progress", { style: `--done: ${labelled.length / points.length}` }),
      ],
      classList(details, labelled, null, choose),
      h(
        "div.row",
        h("button", { class: !target && "primary", onclick: add }, icon("add"), `${ADDED} random points`),
        h("button", { onclick: undo, disabled: !labelled.length }, icon("undo"), "Undo", h("kbd", "U")),
      ),
      errorAt("sample"),
    ],
  };
}
