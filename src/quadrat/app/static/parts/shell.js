// What surrounds every screen: the tasks and screens at the side, and the model and Measure at the top.

import { isSaving, request, save } from "../lib/actions.js";
import { h } from "../lib/dom.js";
import { capital } from "../lib/format.js";
import { address, app } from "../lib/store.js";
import { modelsScreen } from "../screens/models.js";
import { photoScreen } from "../screens/photo.js";
import { photosScreen } from "../screens/photos.js";
import { projectScreen } from "../screens/project.js";
import { resultsScreen } from "../screens/results.js";
import { seasonScreen } from "../screens/season.js";
import { dropCurtain } from "./adding.js";
import { errorAt, select } from "./controls.js";
import { icon } from "./icons.js";
import { jobTray, measureButton } from "./jobs.js";

const SCREENS = {
  photos: photosScreen,
  season: seasonScreen,
  results: resultsScreen,
  models: modelsScreen,
  project: projectScreen,
};

export function shell() {
  const offline = app.isOffline && h("p.offline", { role: "alert" }, OFFLINE);
  if (!app.state) return offline || h("p.loading", "Opening the project…");
  const screen = app.state.screens.includes(app.route.screen) ? app.route.screen : "photos";
  const photo = app.state.photos.find(({ id }) => id === app.route.photo);
  document.title = `${app.state.project.name} · Quadrat`;
  return [
    h("header.top", h("h1", capital(screen)), savedMark(), modelChoice(), measureButton()),
    sidebar(screen),
    h(
      "main",
      { key: `${app.state.task} ${screen} ${Boolean(photo)}`, class: photo && "has-viewer" },
      offline,
      errorAt("measure") || errorAt("model"),
      photo ? photoScreen(photo) : SCREENS[screen](),
    ),
    jobTray(),
    dropCurtain(),
    app.dialog?.(),
  ];
}

const OFFLINE = "Quadrat is not running. Start it again, and this page goes on by itself.";

function sidebar(screen) {
  const taskLink = ({ task, title }) => {
    const onclick = () => save("task", "settings", { name: "task", value: task });
    return h(
      "a",
      { href: `#/${task}/photos`, "aria-current": task === app.state.task && "true", onclick },
      title,
    );
  };
  const screenLink = (name) =>
    h(
      "a",
      { key: name, href: address(name), "aria-current": name === screen && "page" },
      icon(name),
      capital(name),
    );
  return h(
    "aside.side",
    h(
      "div.brand",
      h("img", { src: "/static/icon.svg", alt: "" }),
      h("b", "Quadrat"),
      h("span", app.state.project.name),
    ),
    h("nav.tasks", { "aria-label": "What to measure" }, app.state.tasks.map(taskLink)),
    h("nav.screens", { "aria-label": "Screens" }, app.state.screens.map(screenLink)),
    h("p.promise", "Your photos stay on this computer."),
  );
}

function savedMark() {
  return h("span.saved", { role: "status" }, isSaving() ? "Saving…" : [icon("check"), "Saved"]);
}

function modelChoice() {
  const { model, models, task } = app.state;
  const choices = models.map(({ name }) => [name, name]);
  if (!models.some(({ name }) => name === model)) choices.push([model, `${model} (missing)`]);
  const choose = (name) => request("model", "PUT", `${task}/model`, { name });
  return h("label.model", h("span", "Model"), select("Model", model, choices, choose));
}
