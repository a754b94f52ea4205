// Importing a table: each column's role is shown, and can be changed, before anything is saved.

import { act } from "../lib/actions.js";
import { call, formOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { app, set } from "../lib/store.js";
import { closeDialog, dialog, errorAt, errorText, filePicker, select } from "./controls.js";
import { icon } from "./icons.js";

export function importButton() {
  const attributes = { id: "import-table", accept: app.state.uploads.tables.join() };
  return filePicker([icon("results"), "Import a table"], attributes, ([file]) => importTable(file));
}

export function importTable(file) {
  const chosen = {}; // by header, the roles that the user has changed
  const view = { preview: null, isReading: false };
  const send = (step) => {
    const form = formOf([file]);
    form.append("roles", JSON.stringify(chosen));
    return call("POST", `${app.state.task}/import/${step}`, form);
  };
  const read = async () => {
    set(view, { isReading: true });
    await act("import", async () => set(view, { preview: await send("preview") }));
    set(view, { isReading: false });
  };
  const choose = (header, role) => {
    chosen[header] = role;
    read();
  };
  const apply = async () => (await act("import", () => send("apply"))) && closeDialog();

  const describe = () => {
    const { columns, choices, problem, changes, notes } = view.preview;
    const isReady = !problem && !view.isReading && changes > 0;
    return dialog(
      `Import ${file.name}`,
      [
        h("p.hint", "Check what each column is taken for."),
        h(
          "div.roles",
          columns.map((column) => roleRow(column, chosen, choices, choose)),
        ),
        errorText(problem) || errorAt("import"),
        notes.map((note) => h("p.note", note)),
      ],
      h(
        "button.primary",
        { disabled: !isReady, onclick: apply },
        isReady ? `Import ${count(changes, "row")}` : "Import",
      ),
    );
  };
  read().then(() => view.preview && set(app, { dialog: describe }));
}

function roleRow({ header, examples, role }, chosen, choices, choose) {
  const options = role === "?" ? [["?", "Choose…"], ...choices] : choices;
  const attributes = { "aria-invalid": role === "?" && "true" };
  return h(
    "div.role",
    { key: header },
    h("div", h("b", header), h("p.hint", examples.join(" · "))),
    select(
      `Role of ${header}`,
      chosen[header] ?? role,
      options,
      (value) => choose(header, value),
      attributes,
    ),
  );
}
