// Small charts, drawn at the width that they are shown at.

import { h } from "../lib/dom.js";
import { day, interval, isKnown, number, pointList } from "../lib/format.js";
import { set } from "../lib/store.js";

const HEIGHT = 260;
const PAD = { left: 48, right: 28, top: 12, bottom: 28 };
const TICK_SPACE = 76;
const YEAR_MS = 365 * 24 * 3600 * 1000;
const widths = {};

/** `draw` is given the width, and `y` from a value to its height. The axis runs from 0 to `top`. */
function chart(label, top, draw) {
  const width = widths[label] ?? 320;
  const step = [1, 2, 5, 10]
    .map((times) => times * 10 ** Math.floor(Math.log10(top / 5)))
    .find((size) => top / size <= 5);
  const ticks = Array.from({ length: Math.ceil(top / step) + 1 }, (_, place) => place * step);
  const y = (value) => HEIGHT - PAD.bottom - (value / ticks.at(-1)) * (HEIGHT - PAD.top - PAD.bottom);
  const x = (share) => PAD.left + share * (width - PAD.left - PAD.right);
  const gridLine = (tick) => [
    h("line.grid", { x1: x(0), x2: x(1), y1: y(tick), y2: y(tick) }),
    h("text", { x: x(0) - 8, y: y(tick) + 4, "text-anchor": "end" }, number(tick, 1)),
  ];
  const mount = (element) =>
    new ResizeObserver(() => set(widths, { [label]: element.clientWidth })).observe(element);
  const svg = h(
    "svg",
    { height: HEIGHT, role: "img", "aria-label": label },
    ticks.map(gridLine),
    draw(x, y, ticks),
  );
  return h("div.chart", { mount }, svg);
}

const below = (x, text) => h("text", { x, y: HEIGHT - 8, "text-anchor": "middle" }, text);

/** The farm's cover with its interval, over each paddock's own line. */
export function coverOverTime(walks, paddocks, total, chosen) {
  const times = walks.map(({ date }) => Date.parse(date));
  const [first, span] = [Math.min(...times), Math.max(...times) - Math.min(...times)];
  const top = Math.max(
    1,
    ...walks.map((walk) => walk[`${total}_high`] ?? 0),
    ...paddocks.map((row) => row[total]),
  );
  return chart("Farm cover over time", top, (x, y) => {
    const at = (row, column = total) => [
      x(span ? 0.03 + (0.94 * (Date.parse(row.date) - first)) / span : 0.5),
      y(row[column] ?? row[total]),
    ];
    const band = [
      ...walks.map((walk) => at(walk, `${total}_high`)),
      ...walks.map((walk) => at(walk, `${total}_low`)).reverse(),
    ];
    const line = ([name, rows]) =>
      h("polyline.paddock", { points: pointList(rows.map((row) => at(row))) }, h("title", name));
    let lastTick = -Infinity;
    const walkMark = (walk) => {
      const [cx, cy] = at(walk);
      const hasRoom = cx - lastTick > TICK_SPACE;
      if (hasRoom) lastTick = cx;
      const title = h("title", `${day(walk.date)}: ${number(walk[total])} (${interval(walk, total)})`);
      return [
        h("circle.walk", { cx, cy, r: walk === chosen ? 6 : 4 }, title),
        hasRoom && below(cx, day(walk.date, span > YEAR_MS / 2)),
      ];
    };
    return [
      h("polygon.band", { points: pointList(band) }),
      [...Map.groupBy(paddocks, (row) => row.paddock)].map(line),
      h("polyline.farm", { points: pointList(walks.map((walk) => at(walk))) }),
      walks.map(walkMark),
    ];
  });
}

/** Each cut's estimate against its weight, before calibration and after. */
export function beforeAndAfter(name, allCuts) {
  const cuts = allCuts.filter((cut) => [cut.measured, cut.before, cut.after].every(isKnown));
  const top = Math.max(1, ...cuts.flatMap(({ measured, before, after }) => [measured, before, after]));
  return chart(`Estimates of ${name} against the cuts`, top, (x, y, ticks) => {
    const end = ticks.at(-1);
    const marks = ({ photo, measured, before, after }) => {
      const cx = x(measured / end);
      return h(
        "g",
        h("title", `${photo}: cut ${number(measured)}, before ${number(before)}, after ${number(after)}`),
        h("line.move", { x1: cx, x2: cx, y1: y(before), y2: y(after) }),
        h("circle.before", { cx, cy: y(before), r: 4 }),
        h("circle.walk", { cx, cy: y(after), r: 5 }),
      );
    };
    return [
      h("line.exact", { x1: x(0), y1: y(0), x2: x(1), y2: y(end) }),
      ticks.map((tick) => below(x(tick / end), number(tick, 1))),
      cuts.map(marks),
    ];
  });
}

/** The paddocks from most feed to least. `target` is the cover before grazing and after it, if set. */
export function feedWedge(paddocks, total, target) {
  const rows = paddocks.toSorted((a, b) => b[total] - a[total]);
  const top = Math.max(1, ...rows.map((row) => row[total]), target?.[0] ?? 0);
  const percent = (value) => `${(100 * value) / top}%`;
  const bar = (row, place) => {
    const wanted = target && target[0] + ((target[1] - target[0]) * place) / Math.max(1, rows.length - 1);
    return h(
      "li",
      { key: row.paddock },
      h("span", row.paddock),
      h(
        "div.track",
        h("div", { style: `width: ${percent(row[total])}` }),
        target && h("i", { style: `left: ${percent(wanted)}` }),
      ),
      h("b", number(row[total])),
    );
  };
  return h("ul.wedge", rows.map(bar));
}
