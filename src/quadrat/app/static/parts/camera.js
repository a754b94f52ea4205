// Which part of a picture the viewer shows. `x` and `y` are the picture's pixel at the middle of the view.

import { clamp } from "../lib/format.js";
import { redraw, set } from "../lib/store.js";

const SETTLE_MS = 150;
const CLOSEST = 16; // screen pixels for one of the picture's
const MARGIN = 0.94;

export const camera = {
  photo: null,
  size: [1, 1],
  width: 0,
  height: 0,
  x: 0,
  y: 0,
  scale: 1,
  isFitted: true,
  box: null,
};
let settling;

const fittedScale = () =>
  MARGIN * Math.min(camera.width / camera.size[0], camera.height / camera.size[1]) || 1;

export function lookAtPhoto(photo) {
  if (camera.photo === photo.id) return;
  Object.assign(camera, { photo: photo.id, size: photo.size, box: null });
  fit();
}

export function resize(width, height) {
  Object.assign(camera, { width, height });
  if (camera.isFitted) fit();
  else moveTo(camera.x, camera.y);
}

export function fit() {
  moveTo(camera.size[0] / 2, camera.size[1] / 2, fittedScale());
  camera.isFitted = true;
}

export function moveTo(x, y, scale = camera.scale) {
  Object.assign(camera, {
    x: clamp(x, 0, camera.size[0]),
    y: clamp(y, 0, camera.size[1]),
    scale,
    isFitted: false,
  });
  clearTimeout(settling);
  settling = setTimeout(() => set(camera, { box: visibleBox() }), SETTLE_MS); // sharper pictures wait for this
  redraw();
}

/** The point stays where it is on the screen. */
export function zoom(factor, [x, y] = [camera.x, camera.y]) {
  const scale = clamp(camera.scale * factor, fittedScale(), Math.max(CLOSEST, fittedScale()));
  const kept = camera.scale / scale;
  if (scale === fittedScale()) fit();
  else moveTo(x + (camera.x - x) * kept, y + (camera.y - y) * kept, scale);
}

export function closeIn(x, y) {
  moveTo(x, y, Math.max(camera.scale, clamp(2.5 * fittedScale(), 1.5, CLOSEST)));
}

/** The picture's pixel under a pointer. */
export function pixelAt(event) {
  const view = document.querySelector(".viewer").getBoundingClientRect();
  return [
    camera.x + (event.clientX - view.left - view.width / 2) / camera.scale,
    camera.y + (event.clientY - view.top - view.height / 2) / camera.scale,
  ];
}

export const isInside = ([x, y]) => x >= 0 && y >= 0 && x < camera.size[0] && y < camera.size[1];
export const keptInside = ([x, y]) => [clamp(x, 0, camera.size[0]), clamp(y, 0, camera.size[1])];

function visibleBox() {
  const [across, down] = [camera.width / 2 / camera.scale, camera.height / 2 / camera.scale];
  const [left, top] = keptInside([camera.x - across, camera.y - down]).map(Math.floor);
  const [right, bottom] = keptInside([camera.x + across, camera.y + down]).map(Math.ceil);
  return right > left && bottom > top ? [left, top, right, bottom] : null;
}
