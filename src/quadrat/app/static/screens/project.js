// The project itself: where it is, the files beside its photos, and taking it all away.

import { fetchFile } from "../lib/actions.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { app } from "../lib/store.js";
import { attachmentBox, card, errorAt } from "../parts/controls.js";
import { icon } from "../parts/icons.js";

export function projectScreen() {
  const { project, photos, otherPhotos, attachments } = app.state;
  const exportButton = (label, withPhotos) =>
    h(
      "button",
      { onclick: () => fetchFile("export", "export", { with_photos: withPhotos }) },
      icon("download"),
      label,
    );
  return h(
    "div.columns",
    card(
      project.name,
      h(
        "p",
        `${count(photos.length + otherPhotos, "picture")}, with all that you have typed and clicked, in this folder:`,
      ),
      h("code", project.folder),
      h("p.hint", "To back it up or move it, stop Quadrat and copy the folder."),
    ),
    card(
      "Export",
      h(
        "p",
        "Fields, cuts, labels and results, as ordinary CSV tables that Excel, R and Quadrat's command line read.",
      ),
      h("div.row", exportButton("Tables", false), exportButton("Tables, photos and models", true)),
      errorAt("export"),
    ),
    attachments.map((attachment) => card(attachment.title, attachmentBox(attachment))),
  );
}
