// Numbers, dates and names, for reading.

export const isKnown = (value) => value !== null && value !== undefined;

export function number(value, decimals = 0, keepsZeros = false) {
  const digits = { maximumFractionDigits: decimals, minimumFractionDigits: keepsZeros ? decimals : 0 };
  return isKnown(value)
    ? value.toLocaleString("en", { ...digits, signDisplay: "negative" }).replace("-", "−")
    : "–";
}

export function interval(row, column) {
  const [low, high] = [row[`${column}_low`], row[`${column}_high`]];
  return isKnown(low) && isKnown(high) ? `${number(low)} to ${number(high)}` : "";
}

export function count(amount, noun) {
  return `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

const WITH_YEAR = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
const WITHOUT_YEAR = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

export function day(date, withYear = true) {
  const moment = new Date(date ?? NaN);
  return isNaN(moment) ? (date ?? "") : (withYear ? WITH_YEAR : WITHOUT_YEAR).format(moment);
}

export const naturally = new Intl.Collator("en", { numeric: true }).compare;
export const distinct = (values) => [...new Set(values)].filter(Boolean).sort(naturally);
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const pointList = (points) => points.map((point) => point.join(",")).join(" ");

/** A column's header in words: total_kg_ha_low becomes "Total kg/ha low". */
export function heading(column) {
  const units = column.replace("kg_ha_day", "kg/ha/day").replace("kg_ha", "kg/ha").replace(/_m2$/, " m²");
  const named = units
    .replace(/^exg/, "ExG")
    .replace(/^(vari|ndvi|ndre)(?![a-z])/, (index) => index.toUpperCase());
  return capital(named.replace("_percent", " %").replaceAll("_", " "));
}
