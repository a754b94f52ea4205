// All the photos, as cards or as a list to type into. More are drawn as the user scrolls.

import { pictureOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, day, pointList } from "../lib/format.js";
import { address, app, set } from "../lib/store.js";
import { addButtons, addingReport } from "../parts/adding.js";
import { emptyState } from "../parts/controls.js";
import { photoField, settingsIn } from "../parts/fields.js";
import { iconButton } from "../parts/icons.js";
import { importButton } from "../parts/importing.js";
import { fileName, filterControls, headline, shownPhotos, stateBadge } from "../parts/photo-list.js";
import { selectAllBox, selectBox, selected, selectionBar } from "../parts/selection.js";

const PAGE = 48;
const view = { layout: localStorage.getItem("layout") ?? "grid", drawn: PAGE, lastOpened: null };

export function photosScreen() {
  const { photos, otherPhotos } = app.state;
  const elsewhere =
    otherPhotos > 0 && h("p.hint", `The project also has ${count(otherPhotos, "mosaic")}, under Cover.`);
  if (!photos.length) return [addingReport(), welcome(), elsewhere];
  const shown = shownPhotos();
  const drawn = shown.slice(0, view.drawn);
  return [
    h("div.toolbar", h("div.row", addButtons(), importButton()), h("div.row.settings", settingsIn(""))),
    addingReport(),
    h(
      "div.filters",
      selectAllBox(shown),
      filterControls(),
      h("div.tabs", ["grid", "list"].map(layoutButton)),
    ),
    selectionBar(shown),
    view.layout === "grid" ? h("div.grid", drawn.map(photoCard)) : h("div.rows", drawn.map(photoRow)),
    !shown.length && h("p.hint", "No photo fits these filters."),
    drawn.length < shown.length &&
      h("button.more", { key: view.drawn, onclick: drawMore, mount: whenNear }, "Show more"),
    elsewhere,
  ];
}

function welcome() {
  return h(
    "div.dropzone",
    emptyState(
      "photos",
      "Drop your photos here",
      h("p", "Straight off the phone, or whole folders of them. Each folder's name becomes a paddock."),
      h("div.row", addButtons("primary")),
    ),
  );
}

function drawMore() {
  set(view, { drawn: view.drawn + PAGE });
}

function whenNear(element) {
  const observer = new IntersectionObserver(([{ isIntersecting }]) => {
    if (!isIntersecting) return;
    observer.disconnect();
    drawMore();
  });
  observer.observe(element);
}

function layoutButton(layout) {
  const choose = () => {
    localStorage.setItem("layout", layout);
    set(view, { layout });
  };
  return iconButton(layout, `Show as a ${layout}`, choose, {
    "aria-pressed": String(layout === view.layout),
  });
}

/** The picture and the frame are fitted to the same box in the same way, and so lie on each other. */
function thumbnail(photo) {
  const outline = photo.corners && h("polygon", { points: pointList(photo.corners) });
  const link = {
    href: address("photos", photo.id),
    "aria-label": `Open ${photo.name}`,
    onclick: () => (view.lastOpened = photo.id),
    mount: (element) => photo.id === view.lastOpened && queueMicrotask(() => element.focus()),
  };
  return h(
    "a.thumbnail",
    { ...link, class: photo.corners && "framed" },
    h("img", { loading: "lazy", src: pictureOf(photo, "thumbnail"), alt: "" }),
    outline && h("svg", { viewBox: `0 0 ${photo.size.join(" ")}`, "aria-hidden": "true" }, outline),
  );
}

function photoCard(photo) {
  const { paddock, plot, date } = photo.fields;
  return h(
    "article.photo",
    { key: photo.id, class: selected.has(photo.id) && "selected" },
    thumbnail(photo),
    selectBox(photo),
    stateBadge(photo),
    headline(photo),
    h("p.where", [paddock, plot, day(date)].filter(Boolean).join(" · ") || "No paddock or date"),
    h("p.name", fileName(photo.name)),
  );
}

function photoRow(photo) {
  const fields = app.state.fields.filter((field) => field.isCommon);
  return h(
    "article.photo",
    { key: photo.id, class: selected.has(photo.id) && "selected" },
    selectBox(photo),
    thumbnail(photo),
    h("div.about", headline(photo), h("p.name", fileName(photo.name)), stateBadge(photo)),
    h(
      "div.cells",
      fields.map((field) => photoField(photo, field)),
    ),
  );
}
