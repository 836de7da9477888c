// One run: its graph, its timeline, what it waits for, and what can be done with it.
import { useMemo } from "preact/hooks";
import { act, useAction, useLive } from "./api";
import { duration, isObject, money, number, parse } from "./format";
import { Canvas, type Look } from "./graph";
import { Alert, Facts, Heading, Panel, Pending, Section, Source, spent, Status, When, Why } from "./parts";
import { Pauses } from "./pause";
import { link, type Query } from "./route";
import { Inspector, placesOf, Timeline } from "./timeline";
import type { App, Box, Edge, Excerpt, Failure, Graph, News, Row, Run, Spend } from "./types";
import { Shown, Value } from "./value";

interface Step {
  name: string;
  kind: string;
  effect?: boolean;
  status: string;
  run_id?: string;
  input?: unknown;
  output?: unknown;
  error?: Failure;
  started?: string;
  attempts?: number;
  key?: string;
  spend?: Spend;
  log?: string[];
}

export const hasEnded = (status: string) => ["finished", "failed", "cancelled"].includes(status);

export const LiveNews = ({ news }: { news: News }) => (
  <>
    {news.text && <p class="prose streaming">{news.text}</p>}
    {news.note && <p class="faint">{news.note}</p>}
  </>
);

const Ledger = ({ spend }: { spend?: Spend }) =>
  spend && Object.keys(spend.by).length > 0 ? (
    <Section title="Spend">{Object.entries(spend.by).map(([key, usd]) => <p class="spread"><code>{key}</code><span class="figure">{money(usd)}</span></p>)}</Section>
  ) : null;

function ModelTurn({ reply }: { reply: { text?: string; calls?: { tool: string; arguments?: string }[] } }) {
  const read = (text = "{}") => {
    try {
      return parse(text);
    } catch {
      return text; // a model's arguments need not be JSON
    }
  };
  return (
    <>
      <Shown title="The model said" of={reply.text} />
      {reply.calls?.map((call) => <Shown title={`It called ${call.tool}`} of={read(call.arguments)} />)}
    </>
  );
}

function StepDetails({ run, place, row }: { run: Run; place: string; row: Row }) {
  const { data, error } = useLive<{ step: Step; source?: Excerpt }>("step", { id: run.id, at: place });
  const action = useAction();
  if (!data) return <Pending error={error} />;
  const s = data.step;
  const redo = () => confirm(`Do ${s.name} and all after it again? Their writes are sent again, with new keys.`) && action.run(() => act("retry", { id: run.id, from: s.name }));
  return (
    <>
      <Facts of={{
        Status: <Status of={s.status} />, Kind: s.kind, Began: s.started && new Date(s.started).toLocaleTimeString(), Took: row.took >= 0 && duration(row.took), Attempts: (s.effect || row.attempts) && s.attempts,
        "Child run": s.run_id && s.run_id !== run.id && <a href={link("run", { id: s.run_id })}>{s.run_id}</a>, "Idempotency key": s.key && <code>{s.key}</code>,
      }} />
      {s.error && <Why error={s.error} />}
      <Shown title="Details" of={s.error?.details} />
      <Shown title="Input" of={s.input} />
      {s.kind === "model" && isObject(s.output) ? <ModelTurn reply={s.output} /> : <Shown title="Output" of={s.output} />}
      <Shown title="Log" of={s.log?.join("\n")} />
      <Ledger spend={s.spend} />
      <Source of={data.source} />
      {row.node && !run.parent_id && ["failed", "cancelled"].includes(run.status) && <button disabled={action.busy} onClick={redo}>Retry from this step</button>}
      <Alert>{action.error}</Alert>
    </>
  );
}

const urgency = ["finished", "undone", "cancelled", "failed", "waiting", "unknown", "running"];

/** The flow, with each node in the most urgent state that any visit to it is in. */
function LitGraph({ graph, run, rows, places, news }: { graph: Graph; run: Run; rows: Row[]; places: string[]; news: News }) {
  const visits = useMemo(() => {
    const byNode = new Map<string, { count: number; status: string; place: string }>();
    rows.forEach(({ node = "", status, depth }, i) => {
      if (!node && depth > 0) return;
      const seen = byNode.get(node) ?? { count: 0, status, place: places[i] };
      if (urgency.indexOf(status) > urgency.indexOf(seen.status)) Object.assign(seen, { status, place: places[i] });
      byNode.set(node, { ...seen, count: seen.count + 1 });
    });
    return byNode;
  }, [rows]);
  const passive = (b: Box) => ["input", "output", "join", "on_error"].includes(b.kind);
  const reached = (i: number): boolean => {
    const b = graph.boxes[i];
    if (!passive(b)) return visits.has(b.node ?? "");
    return b.kind === "input" || (b.kind === "output" ? run.status === "finished" : graph.edges.some((e) => e.to === i && e.from < i && reached(e.from)));
  };
  const taken = (e: Edge) => {
    // A branch with no nodes was taken if no other out of its fork was.
    const rival = graph.edges.some((o) => o !== e && o.from === e.from && o.to < e.to && o.to > o.from && reached(o.to));
    return reached(e.from) && reached(e.to) && !(rival && graph.edges.some((o) => o.to === e.to && o.from > e.from && reached(o.from)));
  };
  const look = (b: Box): Look => {
    const visit = passive(b) ? undefined : visits.get(b.node ?? "");
    if (!visit) return { dim: !passive(b) };
    const items = news.items?.[b.node ?? ""];
    const tally = items ? `${number(items[0])} of ${number(items[1])}` : visit.count > 1 ? `× ${number(visit.count)}` : undefined;
    return { status: visit.status, tally, href: link("run", { id: run.id, step: visit.place }) };
  };
  return <Canvas graph={graph} look={look} edgeLook={(e) => ({ status: taken(e) ? "chosen" : undefined })} />;
}

interface RunParts {
  run: Run;
  input?: unknown;
  news: News;
  steps?: Row[];
  graph?: Graph | null;
  outdated?: boolean;
}

export function RunView({ app, query }: { app: App; query: Query }) {
  const { data, error } = useLive<RunParts>("run", { id: query.id });
  const action = useAction();
  const places = useMemo(() => placesOf(data?.steps ?? []), [data?.steps]);
  if (!data) return <Pending error={error} />;
  const { run, steps, graph, news } = data;
  const { id } = run;
  const row = query.step ? steps?.[places.indexOf(query.step)] : undefined;
  const ended = hasEnded(run.status);
  const button = (title: string, name: string, args = {}, warning = "") => (
    <button class={warning && "danger"} disabled={action.busy} onClick={() => (!warning || confirm(warning)) && action.run(() => act(name, { id, ...args }))}>{title}</button>
  );
  const mayRetry = app.operator && !run.parent_id && run.status !== "finished" && run.status !== "running";
  return (
    <>
      <Heading title={run.start} lead={<><Status of={run.status} /> <code>{id}</code></>}>
        {mayRetry && ended && button("Retry", "retry")}
        {mayRetry && data.outdated && button(ended ? "Retry on the latest code" : "Move to the latest code", "retry", { latest: true })}
        {!ended && !run.parent_id && button("Cancel run", "cancel", {}, "Cancel this run, and undo its steps?")}
        <Facts of={{
          Started: <When time={run.created} />, Took: ended && duration(Date.parse(run.updated) - Date.parse(run.created)), Wakes: run.status === "waiting" && run.wake && <When time={run.wake} />,
          Spend: spent(run.spend), Tenant: run.tenant, Owner: run.owner, Thread: run.thread, Code: data.outdated && "an earlier version",
          Parent: run.parent_id && <a href={link("run", { id: run.parent_id })}>{run.parent_id}</a>,
        }} />
      </Heading>
      <Alert>{action.error}</Alert>
      {run.error && <Why error={run.error} />}
      {!ended && <Pauses key="pauses" open={run.pauses} />}
      {!ended && <Pauses key="signals" open={run.signals ?? []} signal />}
      <div class={`workbench ${row ? "inspecting" : ""} ${graph ? "with-graph" : ""}`}>
        {graph && steps && <div class="map"><Panel flush title="Graph"><LitGraph graph={graph} run={run} rows={steps} places={places} news={news} /></Panel></div>}
        <div class="stack">
          {run.status === "running" && (news.text || news.note) && <Panel title="Now"><LiveNews news={news} /></Panel>}
          {steps && <Timeline rows={steps} places={places} selected={query.step} liveSince={ended ? undefined : Date.parse(run.created)} />}
          <div class="pair">
            {data.input != null && <Panel title="Input"><Value of={data.input} /></Panel>}
            {run.status === "finished" && <Panel title="Output"><Value of={run.output} /></Panel>}
          </div>
        </div>
        {row && <Inspector row={row}><StepDetails run={run} place={query.step!} row={row} /></Inspector>}
      </div>
    </>
  );
}
