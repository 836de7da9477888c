// Requests as they went through the mesh: a list, and each one as a single timeline.
import { useMemo, useState } from "preact/hooks";
import { count, duration, money, number } from "./format";
import { type Hub, type Mesh, useLoaded } from "./mesh";
import { Alert, Empty, Facts, Heading, Panel, Pending, SearchField, Segments, Status, Why } from "./parts";
import { link, type Query, refine } from "./route";
import { Inspector, placesOf, Timeline } from "./timeline";
import type { Failure, Row } from "./types";
import { Shown } from "./value";

type Listed = [id: string, app: string, start: string, status: string, micros: number, took: number, spend: number | null, chunk: number, slot: number, parent: number, row: number, caller: string, code: string];

interface Run {
  id: string;
  app: string;
  start: string;
  status: string;
  started: number;
  took: number;
  spend: number | null;
  chunk: number;
  slot: number;
  /** The row of its parent that called it. */
  row: number;
  caller: string;
  code: string;
  parent?: Run;
  children?: Run[];
}

interface Step extends Row {
  calls?: string;
  error?: Failure;
  decision?: string;
  input?: unknown;
  output?: unknown;
  run?: Run;
}

const linked = new WeakMap<Listed[], Run[]>();

async function runsOf(mesh: Mesh): Promise<Run[]> {
  const listed = await mesh.part<Listed[]>("runs");
  if (!linked.has(listed)) {
    const runs = listed.map(([id, app, start, status, micros, took, spend, chunk, slot, , row, caller, code]): Run => ({ id, app, start, status, started: micros / 1000, took, spend, chunk, slot, row, caller, code }));
    for (let i = runs.length - 1; i >= 0; i--) {
      const parent = (runs[i].parent = runs[listed[i][9]]);
      if (parent) (parent.children ??= []).push(runs[i]);
    }
    linked.set(listed, runs);
  }
  return linked.get(listed)!;
}

/** A run and all that it led to. */
function family(root: Run): Run[] {
  const all = [root];
  for (const run of all) for (const child of run.children ?? []) all.push(child);
  return all;
}

const Path = ({ root }: { root: Run }) => (
  <>
    {root.caller && <span class="chip" data-status="missing">{root.caller} (missing)</span>}
    {[...Map.groupBy(family(root), (r) => r.app)].map(([app, runs]) =>
      runs.some((r) => r.status === "failed") ? <span class="chip" data-status="failed">{app} (failed)</span> : <span class="chip service">{app}</span>,
    )}
  </>
);

const moment = (ms: number) => new Date(ms).toLocaleString(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });

export function Traces({ mesh, hub, query: { q = "", app, status } }: { mesh: Mesh; hub: Hub; query: Query }) {
  const { data: runs, error } = useLoaded(() => runsOf(mesh), [mesh]);
  const [limit, setLimit] = useState(50);
  const found = useMemo(() => {
    const word = q.trim().toLowerCase();
    const fits = (r: Run) => (!app || r.app === app) && (!status || r.status === status) && (!word || `${r.id} ${r.app} ${r.start} ${r.code}`.toLowerCase().includes(word));
    return runs?.filter((r) => !r.parent && (fits(r) || family(r).some(fits)));
  }, [runs, q, app, status]);
  return (
    <>
      <Heading title="Traces" lead={found && `${count(found.length, "request")}, each followed through every service`} />
      <div class="toolbar">
        <SearchField label="Search ids, names and error codes" value={q} change={(q) => refine({ q })} />
        <select aria-label="Application" value={app ?? ""} onInput={(e) => refine({ app: e.currentTarget.value })}>
          <option value="">All applications</option>
          {hub.applications.map((a) => <option value={a.name}>{a.name}</option>)}
        </select>
        <Segments label="Status" options={["finished", "failed", "paused"]} value={status} pick={(status) => refine({ status })} />
      </div>
      {!found ? <Pending error={error} /> : found.length === 0 ? (
        <Empty icon="traces" title="No traces">{hub.runs ? "None matches this search." : "Export each service's runs with agrun records export."}</Empty>
      ) : (
        <Panel flush>
          <table class="list">
            <thead>
              <tr><th class="w-status">Status</th><th class="w-name">Run</th><th class="wide">Services</th><th class="wide figure w-short">Took</th><th class="wide figure w-short">Spend</th><th class="wide figure w-name">Started</th></tr>
            </thead>
            <tbody>
              {found.slice(0, limit).map((r) => (
                <tr>
                  <td><Status of={r.status} /></td>
                  <td><a class="cover" data-item href={link("trace", { app: r.app, id: r.id })}>{r.start}</a><div class="mono faint">{r.id}</div></td>
                  <td class="wide"><Path root={r} /> <span class="tinted" data-status="failed">{r.code}</span></td>
                  <td class="wide figure">{r.took >= 0 && duration(r.took)}</td>
                  <td class="wide figure">{r.spend !== 0 && money(r.spend)}</td>
                  <td class="wide figure faint">{moment(r.started)}</td>
                </tr>
              ))}
            </tbody>
          </table>
          {found.length > limit && <div class="more"><button onClick={() => setLimit(limit + 200)}>More of the {number(found.length)}</button></div>}
        </Panel>
      )}
    </>
  );
}

/** Puts the steps of each run under the call that began it. */
async function stitch(mesh: Mesh, root: Run): Promise<Step[]> {
  const own = new Map(await Promise.all(family(root).map(async (r) => [r, (await mesh.part<Step[][]>(String(r.chunk)))[r.slot]] as const)));
  const rows: Step[] = [];
  const add = (run: Run, depth: number) => {
    const offset = run.started - root.started;
    const called = Map.groupBy(run.children ?? [], (child) => child.row);
    const steps = own.get(run)!;
    // A run's own top step stands for it, where it has just one.
    const whole = steps[0]?.name === run.start && !steps.some((s, i) => i > 0 && s.depth === 0);
    if (!whole) rows.push({ depth: depth++, name: run.start, kind: "run", status: run.status, start: offset, took: run.took, spend: run.spend ?? 0, service: run.app, run });
    steps.forEach((s, i) => {
      const row = { ...s, depth: depth + s.depth, start: offset + s.start, run, service: whole && i === 0 ? run.app : undefined };
      rows.push(row);
      called.get(i)?.forEach((child) => add(child, row.depth + 1));
      if (s.calls && !called.has(i)) rows.push({ depth: row.depth + 1, name: "the other side is missing", kind: "", status: "missing", start: row.start, took: row.took, service: s.calls });
    });
  };
  add(root, 0);
  return rows;
}

export function Trace({ mesh, query }: { mesh: Mesh; query: Query }) {
  const { data, error } = useLoaded(async () => {
    let root = (await runsOf(mesh)).find((r) => r.id === query.id && r.app === query.app);
    if (!root) throw new Error("The records hold no such run.");
    while (root.parent) root = root.parent as Run;
    const rows = await stitch(mesh, root);
    return { root, rows, places: placesOf(rows) };
  }, [mesh]);
  if (!data) return <Pending error={error} />;
  const { root, rows, places } = data;
  const step = rows[places.indexOf(query.step ?? "")];
  return (
    <>
      <Heading title={root.start} lead={<><Status of={root.status} /> <code>{root.id}</code> <Path root={root} /></>}>
        <Facts of={{ Started: moment(root.started), Took: root.took >= 0 && duration(root.took), Spend: root.spend !== 0 && money(root.spend) }} />
      </Heading>
      <Alert status="missing">{root.caller && `${root.caller} began this run, but that call is missing from the records.`}</Alert>
      {root.code && <Why error={{ code: root.code }} />}
      <div class={step ? "workbench inspecting" : "workbench"}>
        <Timeline rows={rows} places={places} selected={query.step} />
        {step && (
          <Inspector row={step}>
            {!step.run && <p>No record of {step.service} has this call as its origin. The call may not have arrived, the run may not have been exported, or {step.service} may not trust the caller.</p>}
            <Facts of={{
              Status: <Status of={step.status} />, Application: step.run?.app, Kind: step.kind, Took: step.took >= 0 && duration(step.took), Attempts: step.attempts,
              Spend: step.spend && money(step.spend), Run: step.run && <code>{step.run.id}</code>, Decision: step.decision && <code>{step.decision}</code>,
            }} />
            {step.error && <Why error={step.error} />}
            <Shown title="Input" of={step.input} />
            <Shown title="Output" of={step.output} />
          </Inspector>
        )}
      </div>
    </>
  );
}
