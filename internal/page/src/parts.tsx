// The small pieces that every view is made of.
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { money, relative } from "./format";
import type { Excerpt, Failure, Spend } from "./types";

const icons: Record<string, string> = {
  runs: "M3 4h1M7 4h6M3 8h1M7 8h6M3 12h1M7 12h6",
  inbox: "M2 9l2-6h8l2 6v4H2zM2 9h3.500l1 2h3l1-2H14",
  workflow: "M6 2h4v3H6zM2 11h4v3H2zM10 11h4v3h-4zM8 5v3M4 11V8h8v3",
  chat: "M2.500 3h11v8H7l-3 2.500V11H2.500z",
  search: "M7 12A5 5 0 1 0 7 2a5 5 0 0 0 0 10zM10.600 10.600L14 14",
  topology: "M3.500 10a2 2 0 1 0 0-4 2 2 0 0 0 0 4zM12.500 5.500a2 2 0 1 0 0-4 2 2 0 0 0 0 4zM12.500 14.500a2 2 0 1 0 0-4 2 2 0 0 0 0 4zM5.300 7l5.400-2.600M5.300 9l5.400 2.600",
  traces: "M2 3.500h8M5 8h9M7 12.500h4",
  contracts: "M4 2h6l3 3v9H4zM6.500 8h4M6.500 11h4",
  radar: "M14 8a6 6 0 1 1-3-5.200M11 8a3 3 0 1 1-2-2.800M8 8l5-5",
  theme: "M8 14A6 6 0 1 0 8 2a6 6 0 0 0 0 12zM8 2v12M8 5l3.500-1.500M8 8.500l5.200-2.500M8 12l5.600-2.800",
  play: "M5 3l8 5-8 5z",
  close: "M4 4l8 8M12 4l-8 8",
  chevron: "M6 4l4 4-4 4",
  finished: "M3.500 8.500l3 3 6-7",
  failed: "M4.500 4.500l7 7M11.500 4.500l-7 7",
  running: "M13 8a5 5 0 1 1-5-5",
  paused: "M6 4v8M10 4v8",
  waiting: "M8 13.500a5.500 5.500 0 1 0 0-11 5.500 5.500 0 0 0 0 11zM8 5v3l2 1.500",
  cancelled: "M8 13.500a5.500 5.500 0 1 0 0-11 5.500 5.500 0 0 0 0 11zM4.200 11.800l7.600-7.600",
  undone: "M6 3L3 6l3 3M3 6h6.500a3.500 3.500 0 0 1 0 7H6",
  unknown: "M5.500 5.500a2.500 2.500 0 1 1 3.500 2.300c-.7.400-1 .8-1 1.700M8 12.500v.100",
};

export const iconPath = (name: string) => (Object.hasOwn(icons, name) ? icons[name] : icons.unknown);

export const Icon = ({ name }: { name: string }) => (
  <svg class="icon" data-icon={name} viewBox="0 0 16 16" aria-hidden="true">
    <path d={iconPath(name)} />
  </svg>
);

export const Status = ({ of }: { of: string }) => (
  <span class="status" data-status={of}>
    <Icon name={of} />
    {of}
  </span>
);

/** Draws again at an interval, for what shows the present time. */
export function useNow(every: number, on = true): number {
  const [, tick] = useState(0);
  useEffect(() => {
    if (!on) return;
    const timer = setInterval(() => tick(Date.now()), every);
    return () => clearInterval(timer);
  }, [every, on]);
  return Date.now();
}

export function When({ time }: { time: string | number }) {
  useNow(20_000);
  const date = new Date(time);
  // The first use of a locale costs more than drawing a whole list.
  return <time onPointerEnter={(e) => (e.currentTarget.title = date.toLocaleString())}>{relative(date.getTime())}</time>;
}

type Children = { children?: ComponentChildren };

export function Heading({ title, lead, children }: { title: string; lead?: ComponentChildren } & Children) {
  useEffect(() => void (document.title = `${title} · agrun`), [title]);
  return (
    <header class="heading">
      <div>
        <h1>{title}</h1>
        {lead && <div class="lead">{lead}</div>}
      </div>
      <div class="actions">{children}</div>
    </header>
  );
}

export const Panel = ({ title, aside, flush, children }: { title?: ComponentChildren; aside?: ComponentChildren; flush?: boolean } & Children) => (
  <section class="panel">
    {title && (
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
    )}
    <div class={flush ? "flush" : "body"}>{children}</div>
  </section>
);

export const Empty = ({ icon, title, children }: { icon: string; title: string } & Children) => (
  <div class="empty">
    <Icon name={icon} />
    <h2>{title}</h2>
    <p>{children}</p>
  </div>
);

export const Alert = ({ status = "failed", children }: { status?: string } & Children) =>
  children ? (
    <div class="alert" role="alert" data-status={status}>
      {children}
    </div>
  ) : null;

/** What stands in for a view until its data has come. */
export const Pending = ({ error }: { error?: Error }) =>
  error ? <Empty icon="unknown" title="Nothing to show">{error.message}</Empty> : <div class="pending" role="status">Loading…</div>;

export const Facts = ({ of }: { of: Record<string, ComponentChildren> }) => (
  <dl class="facts">
    {Object.entries(of).map(([name, value]) => !!value && (
      <div key={name}>
        <dt>{name}</dt>
        <dd>{value}</dd>
      </div>
    ))}
  </dl>
);

export const Section = ({ title, children }: { title: string } & Children) => (
  <section class="section">
    <h3>{title}</h3>
    {children}
  </section>
);

export const spent = (s?: Spend) => s && s.total_usd !== 0 && (s.estimated ? "about " : "") + money(s.total_usd);

export function Why({ error }: { error: Failure }) {
  return (
    <Alert>
      <code>{error.code}</code> {error.step && <span class="faint">in {error.step}</span>}
      {error.message && <p class="prose">{error.message}</p>}
      {error.trace?.map((line) => <div class="mono faint">{line}</div>)}
      {error.cause && <Why error={error.cause} />}
    </Alert>
  );
}

export function Copy({ text }: { text: () => string }) {
  const [done, setDone] = useState(false);
  const copy = () => navigator.clipboard.writeText(text()).then(() => (setDone(true), setTimeout(setDone, 1500, false)));
  return navigator.clipboard ? <button type="button" class="small" onClick={copy}>{done ? "Copied" : "Copy"}</button> : null;
}

const tokens = /("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|(#.*)|\b(def|return|if|elif|else|for|while|in|not|and|or|lambda|True|False|None)\b|\b(\d[\d.]*)\b|\w+|[^]/g;

/** Starlark in colour. With a line, it is numbered and that line is marked. */
export const Code = ({ lines, first = 1, line }: { lines: string[]; first?: number; line?: number }) => (
  <pre class="code" tabIndex={0}>
    {lines.map((text, i) => (
      <div class={first + i === line ? "marked" : ""} data-line={line && first + i}>
        {[...text.slice(0, 2000).matchAll(tokens)].map(([all, string, comment, keyword, number]) =>
          string || comment || keyword || number ? <span class={string ? "string" : comment ? "faint" : keyword ? "keyword" : "number"}>{all}</span> : all,
        )}
        {"\n"}
      </div>
    ))}
  </pre>
);

export const Source = ({ of }: { of?: Excerpt | null }) =>
  of ? (
    <Section title={`${of.file}:${of.line}`}>
      <Code {...of} />
    </Section>
  ) : null;

export const Segments = ({ label, options, value, pick }: { label: string; options: string[]; value?: string; pick: (value: string) => void }) => (
  <div class="segments" role="group" aria-label={label}>
    {["", ...options].map((option) => (
      <button aria-pressed={option === (value ?? "")} onClick={() => pick(option)}>{option || "all"}</button>
    ))}
  </div>
);

/** A field that reports once the typing has stopped. */
export function SearchField({ label, value = "", change }: { label: string; value?: string; change: (value: string) => void }) {
  const [text, setText] = useState(value);
  useEffect(() => setText(value), [value]);
  useEffect(() => {
    if (text === value) return;
    const timer = setTimeout(change, 200, text);
    return () => clearTimeout(timer);
  }, [text]);
  return (
    <label class="search">
      <Icon name="search" />
      <input type="search" aria-label={label} placeholder={label} value={text} onInput={(e) => setText(e.currentTarget.value)} />
    </label>
  );
}
