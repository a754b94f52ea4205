// A photo's numbers and its fields.

import { fetchFile } from "../lib/actions.js";
import { h } from "../lib/dom.js";
import { number, pointList } from "../lib/format.js";
import { app } from "../lib/store.js";
import { errorAt } from "../parts/controls.js";
import { fieldsOf, photoField } from "../parts/fields.js";
import { icon } from "../parts/icons.js";
import { resultMap } from "./maps.js";

export function resultTool(photo, details) {
  return {
    map: resultMap(photo, details),
    shapes: frameOutline(photo),
    panel: [
      details.shares.length > 0 && h("ul.shares", { class: photo.state }, details.shares.map(shareRow)),
      details.mapClasses && mapDownload(photo),
      aboutPhoto(photo, details),
    ],
  };
}

export function frameOutline(photo) {
  return photo.corners && h("polygon.frame", { points: pointList(photo.corners) });
}

function shareRow({ name, text, fraction, colour }) {
  const style = `width: ${100 * Math.min(1, fraction)}%; background: ${colour || "var(--accent)"}`;
  return h("li", { key: name }, h("span", name), h("b", text), h("div.track", h("div", { style })));
}

export function mapDownload(photo) {
  const onclick = () => fetchFile("map", `${app.state.task}/photos/${photo.id}/export`);
  const label = photo.isMosaic ? "Download for QGIS" : "Download the map";
  return [
    h("button", { disabled: photo.state !== "current", onclick }, icon("download"), label),
    errorAt("map"),
  ];
}

export function aboutPhoto(photo, details) {
  const facts = Object.entries({
    Area: details.area && `${number(details.area, 1)} m²`,
    Framing: photo.framing,
    Model: details.model,
    Notes: details.notes,
    Pixels: photo.size.join(" × "),
    ...details.carried,
  }).filter(([, value]) => value);
  return [
    h(
      "div.fields",
      fieldsOf(photo).map((field) => photoField(photo, field)),
    ),
    h(
      "dl.facts",
      facts.map(([name, value]) => [h("dt", name), h("dd", value)]),
    ),
  ];
}
