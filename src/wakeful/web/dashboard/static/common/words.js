// Times, money and names as the page spells them. A time comes in the agent's zone, and is never
// compared with this browser's clock.

const dates = (options) => new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
const SHORT = dates({ weekday: "short", day: "numeric", month: "short" });
const LONG = dates({ weekday: "long", day: "numeric", month: "long" });
const WEEKDAY = dates({ weekday: "short" });
const date = (stamp) => new Date(stamp.slice(0, 10));

export const clock = (stamp) => stamp.slice(11, 16);
let thisYear = "";
/** Takes the agent's time. From then on a date of another year says which. */
export const setPresent = (now) => (thisYear = now.slice(0, 4));
const year = (stamp) => (stamp.startsWith(thisYear) ? "" : ` ${stamp.slice(0, 4)}`);
export const shortDay = (stamp) => SHORT.format(date(stamp)).replace(",", "") + year(stamp);
export const longDay = (stamp) => LONG.format(date(stamp)).replace(",", "") + year(stamp);
export const dated = (stamp) => `${shortDay(stamp)}, ${clock(stamp)}`;

/** A time, with as much of its date as it takes. A weekday alone is yesterday or a day to come. */
export function when(stamp, now) {
  const days = (date(stamp) - date(now)) / 864e5;
  if (!days) return clock(stamp);
  return days >= -1 && days < 6 ? `${WEEKDAY.format(date(stamp))} ${clock(stamp)}` : dated(stamp);
}

export function span(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 60) return `${Math.round(seconds)} s`;
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 2880) return `${Math.round(minutes / 1440)} days`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
}

export const secondsUntil = (stamp, now) => (Date.parse(stamp) - Date.parse(now)) / 1000;
export const number = (n) => n.toLocaleString("en");
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
export const plain = (word) => word.replaceAll("_", " ");
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function usd(amount, digits = amount && amount < 0.1 ? 3 : 2) {
  const least = 10 ** -digits;
  return amount && amount < least / 2 ? `<$${least.toFixed(digits)}` : `$${amount.toFixed(digits)}`;
}

/** What is spent, marked if a part of it is a guess. What is only reserved is not spent. */
export const spent = ({ settled, estimated }, digits) =>
  `${estimated ? "≈ " : ""}${usd(settled + estimated, digits)}`;

/** Each group of causes has one colour everywhere. A cause that is not listed counts as `rest`. */
export const GROUPS = {
  talk: ["Conversation", "message", "command"],
  urgent: ["Urgent", "urgent"],
  events: ["Events", "normal", "poke"],
  jobs: ["Jobs", "job", "checklist", "work"],
  idle: ["Plan, autonomy", "plan", "autonomy", "notes"],
  rest: ["Digests, other"],
};
export const group = (cause) =>
  Object.keys(GROUPS).find((name) => GROUPS[name].includes(cause)) ?? "rest";
const CAUSES = { message: "Conversation", normal: "Events" };
export const causeName = (cause) => CAUSES[cause] ?? capital(plain(cause));
