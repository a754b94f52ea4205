// Changing the project: typed values, which are saved as they come, and actions, which may start a job.

import { call, download, Problem } from "./api.js";
import { held } from "./dom.js";
import { app, isActive, pulse, redraw, refresh, set } from "./store.js";

const RETRY_MS = 1000;
const JOB_CHECK_MS = 100;

const unsent = new Map(); // by place: the newest value of each field that has not gone yet
const typed = new Map(); // by place: what a field shows until the server's state has it too
let sending = null;

export const isSaving = () => typed.size > 0;
export const shownValue = (place, stored) => typed.get(place)?.value ?? stored ?? "";

export function save(place, path, body) {
  const change = { path, body, value: body.value };
  unsent.set(place, change);
  typed.set(place, change);
  delete app.errors[place];
  redraw();
  sending ??= sendAll();
}

async function sendAll() {
  while (typed.size) {
    try {
      for (const [place, change] of unsent) await send(place, change);
      await refresh();
      for (const place of typed.keys()) if (!unsent.has(place)) typed.delete(place);
    } catch {
      await pause(RETRY_MS); // nothing is lost while the app is stopped and started again
    }
  }
  sending = null;
  redraw();
}

async function send(place, change) {
  try {
    await call("PUT", change.path, change.body, { keepalive: true });
  } catch (problem) {
    if (problem.isOffline) throw problem;
    app.errors[place] = problem.message;
  }
  if (unsent.get(place) === change) unsent.delete(place);
}

addEventListener("pagehide", () => {
  for (const [place, change] of unsent) send(place, change);
});

/** Run `work` once all typing is saved. A failure shows at `place`, and at the field that it names. */
export async function act(place, work) {
  held.count += 1;
  set(app, { errors: {} });
  try {
    await sending;
    const answer = await work();
    await refresh();
    return answer ?? true;
  } catch (problem) {
    if (!(problem instanceof Problem)) throw problem;
    set(app.errors, { [place]: problem.message, [problem.place]: problem.message });
    return false;
  } finally {
    set(held, { count: held.count - 1 });
  }
}

export const request = (place, method, path, body) => act(place, () => call(method, path, body));

/** Jobs whose failure is shown where they were started, and so not in the list of jobs. */
export const awaited = new Set();

/** Wait for a job to end. A cancelled one gives null. */
export async function outcome(id) {
  awaited.add(id);
  await pulse();
  const current = () => app.jobs.find((job) => job.id === id);
  while (current() && isActive(current())) await pause(JOB_CHECK_MS);
  const job = current();
  if (job?.state === "failed") throw new Problem(job.error, job.place);
  return job?.state === "done" ? (job.result ?? {}) : null;
}

/** For a route that answers at once if it can, and otherwise starts the job that makes it able to. */
export async function onceReady(path, body, isWanted = () => true) {
  while (isWanted()) {
    const answer = await call("POST", path, body);
    if (!answer.job) return answer;
    if (!(await outcome(answer.job))) break;
  }
  return null;
}

export function fetchFile(place, path, body) {
  return act(place, async () => {
    const answer = await call("POST", path, body);
    const file = answer.job ? await outcome(answer.job) : answer;
    if (file) download(file.download);
  });
}

function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
