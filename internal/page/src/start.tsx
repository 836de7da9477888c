// A component: its graph and its source, and the form that starts it.
import { act, useLive } from "./api";
import { Form } from "./form";
import { Canvas } from "./graph";
import { Empty, Facts, Heading, Icon, Panel, Pending, Source } from "./parts";
import { go, link, type Query } from "./route";
import type { App, Box, Component, Excerpt, Graph } from "./types";

/** The component that an address names, or else the main one. */
export const chosen = (among: Component[], name?: string): Component | undefined => among.find((c) => (name ? c.name === name : c.main)) ?? (name ? undefined : among.at(-1));

export const Picker = ({ among, value, view }: { among: Component[]; value: Component; view: string }) =>
  among.length > 1 ? (
    <select aria-label="Component" value={value.name} onInput={(e) => go(view, { name: e.currentTarget.value })}>
      {among.map((c) => <option value={c.name}>{c.name} ({c.kind})</option>)}
    </select>
  ) : null;

function Drawing({ app, name }: { app: App; name: string }) {
  const { data, error } = useLive<{ graph: Graph; uses: string[] | null; models: string[] | null; source?: Excerpt }>("graph", { name });
  if (!data) return <Pending error={error} />;
  const look = (b: Box) => ({ href: app.components.some((c) => c.name === b.label && c.name !== name) ? link("start", { name: b.label }) : undefined });
  return (
    <div class="stack">
      <Panel flush title="Graph"><Canvas graph={data.graph} look={look} /></Panel>
      <Panel>
        <Facts of={{ Models: data.models?.join(", "), Uses: data.uses?.map((name) => <a class="chip" href={link("start", { name })}>{name}</a>) }} />
        <Source of={data.source} />
      </Panel>
    </div>
  );
}

export function Start({ app, query }: { app: App; query: Query }) {
  const c = chosen(app.components, query.name);
  if (!c) return <Empty icon="workflow" title="Nothing to start">The app has no such component that you may start.</Empty>;
  const start = async (input: string) => go("run", await act<{ id: string }>("start", { start: c.name }, { input }));
  return (
    <>
      <Heading title={c.name} lead={<><span class="chip">{c.kind}</span> <code>{c.signature}</code> {c.description}</>}>
        <a class="button" href={link("runs", { start: c.name })}>Its runs</a>
        <Picker among={app.components} value={c} view="start" />
      </Heading>
      <div class={app.operator ? "sidecar" : "narrow"}>
        {app.operator && <Drawing app={app} name={c.name} />}
        <Panel title="Start a run">
          <Form key={c.name + JSON.stringify(c.input)} schema={c.input} name="input" submit={start}><button class="primary"><Icon name="play" />Start</button></Form>
        </Panel>
      </div>
    </>
  );
}
