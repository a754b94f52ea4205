// A mosaic's plots: a grid from four corners, or outlines from a file, coloured by their results.

import { request } from "../lib/actions.js";
import { h } from "../lib/dom.js";
import { count, heading, isKnown, number, pointList } from "../lib/format.js";
import { resource, set } from "../lib/store.js";
import { camera } from "../parts/camera.js";
import { attachmentBox, errorAt, errorText, select } from "../parts/controls.js";
import { fieldsOf, photoField } from "../parts/fields.js";
import { caption, mapKey } from "../parts/viewer.js";
import { cornerEditor } from "./corners.js";
import { mapDownload } from "./result.js";

const CORNERS = "trial_corners";
const RAMP = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"];
const NAMED_FROM = 26; // the screen pixels that a plot needs to show its name
const STEPS = [
  "Click the trial's corner at plot 1",
  "Click the corner at the other end of that range",
  "Click the far corner, on round the trial",
  "Click the last corner",
];
const view = { column: null };

export function plotsTool(photo, details) {
  const editor = cornerEditor(photo, CORNERS);
  const { data, error } = resource(`photos/${photo.id}/plots`);
  const outlines = data?.plots ?? [];
  const rows = photo.state === "current" ? details.plotRows : [];
  const heat = heatOf(rows);
  const makeGrid = () => request("grid", "POST", `photos/${photo.id}/plots`);
  const share = () => request("grid", "POST", `photos/${photo.id}/plots/share`);
  return {
    ...editor,
    hint: !outlines.length || editor.corners.length ? STEPS[editor.corners.length] : null,
    shapes: [outlines.map((plot, place) => plotShape(plot, heat?.colourOf(place + 1))), editor.shapes],
    panel: [
      heat && [
        select(
          "Colour the plots by",
          heat.column,
          heat.columns.map((name) => [name, heading(name)]),
          (column) => set(view, { column }),
        ),
        mapKey({ scale: RAMP, low: number(heat.low, 2), high: number(heat.high, 2) }),
        mapDownload(photo),
      ],
      h("h3", "A grid from four corners"),
      h(
        "div.fields",
        fieldsOf(photo, "plots").map((field) => photoField(photo, field)),
      ),
      h(
        "div.row",
        h("button.primary", { disabled: !editor.isComplete, onclick: makeGrid }, "Make the grid"),
        editor.isComplete
          ? h("button", { onclick: editor.restart }, "Mark it again")
          : h("button", { onclick: editor.placeAll }, "Place four corners"),
      ),
      errorText(photo.problems[CORNERS] ?? error?.message) || errorAt("grid"),
      outlines.length > 0 &&
        data.without > 0 &&
        h("button", { onclick: share }, `Use these plots on ${count(data.without, "other mosaic")}`),
      details.attachments.map((attachment) => [h("h3", attachment.title), attachmentBox(attachment, photo)]),
    ],
  };
}

function heatOf(rows) {
  const isFigure = (name) => /_(percent|m2)$|^(exg|vari|ndvi|ndre)/.test(name) && name !== "mapped_percent";
  const columns = Object.keys(rows[0] ?? {}).filter(
    (name) => isFigure(name) && rows.some((row) => isKnown(row[name])),
  );
  if (!columns.length) return null;
  const column = columns.includes(view.column)
    ? view.column
    : (columns.find((name) => name.startsWith("plant_")) ?? columns[0]);
  const values = new Map(
    rows.filter((row) => isKnown(row[column])).map((row) => [Number(row.polygon), row[column]]),
  );
  const [low, high] = [Math.min(...values.values()), Math.max(...values.values())];
  const colourOf = (plot) => values.has(plot) && rampColour((values.get(plot) - low) / (high - low || 1));
  return { columns, column, low, high, colourOf };
}

function rampColour(share) {
  const place = Math.min(Math.floor(share * (RAMP.length - 1)), RAMP.length - 2);
  return `color-mix(in srgb, ${RAMP[place]}, ${RAMP[place + 1]} ${100 * (share * (RAMP.length - 1) - place)}%)`;
}

function plotShape({ name, rings, middle, width }, colour) {
  const path = rings.map((ring) => `M${pointList(ring)}Z`).join("");
  return [
    h("path.plot", { d: path, style: colour ? `fill: ${colour}` : null }),
    width * camera.scale > NAMED_FROM && caption(...middle, name, { "text-anchor": "middle", y: 4 }),
  ];
}
