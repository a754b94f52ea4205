// One photo or mosaic, large, with a tool beside it.

import { h } from "../lib/dom.js";
import { address, app, resource } from "../lib/store.js";
import { tabs } from "../parts/controls.js";
import { VIEW_KEYS } from "../parts/gestures.js";
import { icon, iconButton } from "../parts/icons.js";
import { fileName, headline, shownPhotos, stateBadge } from "../parts/photo-list.js";
import { toggleMap, viewer } from "../parts/viewer.js";
import { frameTool } from "../tools/frame.js";
import { labelTool } from "../tools/label.js";
import { plotsTool } from "../tools/plots.js";
import { resultTool } from "../tools/result.js";
import { sampleTool } from "../tools/sample.js";
import { speciesTool } from "../tools/species.js";

// Each gives the viewer its part (see viewer.js and gestures.js), a `panel`, and perhaps `keys`.
const TOOLS = {
  result: { title: "Result", open: resultTool },
  species: { title: "Species", open: speciesTool },
  frame: { title: "Frame", open: frameTool, suits: (photo) => !photo.isMosaic },
  label: { title: "Label", open: labelTool },
  sample: { title: "Sample", open: sampleTool },
  plots: { title: "Plots", open: plotsTool, suits: (photo) => photo.isMosaic },
};

let keys = {};

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox], [type=range]), select");
  const key = `${event.ctrlKey || event.metaKey ? "ctrl+" : ""}${event.key?.toLowerCase()}`;
  if (!app.route.photo || app.dialog || isTyping || event.altKey || !keys[key]) return;
  event.preventDefault();
  keys[key]();
});

export function photoScreen(photo) {
  const names = app.state.tools.filter((name) => TOOLS[name].suits?.(photo) ?? true);
  const name = names.includes(app.route.tool) ? app.route.tool : names[0];
  const details = resource(`${app.state.task}/photos/${photo.id}`).data;
  const tool = details ? TOOLS[name].open(photo, details) : {};

  const shown = shownPhotos();
  const place = shown.indexOf(photo);
  const go = (other, toolName = name) => other && location.replace(address("photos", other.id, toolName));
  const [previous, next] = [shown[place - 1], shown[place + 1]];
  keys = { ...VIEW_KEYS, m: toggleMap, ",": () => go(previous), ".": () => go(next), ...tool.keys };

  const choices = names.map((option) => [option, TOOLS[option].title]);
  return h(
    "div.open-photo",
    h(
      "div.photo-bar",
      h("a.button.plain", { href: address("photos"), "aria-label": "All photos" }, icon("back")),
      h("h2", fileName(photo.name)),
      place >= 0 && h("span.hint", `${place + 1} of ${shown.length}`),
      iconButton("previous", "Previous photo", () => go(previous), { disabled: !previous }),
      iconButton("next", "Next photo", () => go(next), { disabled: !next }),
    ),
    h("div.answer", headline(photo), stateBadge(photo), photo.doubt && h("p.note", photo.doubt)),
    viewer(photo, tool),
    h(
      "div.panel",
      tabs("Tools", name, choices, (option) => go(photo, option)),
      h("div.tool", { key: `${photo.id} ${name}` }, tool.panel),
    ),
  );
}
