// The farm through the season: cover, growth, days of feed, and each paddock at a walk.

import { request, save, shownValue } from "../lib/actions.js";
import { h } from "../lib/dom.js";
import { count, day, interval, isKnown, number } from "../lib/format.js";
import { app, resource, set } from "../lib/store.js";
import { coverOverTime, feedWedge } from "../parts/charts.js";
import { card, emptyState, errorAt, errorText, select } from "../parts/controls.js";
import { input, isTicked, labelled, settingsIn } from "../parts/fields.js";
import { leftOutBanner } from "../parts/jobs.js";
import { table } from "../parts/table.js";
import { reportLink } from "./results.js";

const AREA = { name: "area_ha", label: "Area", kind: "number", unit: "ha" };
const view = { date: null };

export function seasonScreen() {
  const [farm, paddocks] = ["farm", "paddocks"].map((name) => resource(`${app.state.task}/tables/${name}`));
  const walks = farm.data?.rows ?? [];
  const visits = paddocks.data?.rows ?? [];
  return [
    leftOutBanner(),
    paddocks.error
      ? emptyState("season", "No season yet", h("p", paddocks.error.message))
      : errorText(farm.error?.message),
    walks.length > 0 && season(farm.data, visits),
    card("Targets and demand", h("div.fields.wide", settingsIn("season"))),
    // It stays while the farm's figures fail, since a missing area is typed here.
    paddockCard(visitsOfWalk(visits, walks)),
  ];
}

const chosenWalk = (walks) => walks.find(({ date }) => (date ?? "") === view.date) ?? walks.at(-1);

/** Each paddock's latest visit up to the chosen walk, which may have taken a few days. */
function visitsOfWalk(visits, walks) {
  const end = walks.length ? (chosenWalk(walks).date ?? "") : "9999";
  const sofar = visits.filter(({ date }) => (date ?? "") <= end);
  return [...new Map(sofar.map((visit) => [visit.paddock, visit])).values()];
}

const unitOf = (row) => ("total_kg_ha" in row ? ["kg_ha", "kg/ha"] : ["g", "g"]);

function season(farm, visits) {
  const walk = chosenWalk(farm.rows);
  const [unit, label] = unitOf(walk);
  const total = `total_${unit}`;
  const isDrawn = (row) => row.date && isKnown(row[total]);
  const walks = farm.rows.filter(isDrawn);
  const since = farm.rows[farm.rows.indexOf(walk) - 1]?.date;
  const walked = visitsOfWalk(visits, farm.rows).filter((row) => isKnown(row[total]) && !(row.date <= since));
  const target = ["before_grazing", "residual"].map((name) => Number(app.state.settingValues[name]));
  const dates = farm.rows
    .map(({ date }) => [date ?? "", date ? `Walk of ${day(date)}` : "Undated photos"])
    .reverse();
  const basis = [
    count(walk.paddocks, "paddock"),
    count(walk.photos, "photo"),
    walk.area_ha && `${number(walk.area_ha, 1)} ha`,
  ];
  return [
    h(
      "div.toolbar",
      h(
        "div.row",
        select("Walk", walk.date ?? "", dates, (date) => set(view, { date })),
        h("span.hint", basis.filter(Boolean).join(" · ")),
      ),
      reportLink(),
    ),
    h(
      "div.figures",
      figure("Farm cover", walk, total, label, "No usable photo"),
      figure("Growth since the last walk", walk, `growth_${unit}_day`, `${label} a day`, "Needs two walks"),
      figure("Growth over four weeks", walk, `growth_weeks_${unit}_day`, `${label} a day`, "Needs two walks"),
      figure("Days of feed", walk, "days_of_feed", "days", "Needs areas, a residual and the demand"),
    ),
    [...new Set([walk.note, ...farm.notes])].filter(Boolean).map((note) => h("p.note", note)),
    h(
      "div.columns",
      walks.length > 0 &&
        card(
          "Cover over time",
          h("p.hint", `In ${label}, with its 90% interval. Thin lines are paddocks.`),
          coverOverTime(walks, visits.filter(isDrawn), total, walk),
        ),
      card(
        "Feed wedge",
        h(
          "p.hint",
          `In ${label}.`,
          target.every(isFinite) && " The marks run from your target down to the residual.",
        ),
        feedWedge(walked, total, target.every(isFinite) ? target : null),
      ),
    ),
  ];
}

function figure(title, walk, column, unit, otherwise) {
  const value = walk[column];
  return h(
    "div.figure",
    { role: "group", "aria-label": title },
    h("span", title),
    h("p", h("b", number(value)), " ", isKnown(value) && unit),
    h("small", isKnown(value) ? interval(walk, column) : otherwise),
  );
}

function paddockCard(rows) {
  if (!rows.length) return null;
  const [unit, label] = unitOf(rows[0]);
  const withInterval = (row, column) =>
    h("span", h("b", number(row[column])), " ", h("small", interval(row, column)));
  const growth = (row) =>
    row.growth_left_out
      ? h("small", `left out: ${row.growth_left_out}`)
      : withInterval(row, `growth_${unit}_day`);
  const columns = [
    { title: "Paddock", cell: (row) => h("b", row.paddock) },
    { title: "Walked", cell: (row) => day(row.date, false) },
    { title: `Cover, ${label}`, isNumber: true, cell: (row) => withInterval(row, `total_${unit}`) },
    { title: `Growth, ${label} a day`, isNumber: true, cell: growth },
    {
      title: "Photos",
      isNumber: true,
      cell: (row) => `${row.photos}${row.left_out ? ` (${row.left_out} left out)` : ""}`,
    },
    { title: "Area", cell: areaInput },
    { title: "Grazed or cut", cell: grazedBox },
  ];
  return card(
    "Paddocks",
    table("Paddocks", columns, rows, (row) => row.paddock),
    errorAt("grazed"),
  );
}

/** The placeholder is the area that came from elsewhere, such as the outlines. */
function areaInput({ paddock, area_ha }) {
  const place = `area of ${paddock}`;
  const field = { ...AREA, label: `Area of ${paddock}`, hint: area_ha && number(area_ha, 2) };
  const { value, problem } = app.state.paddockAreas[paddock] ?? {};
  const change = (typed) => save(place, "paddock-areas", { name: paddock, value: typed });
  return labelled(field, input(field, shownValue(place, value), change, problem), problem, "bare");
}

function grazedBox({ paddock, date }) {
  const isHere = ({ fields }) =>
    fields.paddock?.toLowerCase() === paddock.toLowerCase() && fields.date === date;
  const photos = app.state.photos.filter(isHere);
  const onchange = ({ target }) =>
    request("grazed", "PUT", "fields", {
      photos: photos.map(({ id }) => id),
      name: "grazed",
      value: target.checked ? "yes" : "",
    });
  const box = {
    type: "checkbox",
    "aria-label": `${paddock} was grazed or cut since the last walk`,
    onchange,
  };
  const checked = photos.some(({ fields }) => isTicked(fields.grazed));
  return photos.length > 0 && h("input", { ...box, checked });
}
