// The task's models: making one from the user's labels, and choosing, remaking and deleting them.

import { act, outcome, request } from "../lib/actions.js";
import { call, formOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { app } from "../lib/store.js";
import { beforeAndAfter } from "../parts/charts.js";
import { badge, card, confirmFirst, errorAt, filePicker, oneLineForm } from "../parts/controls.js";
import { icon } from "../parts/icons.js";

const PLACES = { "built in": "Built in", project: "In this project", outside: "In your folder of models" };

export function modelsScreen() {
  const { training, models } = app.state;
  const submit = (name) => teach("teach", name, false);
  const button = h("button.primary", { disabled: !training.isEnough }, training.verb);
  const madeFirst = models.toSorted((a, b) => Boolean(b.origin) - Boolean(a.origin));
  return [
    card(
      "A model for your own place",
      h("p", training.text, training.base && ` It starts from ${training.base}.`),
      oneLineForm("Name of the new model", button, submit, { maxlength: 60 }),
      teachingError("teach"),
    ),
    madeFirst.map(modelCard),
    h(
      "div.row",
      filePicker(
        [icon("upload"), "Add a model's folder"],
        { id: "add-model", webkitdirectory: true },
        upload,
      ),
    ),
    errorAt("upload"),
  ];
}

let lastAsked;

function teach(place, name, isRedo, isConfirmed = false) {
  lastAsked = [place, name, isRedo];
  const body = { name, is_redo: isRedo, is_confirmed: isConfirmed };
  return act(place, async () => outcome((await call("POST", `${app.state.task}/teach`, body)).job));
}

/** With a way to go on, if the failure was only a doubt. */
function teachingError(place) {
  const canGoOn = app.errors[place] && app.errors.confirm;
  const onclick = () => teach(...lastAsked, true);
  return [errorAt(place), canGoOn && h("div.row", h("button", { onclick }, "All is right: go on"))];
}

function upload(files) {
  const [name] = files[0].webkitRelativePath.split("/");
  const form = formOf(files, (file) => file.webkitRelativePath.slice(name.length + 1));
  return act("upload", async () => {
    const added = await call("POST", `models?name=${encodeURIComponent(name)}`, form);
    location.hash = `#/${added.task}/models`;
  });
}

function modelCard({ name, place, origin }) {
  const path = `${app.state.task}/model`;
  const errors = `model ${name}`;
  const isChosen = name === app.state.model;
  const remove = () =>
    confirmFirst(`Delete ${name}?`, "Your cuts and labels stay in the project.", "Delete", () =>
      request(errors, "DELETE", path, { name }),
    );
  return h(
    "section.card.model-card",
    { key: name, "aria-label": name },
    h(
      "div.toolbar",
      h(
        "div",
        h("h2", name, " ", isChosen && badge("good", "In use")),
        h("p.hint", origin?.base ? `Made from ${origin.base}` : PLACES[place]),
      ),
      h(
        "div.row",
        !isChosen && h("button", { onclick: () => request(errors, "PUT", path, { name }) }, "Use"),
        origin &&
          h(
            "button",
            { title: "Make it again, from today's labels", onclick: () => teach(errors, name, true) },
            "Redo",
          ),
        place === "project" && h("button", { onclick: remove }, "Delete"),
      ),
    ),
    teachingError(errors),
    origin && comparison(name, origin.summary, isChosen),
  );
}

function comparison(name, { score, before, after, method, cuts, unit, is_better }, isChosen) {
  const figure = (title, value) => h("div.figure", h("span", title), h("p", h("b", value)));
  return h(
    "div.columns",
    h(
      "div.stack",
      score && h("div.figures", figure(`${score} before`, before), figure(`${score} after`, after)),
      !is_better &&
        h(
          "p.note",
          `It did no better than the model that it started from${isChosen ? "" : ", so it was not chosen"}.`,
        ),
      h("p.hint", method),
    ),
    cuts &&
      h(
        "div",
        beforeAndAfter(name, cuts),
        h("p.hint", `Estimate (up) against the cut (across), in ${unit}. Hollow is before, solid is after.`),
      ),
  );
}
