// The map to lay over a photo: the one that came with its result, or one that is drawn on request.

import { onceReady } from "../lib/actions.js";
import { app, set } from "../lib/store.js";
import { mapView } from "../parts/viewer.js";

let overlay = {};

/** `subject` is the species to show, in that task. */
export function resultMap(photo, details, subject = "") {
  if (!photo.headline) return null;
  if (photo.state !== "current") return { message: "Measure again to see the map." };
  if (details.inputs !== photo.inputs) return {}; // the new result's details are on their way
  const path = `${app.state.task}/photos/${photo.id}`;
  if (details.mapClasses) {
    return {
      url: `/api/${path}/map?v=${details.inputs}`,
      hasParts: true,
      key: { classes: details.mapClasses },
    };
  }
  const name = [photo.id, details.inputs, subject].join();
  if (overlay.name !== name) {
    if (!mapView.isShown) return {};
    const asked = (overlay = { name, message: "Drawing…" });
    onceReady(`${path}/overlay`, { subject }, () => overlay === asked)
      .then((map) => set(asked, { message: map ? "" : "Not drawn.", ...map }))
      .catch(({ message }) => set(asked, { message }));
  }
  return overlay;
}
