// The viewer's pointers and keys: drag to pan, wheel or pinch to zoom, and clicks and drags for its tool.

import { camera, fit, isInside, keptInside, moveTo, pixelAt, zoom } from "./camera.js";

const CLICK_SLACK = 4; // screen pixels
const PAN_STEP = 80;
export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const pointers = new Map(); // by id: the latest event of each that is down
let press = null; // where the gesture began, and whether it has moved since

const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);

/** A tool may have `click(pixel)`, and `drag(from, to, isDone)`, which then takes the place of panning. */
export function gestures(tool) {
  return {
    onpointerdown(event) {
      event.currentTarget.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event);
      press = { event, pixel: pixelAt(event), hasMoved: pointers.size > 1 };
    },
    onpointermove(event) {
      const last = pointers.get(event.pointerId);
      if (!last) return;
      press.hasMoved ||= distance(event, press.event) > CLICK_SLACK;
      if (!press.hasMoved) return;
      pointers.set(event.pointerId, event);
      const other = [...pointers.values()].find((pointer) => pointer !== event);
      if (other) zoom(distance(event, other) / (distance(last, other) || 1), pixelAt(other));
      else if (tool.drag) tool.drag(keptInside(press.pixel), keptInside(pixelAt(event)), false);
      else pan(last.clientX - event.clientX, last.clientY - event.clientY);
    },
    onpointerup(event) {
      if (!pointers.delete(event.pointerId) || event.button !== 0) return;
      if (press.hasMoved) tool.drag?.(keptInside(press.pixel), keptInside(pixelAt(event)), true);
      else if (isInside(press.pixel)) tool.click?.(press.pixel);
    },
    onpointercancel: (event) => pointers.delete(event.pointerId),
    onwheel(event) {
      event.preventDefault();
      zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), pixelAt(event)); // Ctrl is a touchpad's pinch
    },
    onkeydown(event) {
      const arrow = ARROWS[event.key];
      if (!arrow || event.defaultPrevented) return;
      event.preventDefault();
      pan(arrow[0] * PAN_STEP, arrow[1] * PAN_STEP);
    },
  };
}

export const VIEW_KEYS = { "+": () => zoom(1.5), "=": () => zoom(1.5), "-": () => zoom(1 / 1.5), 0: fit };

function pan(across, down) {
  moveTo(camera.x + across / camera.scale, camera.y + down / camera.scale);
}
