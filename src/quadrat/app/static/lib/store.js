// What the page knows, kept in step with the server, and so with any other tab.

import { call } from "./api.js";
import { held } from "./dom.js";

const PULSE_MS = 1000;
const BUSY_PULSE_MS = 250;

export const app = {
  route: {}, // from the address: #/task/screen/photo/tool
  state: null, // the server's view of the route's task
  jobs: [],
  isOffline: false,
  errors: {}, // by their place on the page
  dialog: null, // a function that describes it
};

let draw;
let isDrawDue = false;
let nextPulse;
let refreshes = 0;

export function onRedraw(callback) {
  draw = callback;
}

export function redraw() {
  if (isDrawDue) return;
  isDrawDue = true;
  queueMicrotask(() => {
    isDrawDue = false;
    draw();
  });
}

/** Change something that the page is drawn from. */
export function set(target, changes) {
  Object.assign(target, changes);
  redraw();
}

export function address(screen, ...rest) {
  return `#/${[app.route.task, screen, ...rest].filter(Boolean).join("/")}`;
}

export async function refresh() {
  const [asked, task] = [++refreshes, app.route.task];
  const state = await call("GET", `${task}/state`);
  const isNewest = asked > (app.state?.asked ?? 0);
  if (isNewest && task === app.route.task) set(app, { state: { ...state, asked } });
}

export async function pulse() {
  try {
    const { revision, task, jobs } = await call("GET", "pulse");
    if (!app.route.task) location.replace(`#/${task}/photos`);
    else if (revision !== app.state?.revision) await refresh();
    if (app.isOffline || JSON.stringify(jobs) !== JSON.stringify(app.jobs))
      set(app, { jobs, isOffline: false });
  } catch (problem) {
    if (problem.isOffline) set(app, { isOffline: true });
    else if (!app.state) location.replace("#/"); // an address that names no task
  }
  clearTimeout(nextPulse);
  nextPulse = setTimeout(pulse, app.jobs.some(isActive) ? BUSY_PULSE_MS : PULSE_MS);
}

export function isActive(job) {
  return ["waiting", "running", "stopping"].includes(job.state);
}

function followAddress() {
  const [, task, screen = "photos", photo, tool] = location.hash.split("/");
  if (task !== app.route.task) app.state = null;
  set(app, { route: { task, screen, photo: Number(photo) || null, tool }, errors: {}, dialog: null });
}

export function start() {
  addEventListener("hashchange", () => {
    followAddress();
    if (!app.state) pulse();
  });
  followAddress();
  pulse();
}

const loaded = new Map();

/** The answer to a GET, asked for again when the project changes. Until then it is the last answer. */
export function resource(path) {
  if (!loaded.has(path)) loaded.set(path, {});
  const entry = loaded.get(path);
  const revision = app.state.revision;
  if (entry.revision !== revision && !entry.isLoading) {
    entry.isLoading = true;
    held.count += 1;
    call("GET", path)
      .then((data) => ({ data, error: null }))
      .catch((error) => ({ data: null, error }))
      .then((answer) => set(entry, { ...answer, revision, isLoading: false }))
      .finally(() => set(held, { count: held.count - 1 }));
  }
  return entry;
}
