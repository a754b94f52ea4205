// Correcting the frame that was found, or marking one that was not.

import { h } from "../lib/dom.js";
import { errorText } from "../parts/controls.js";
import { fieldValue, settingsIn } from "../parts/fields.js";
import { cornerEditor } from "./corners.js";

export function frameTool(photo) {
  const isMarked = fieldValue(photo, "corners") !== "";
  const editor = cornerEditor(photo, "corners", {
    found: photo.fields.corners ? null : photo.corners,
    inAnyOrder: true,
  });
  const whose = isMarked ? "These corners are yours." : "Quadrat found this frame.";
  const advice = editor.isComplete
    ? `${whose} Drag a corner, or reach it with Tab and move it with the arrow keys. Shift takes longer steps.`
    : "If there is a frame in the photo, click its four inside corners.";
  return {
    ...editor,
    hint: !editor.isComplete && `Click corner ${editor.corners.length + 1} of 4`,
    panel: [
      h("p", advice),
      errorText(photo.problems.corners),
      h(
        "div.row",
        editor.isComplete
          ? h("button", { onclick: editor.restart }, "Mark it again")
          : h("button", { onclick: editor.placeAll }, "Place four corners"),
        isMarked && h("button", { onclick: editor.clear }, "Forget my corners"),
      ),
      settingsIn("").length > 0 && [h("h3", "For all photos"), h("div.fields", settingsIn(""))],
    ],
  };
}
