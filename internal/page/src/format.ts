// Values as people read them.

export function duration(ms: number): string {
  if (ms < 1) return ms < 0.01 ? "0 ms" : `${ms.toFixed(2)} ms`;
  if (ms < 1000) return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
  const [large, small, names] = ms < 3_600_000 ? [60_000, 1000, "ms"] : ms < 86_400_000 ? [3_600_000, 60_000, "hm"] : [86_400_000, 3_600_000, "dh"];
  return `${Math.floor(ms / large)}${names[0]} ${Math.floor((ms % large) / small)}${names[1]}`;
}

const grouped = (digits: string) => digits.replace(/\B(?=(\d{3})+\b)/g, ",");

/** Dollars; null stands for an unknown price. */
export function money(usd: number | null): string {
  if (usd === null) return "unknown";
  return "$" + (usd === 0 || usd >= 1 ? grouped(usd.toFixed(2)) : Number(usd.toPrecision(3)).toFixed(9).replace(/0{1,7}$/, ""));
}

export const number = (n: number) => grouped(String(n));
export const count = (n: number, noun: string) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share: number) => `${Math.floor(share * 1000 + 1e-9) / 10}%`;

export function relative(time: number): string {
  const seconds = (time - Date.now()) / 1000;
  if (Math.abs(seconds) < 45) return seconds > 2 ? "in seconds" : "just now";
  const [size, unit] = Math.abs(seconds) < 3570 ? [60, "min"] : Math.abs(seconds) < 172_800 ? [3600, "h"] : [86_400, "days"];
  const text = `${Math.round(Math.abs(seconds) / size)} ${unit}`;
  return seconds < 0 ? `${text} ago` : `in ${text}`;
}

/** Reads JSON, with an integer that a number cannot hold as a bigint. */
export function parse<T>(text: string): T {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, context?: { source: string }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "") ? BigInt(context!.source) : value,
  );
}

export const isObject = (v: unknown): v is Record<string, unknown> => typeof v === "object" && v !== null && !Array.isArray(v);

/** Writes what parse gave as JSON again. */
export function stringify(v: unknown): string {
  if (Array.isArray(v)) return `[${v.map(stringify).join(", ")}]`;
  if (isObject(v)) return `{${Object.entries(v).map(([key, item]) => `${JSON.stringify(key)}: ${stringify(item)}`).join(", ")}}`;
  return typeof v === "bigint" ? String(v) : JSON.stringify(v ?? null);
}
