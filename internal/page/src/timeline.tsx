// A tree of steps against time. It draws only the rows in sight, so it can hold any number.
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { count, duration, money } from "./format";
import { Icon, Panel, SearchField, useNow } from "./parts";
import { refine } from "./route";
import type { Row } from "./types";

const rowHeight = 30;
const window = 60;

/** Names each row by its index at each depth, such as 0.2.1, which later rows do not change. */
export function placesOf(rows: Row[]): string[] {
  const counts: number[] = [];
  return rows.map(({ depth }) => {
    counts.length = depth + 1;
    counts[depth] = (counts[depth] ?? -1) + 1;
    return counts.join(".");
  });
}

/** The indexes of the rows to show: those that match with the rows above them, or else all that are not folded away. */
function visible(rows: Row[], places: string[], folded: Set<string>, filter: string): number[] {
  const shown: number[] = [];
  if (filter) {
    for (let i = rows.length - 1, wanted = 0; i >= 0; i--) {
      const r = rows[i];
      if (r.depth < wanted || `${r.name} ${r.kind} ${r.status} ${r.branch ?? ""}`.toLowerCase().includes(filter)) {
        shown.push(i);
        wanted = r.depth;
      }
    }
    return shown.reverse();
  }
  for (let i = 0, limit = Infinity; i < rows.length; i++) {
    if (rows[i].depth > limit) continue;
    shown.push(i);
    limit = folded.has(places[i]) ? rows[i].depth : Infinity;
  }
  return shown;
}

interface Props {
  rows: Row[];
  places: string[];
  selected?: string;
  /** When the timeline began, if it is still going on. */
  liveSince?: number;
}

export function Timeline({ rows, places, selected, liveSince }: Props) {
  const [folded, setFolded] = useState(new Set<string>());
  const [filter, setFilter] = useState("");
  const [top, setTop] = useState(0);
  const view = useRef<HTMLDivElement>(null);
  const shown = useMemo(() => visible(rows, places, folded, filter.trim().toLowerCase()), [rows, folded, filter]);
  const last = useMemo(() => rows.reduce((end, r) => Math.max(end, r.start + Math.max(0, r.took)), 0.01), [rows]);
  const now = useNow(200, liveSince !== undefined);
  const span = Math.max(last, liveSince === undefined ? 0 : now - liveSince);
  const at = useMemo(() => shown.findIndex((i) => places[i] === selected), [shown, selected]);
  useLayoutEffect(() => {
    const v = view.current!;
    if (at >= 0) v.scrollTop = Math.max(Math.min(v.scrollTop, at * rowHeight), (at + 1) * rowHeight - v.clientHeight);
  }, [selected]);
  const fold = (place: string, shut: boolean) => setFolded(new Set([...folded].filter((p) => p !== place).concat(shut ? [place] : [])));
  const press = (e: KeyboardEvent) => {
    const to = { ArrowDown: at + 1, ArrowUp: at - 1, PageDown: at + 15, PageUp: at - 15, Home: 0, End: Infinity }[e.key];
    if (to !== undefined) refine({ step: places[shown[Math.max(0, Math.min(to, shown.length - 1))]] });
    else if (selected && (e.key === "ArrowLeft" || e.key === "ArrowRight")) fold(selected, e.key === "ArrowLeft");
    else return;
    e.preventDefault();
  };
  const first = Math.max(0, Math.min(Math.floor(top / rowHeight) - 8, shown.length - window));
  const line = (i: number, n: number) => {
    const r = rows[i];
    const place = places[i];
    const parent = rows[i + 1]?.depth > r.depth;
    const took = r.took < 0 ? span - r.start : r.took;
    return (
      <div key={place} id={`step-${place}`} class={r.service ? "row begins" : "row"} role="treeitem" aria-level={r.depth + 1} aria-selected={place === selected}
        aria-expanded={parent ? !folded.has(place) : undefined} data-status={r.status} style={{ top: `${(first + n) * rowHeight}px` }} onClick={() => refine({ step: place })}>
        <span class="what" style={{ paddingLeft: `${Math.min(r.depth, 12) * 14}px` }}>
          <span class="twist" onClick={(e) => parent && (e.stopPropagation(), fold(place, !folded.has(place)))}>{parent && <Icon name="chevron" />}</span>
          <span role="img" aria-label={r.status} title={r.status} class="mark"><Icon name={r.status} /></span>
          {r.service && <span class="chip service">{r.service}</span>}
          {r.branch && <span class="chip">{r.branch}</span>}
          <span class="name" title={r.name}>{r.name || r.kind}</span>
          {r.name && !r.name.startsWith(r.kind) && <span class="kind">{r.kind}</span>}
          {r.attempts && <span class="chip" data-status="waiting">{r.attempts} attempts</span>}
        </span>
        <span class="figure faint cost">{r.spend ? money(r.spend) : ""}</span>
        <span class="figure">{r.took >= 0 || liveSince !== undefined ? duration(Math.max(0, took)) : ""}</span>
        <span class="track"><i style={{ left: `${(Math.max(0, r.start) / span) * 100}%`, width: `${(took / span) * 100}%` }} /></span>
      </div>
    );
  };
  return (
    <Panel flush title={<>Timeline <small>{count(rows.length, "step")} · {duration(span)}</small></>} aside={rows.length > 20 && <SearchField label="Filter steps" value={filter} change={setFilter} />}>
      <div class="timeline" ref={view} role="tree" aria-label="Steps" aria-activedescendant={at >= 0 ? `step-${selected}` : undefined} tabIndex={0} onKeyDown={press} onScroll={(e) => setTop(e.currentTarget.scrollTop)}>
        <div style={{ height: `${shown.length * rowHeight}px` }}>{shown.slice(first, first + window).map(line)}</div>
        {shown.length === 0 && <p class="pending">{filter ? "No step matches." : "No step has begun."}</p>}
      </div>
    </Panel>
  );
}

/** The selected step's details, beside the timeline. */
export function Inspector({ row, children }: { row: Row; children: ComponentChildren }) {
  const close = () => refine({ step: "" });
  useEffect(() => {
    const press = (e: KeyboardEvent) => e.key === "Escape" && close();
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, []);
  return (
    <aside class="inspector" aria-label="Step">
      <Panel title={row.name || row.kind} aside={<button class="plain" aria-label="Close" onClick={close}><Icon name="close" /></button>}>{children}</Panel>
    </aside>
  );
}
