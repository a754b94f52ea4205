// Adding files, folders and tables, by dropping them anywhere or by choosing them.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, naturally, number } from "../lib/format.js";
import { address, app, redraw, refresh, set } from "../lib/store.js";
import { errorAt, filePicker } from "./controls.js";
import { icon, iconButton } from "./icons.js";
import { importTable } from "./importing.js";

const AT_ONCE = 2;
const MOST_LISTED = 5;
const HIDDEN = /(^|\/)([.@$]|__MACOSX\/|Thumbs\.db$|desktop\.ini$)/;

const waiting = [];
let report = null; // of the files that are being added, or were last
let isDragging = false;

const hasEnding = (name, endings) => endings.some((ending) => name.toLowerCase().endsWith(ending));

export function watchDrops() {
  const show = (value) => {
    if (isDragging !== value) redraw();
    isDragging = value;
  };
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    show(true);
  });
  addEventListener("dragleave", (event) => event.relatedTarget || show(false));
  addEventListener("drop", async (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    show(false);
    // The items can be read only during the event, so all are asked for before anything is awaited.
    const items = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
    const files = (await Promise.all(items.filter(Boolean).map(filesIn))).flat();
    location.hash = address("photos");
    add(files);
  });
}

async function filesIn(entry) {
  if (entry instanceof File) return [{ name: entry.name, file: entry }];
  const name = entry.fullPath.slice(1);
  const unreadable = [{ name, file: null }];
  if (entry.isFile)
    return new Promise((done) =>
      entry.file(
        (file) => done([{ name, file }]),
        () => done(unreadable),
      ),
    );
  const reader = entry.createReader();
  const files = [];
  for (;;) {
    const some = await new Promise((done) => reader.readEntries(done, () => done(null))); // 100 at a time
    if (!some?.length) return some ? files : [...files, ...unreadable];
    files.push(...(await Promise.all(some.map(filesIn))).flat());
  }
}

async function add(given) {
  const { photos, tables } = app.state.uploads;
  const files = given.filter(({ name }) => !HIDDEN.test(name)).sort((a, b) => naturally(a.name, b.name));
  const table = files.find(({ name, file }) => file && !name.includes("/") && hasEnding(name, tables));
  const isUnderWay = report && report.done < report.total;
  if (!isUnderWay) report = { total: 0, done: 0, added: [], notes: [], problems: [], others: [] };
  for (const item of files.filter((item) => item !== table)) {
    if (!item.file) report.problems.push(`${item.name} cannot be read.`);
    else if (!hasEnding(item.name, photos)) report.others.push(item.name);
    else {
      waiting.push(item);
      report.total += 1;
    }
  }
  if (table && files.length === 1 && !isUnderWay) report = null;
  redraw();
  if (!isUnderWay) await Promise.all(Array.from({ length: AT_ONCE }, uploadAll));
  // The shell says when the app is not running.
  if (!isUnderWay && report?.added.length) await settleDates(report).catch(() => {});
  await refresh().catch(() => {});
  if (table) importTable(table.file);
}

async function uploadAll() {
  while (waiting.length) {
    const { name, file } = waiting.shift();
    const { largest } = app.state.uploads;
    try {
      if (file.size > largest)
        throw new Error(`${name} is over ${largest / 2 ** 30} GB. Use the command line for it.`);
      await file
        .slice(0, 1)
        .arrayBuffer()
        .catch(() => Promise.reject(new Error(`${name} cannot be read.`)));
      const photo = await call("POST", `photos?name=${encodeURIComponent(name)}`, file);
      if (photo.isNew) report.added.push(photo.id);
      if (photo.note) report.notes.push(photo.note);
    } catch (problem) {
      report.problems.push(
        problem.isOffline ? `${name} was not added, as Quadrat had stopped.` : problem.message,
      );
    }
    set(report, { done: report.done + 1 });
  }
}

async function settleDates({ added, notes }) {
  notes.push(...(await call("POST", "photos/dates", { photos: added })).notes);
}

export function addButtons(look = "") {
  const take = (files) => add(files.map((file) => ({ name: file.webkitRelativePath || file.name, file })));
  const accept = app.state.uploads.photos.join();
  return [
    filePicker([icon("add"), "Add photos"], { id: "add-photos", multiple: true, accept }, take, look),
    filePicker([icon("project"), "Add a folder"], { id: "add-folder", webkitdirectory: true }, take),
  ];
}

export function dropCurtain() {
  return isDragging && h("div.curtain", h("p", icon("upload"), "Drop photos, folders or a table"));
}

export function addingReport() {
  return [errorAt("import"), report && (report.done < report.total ? underWay() : finished())];
}

function underWay() {
  const stop = () => set(report, { total: report.total - waiting.splice(0).length });
  return h(
    "section.adding.active",
    h(
      "div.row",
      h("b", `Adding ${number(report.done + 1)} of ${number(report.total)}`),
      h("button", { onclick: stop }, "Cancel"),
    ),
    h("div.progress", {
      role: "progressbar",
      "aria-label": "Adding",
      style: `--done: ${report.done / report.total}`,
    }),
  );
}

function finished() {
  const { added, notes, problems, others } = report;
  const dismiss = () => {
    report = null;
    redraw();
  };
  const some = (lines, look) => {
    const paragraphs = lines.map((line) => h("p", { class: look }, line));
    const rest = paragraphs.splice(MOST_LISTED);
    return [
      paragraphs,
      rest.length > 0 && h("details", h("summary", `and ${number(rest.length)} more`), rest),
    ];
  };
  return h(
    "section.adding",
    { role: "status" },
    h(
      "div.row",
      h("b", added.length ? `Added ${count(added.length, "photo")}.` : "No photo was added."),
      iconButton("close", "Dismiss", dismiss),
    ),
    some(problems, "error"),
    some(notes, "note"),
    some(
      others.map((name) => `${name} is not a photo, and was passed over.`),
      "hint",
    ),
  );
}
