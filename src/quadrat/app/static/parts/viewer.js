// A zoomable picture with a map over it. A small copy shows at once, and the visible part follows, sharp.

import { pictureOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { redraw, set } from "../lib/store.js";
import { camera, fit, lookAtPhoto, resize, zoom } from "./camera.js";
import { swatch } from "./controls.js";
import { gestures } from "./gestures.js";
import { iconButton } from "./icons.js";

const OVERVIEW = 1600; // the long side of the small copy
export const mapView = { opacity: 0.55, isShown: true };
const sharpParts = {}; // by layer: the part that has loaded, and the one that is on its way

/**
 * The tool gives `shapes` to draw, and perhaps a `map`: {url, key} to stretch over its `box` or over the whole
 * picture, with `hasParts` if the server can cut sharper parts of it.
 */
export function viewer(photo, tool) {
  lookAtPhoto(photo);
  const { map } = tool;
  const { width, height, x, y, scale } = camera;
  const whole = [0, 0, ...photo.size];
  const mount = (element) =>
    new ResizeObserver(() => resize(element.clientWidth, element.clientHeight)).observe(element);
  const canvas = h(
    "svg.canvas",
    { tabindex: 0, role: "application", "aria-label": photo.name, class: tool.cursor, ...gestures(tool) },
    h(
      "g",
      {
        key: photo.id,
        transform: `translate(${width / 2} ${height / 2}) scale(${scale}) translate(${-x} ${-y})`,
      },
      picture(pictureOf(photo, "overview"), whole),
      sharpPart("photo", pictureOf(photo, "part")),
      map?.url &&
        h(
          "g.map",
          { opacity: mapView.isShown ? mapView.opacity : 0, class: map.key.classes && "crisp" },
          picture(map.url, map.box ?? whole),
          map.hasParts && sharpPart("map", map.url),
        ),
      tool.shapes,
    ),
  );
  const zoomButtons = h(
    "div.zoom",
    iconButton("add", "Zoom in", () => zoom(1.5)),
    iconButton("minus", "Zoom out", () => zoom(1 / 1.5)),
    iconButton("fit", "Show it all", fit),
  );
  return h(
    "div.stage",
    h("div.viewer", { mount }, canvas, zoomButtons, tool.hint && h("p.tip", tool.hint)),
    mapBar(map),
  );
}

function picture(href, [left, top, right, bottom]) {
  return h("image", {
    href,
    x: left,
    y: top,
    width: right - left,
    height: bottom - top,
    preserveAspectRatio: "none",
  });
}

function sharpPart(layer, source) {
  if (sharpParts[layer]?.source !== source) sharpParts[layer] = { source };
  const part = sharpParts[layer];
  const { box, scale, size } = camera;
  const detail = Math.min(1, scale * devicePixelRatio);
  if (box && detail * Math.max(...size) > OVERVIEW && part.asked !== box && !part.isLoading) {
    const url = `${source}&box=${box}&side=${Math.ceil(detail * Math.max(box[2] - box[0], box[3] - box[1]))}`;
    Object.assign(part, { asked: box, isLoading: true });
    Object.assign(new Image(), {
      onload: () => set(part, { url, box, isLoading: false }),
      onerror: () => set(part, { isLoading: false }),
      src: url,
    });
  }
  return part.url && picture(part.url, part.box);
}

export function toggleMap() {
  mapView.isShown = !mapView.isShown;
  redraw();
}

function mapBar(map) {
  if (!map) return h("div.map-bar");
  const oninput = (event) => set(mapView, { opacity: event.target.value / 100, isShown: true });
  const slider = {
    type: "range",
    "aria-label": "Opacity",
    value: Math.round(100 * mapView.opacity),
    oninput,
  };
  return h(
    "div.map-bar",
    h("label.toggle", h("input", { type: "checkbox", checked: mapView.isShown, onchange: toggleMap }), "Map"),
    h("input", slider),
    map.message ? h("span.message", map.message) : map.key && mapKey(map.key),
  );
}

export function mapKey({ classes, scale, low, high }) {
  if (classes)
    return h(
      "div.key",
      classes.map(({ name, colour }) => h("span", swatch(colour), name)),
    );
  return h("div.key", low, h("span.ramp", { style: `background: linear-gradient(90deg, ${scale})` }), high);
}

/** A ring that keeps its size on the screen, however far the picture is zoomed. */
export function marker(x, y, radius, attributes) {
  return h("circle", { cx: x, cy: y, r: radius / camera.scale, ...attributes });
}

export function caption(x, y, text, attributes = {}) {
  return h("text", { transform: `translate(${x} ${y}) scale(${1 / camera.scale})`, ...attributes }, text);
}
