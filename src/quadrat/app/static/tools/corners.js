// Four corners on a picture, kept in one of its fields: click to place them, then drag them or use the arrow keys.

import { h } from "../lib/dom.js";
import { pointList } from "../lib/format.js";
import { redraw } from "../lib/store.js";
import { camera, keptInside, pixelAt } from "../parts/camera.js";
import { fieldValue, saveField } from "../parts/fields.js";
import { ARROWS } from "../parts/gestures.js";
import { caption, marker } from "../parts/viewer.js";

const LONG_STEP = 10; // with Shift
let unsaved = null; // corners that are being placed or dragged

/** `found` are the corners to start from while the field is blank. */
export function cornerEditor(photo, field, { found = null, inAnyOrder = false } = {}) {
  const name = `${photo.id}/${field}`;
  const corners =
    unsaved?.name === name ? unsaved.corners : (parsed(fieldValue(photo, field)) ?? found ?? []);
  const show = (changed) => {
    unsaved = { name, corners: changed };
    redraw();
  };
  const keep = (changed) => {
    unsaved = null;
    saveField(photo, field, changed.flat().map(Math.round).join(" "));
  };
  const change = (changed) => (changed.length === 4 ? keep(changed) : show(changed));

  const handle = ([x, y], place) => {
    const movedTo = (pixel) => corners.with(place, keptInside(pixel));
    const isHeld = (event) => event.currentTarget.hasPointerCapture(event.pointerId);
    const onpointerdown = (event) => {
      event.stopPropagation();
      event.currentTarget.setPointerCapture(event.pointerId);
    };
    const onkeydown = (event) => {
      const arrow = ARROWS[event.key];
      if (!arrow) return;
      event.preventDefault();
      const step = Math.max(1, Math.round(1 / camera.scale)) * (event.shiftKey ? LONG_STEP : 1);
      change(movedTo([x + arrow[0] * step, y + arrow[1] * step]));
    };
    const attributes = {
      class: "handle",
      tabindex: 0,
      role: "button",
      "aria-label": `Corner ${place + 1}`,
      onpointerdown,
      onpointermove: (event) => isHeld(event) && show(movedTo(pixelAt(event))),
      onpointerup: (event) => isHeld(event) && unsaved?.name === name && change(unsaved.corners),
      onkeydown,
    };
    return [
      marker(x, y, 14, attributes),
      marker(x, y, 1.5, { class: "dot" }),
      caption(x, y, place + 1, { x: 18, y: -14 }),
    ];
  };

  const inset = (share) => [
    [share, share],
    [1 - share, share],
    [1 - share, 1 - share],
    [share, 1 - share],
  ];
  return {
    corners,
    isComplete: corners.length === 4,
    shapes: [
      h(`${corners.length === 4 ? "polygon" : "polyline"}.frame`, { points: pointList(corners) }),
      corners.map(handle),
    ],
    cursor: corners.length < 4 && "aim",
    click: (pixel) =>
      corners.length < 4 &&
      change(inAnyOrder && corners.length === 3 ? inRound([...corners, pixel]) : [...corners, pixel]),
    restart: () => show([]),
    placeAll: () => keep(inset(0.2).map(([across, down]) => [across * photo.size[0], down * photo.size[1]])),
    clear: () => keep([]),
  };
}

/** Clockwise, so that the outline does not cross itself. */
function inRound(corners) {
  const [x, y] = [0, 1].map((axis) => corners.reduce((sum, corner) => sum + corner[axis], 0) / 4);
  const angle = (corner) => Math.atan2(corner[1] - y, corner[0] - x);
  return corners.toSorted((a, b) => angle(a) - angle(b));
}

function parsed(text) {
  const numbers = text.split(" ").map(Number);
  return numbers.length === 8 ? [0, 2, 4, 6].map((place) => numbers.slice(place, place + 2)) : null;
}
