import { h } from "../lib/dom.js";

const PATHS = {
  photos: "M4 5h16v14H4zM4 16l5-5 4 4 3-3 4 4M15.5 9h.01",
  season: "M4 4v16h16M7 15l4-5 3 3 5-6",
  results: "M4 5h16v14H4zM4 10h16M4 14.5h16M10 10v9",
  models: "M4 7h9M17 7h3M4 17h3M11 17h9M13 5h4v4h-4zM7 15h4v4H7z",
  project: "M3 6h6l2 2h10v11H3z",
  add: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  back: "M19 12H5M11 6l-6 6 6 6",
  previous: "M15 6l-6 6 6 6",
  next: "M9 6l6 6-6 6",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  upload: "M12 16V5M7 9l5-5 5 5M5 20h14",
  grid: "M4 4h7v7H4zM13 4h7v7h-7zM4 13h7v7H4zM13 13h7v7h-7z",
  list: "M4 6h16M4 12h16M4 18h16",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  undo: "M8 5L4 9l4 4M4 9h10a5 5 0 010 10h-3",
  target: "M12 3v5M12 16v5M3 12h5M16 12h5M12 6a6 6 0 100 12 6 6 0 000-12",
  bin: "M5 7h14M10 7V4h4v3M7 7l1 13h8l1-13",
  report: "M6 3h9l4 4v14H6zM9 12h7M9 16h7",
  edit: "M4 20l1-5L16 4l4 4L9 19zM14 6l4 4",
  check: "M5 13l4 4L19 7",
};

export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
}

export function iconButton(name, label, onclick, attributes = {}) {
  return h(
    "button.plain",
    { type: "button", "aria-label": label, title: label, onclick, ...attributes },
    icon(name),
  );
}
