// The list of runs. Its first page is live; the rest are read on request.
import { useEffect, useState } from "preact/hooks";
import { get, useAction, useLive } from "./api";
import { count, duration, money } from "./format";
import { Alert, Empty, Heading, Icon, Panel, Pending, SearchField, Segments, Status, When } from "./parts";
import { link, type Query, refine, search } from "./route";
import { hasEnded } from "./run";
import type { App } from "./types";

interface Listed {
  id: string;
  status: string;
  start: string;
  tenant: string;
  input: string;
  note: string;
  spend: number | null;
  created: string;
  updated: string;
}

interface Page {
  runs: Listed[];
  next: string;
  searched: number;
}

function Table({ filter }: { filter: Query }) {
  const { data: live, error } = useLive<Page>("runs", filter);
  // Once there are more pages the first keeps its rows, or new runs would open a gap after it.
  const [held, setHeld] = useState<Page>();
  const action = useAction();
  const page = held ?? live;
  const more = () => action.run(async () => {
    const next = await get<Page>("runs", { ...filter, after: page!.next });
    setHeld({ runs: [...page!.runs, ...next.runs], next: next.next, searched: page!.searched + next.searched });
  });
  const searching = !!page?.next && page.runs.length < 50 && !action.error;
  useEffect(() => void (searching && !action.busy && more()), [page?.next, action.busy]);
  if (!page) return <Pending error={error} />;
  if (page.runs.length === 0 && !page.next) {
    return search(filter)
      ? <Empty icon="search" title="No run matches">Try other words, or another status.</Empty>
      : <Empty icon="runs" title="No runs yet">Start one here, or from the command line or a client. It appears as it begins.</Empty>;
  }
  const fresh = new Map(live?.runs.map((r) => [r.id, r]));
  const tenants = page.runs.some((r) => r.tenant);
  return (
    <Panel flush>
      <table class="list">
        <thead>
          <tr><th class="w-status">Status</th><th class="w-name">Run</th><th class="wide">Input</th>{tenants && <th class="wide w-short">Tenant</th>}<th class="wide figure w-short">Took</th><th class="wide figure w-short">Spend</th><th class="figure w-short">Started</th></tr>
        </thead>
        <tbody>
          {page.runs.map((r) => fresh.get(r.id) ?? r).map((r) => (
            <tr key={r.id}>
              <td><Status of={r.status} /></td>
              <td><a class="cover" data-item href={link("run", { id: r.id })}>{r.start}</a><div class="mono faint">{r.id}</div></td>
              <td class="wide"><span class="faint">{r.input}</span><div class="tinted" data-status={r.status}>{r.note}</div></td>
              {tenants && <td class="wide">{r.tenant}</td>}
              <td class="wide figure">{hasEnded(r.status) && duration(Date.parse(r.updated) - Date.parse(r.created))}</td>
              <td class="wide figure">{r.spend !== 0 && money(r.spend)}</td>
              <td class="figure faint"><When time={r.created} /></td>
            </tr>
          ))}
        </tbody>
      </table>
      <Alert>{action.error}</Alert>
      {page.next && <div class="more">{searching ? `Searched ${count(page.searched, "run")} so far…` : <button disabled={action.busy} onClick={more}>Older runs</button>}</div>}
    </Panel>
  );
}

export function Runs({ app, query: { q, status, start } }: { app: App; query: Query }) {
  return (
    <>
      <Heading title="Runs">{app.components.length > 0 && <a class="button primary" href={link("start", { name: start })}><Icon name="play" />Start a run</a>}</Heading>
      <div class="toolbar">
        <SearchField label="Search ids, inputs, outputs and errors" value={q} change={(q) => refine({ q })} />
        <select aria-label="Component" value={start ?? ""} onInput={(e) => refine({ start: e.currentTarget.value })}>
          <option value="">All components</option>
          {app.components.map((c) => <option value={c.name}>{c.name}</option>)}
        </select>
        <Segments label="Status" options={["running", "paused", "waiting", "finished", "failed", "cancelled"]} value={status} pick={(status) => refine({ status })} />
      </div>
      <Table key={search({ q, status, start })} filter={{ q, status, start }} />
    </>
  );
}
