// Asks a knowledge base what an agent would be shown.
import { useEffect, useState } from "preact/hooks";
import { act, useAction } from "./api";
import { count, money } from "./format";
import { Alert, Empty, Heading, Icon, Panel, Pending } from "./parts";
import { link, type Query, refine } from "./route";
import { chosen, Picker } from "./start";
import type { App } from "./types";
import { type Hit, Passages } from "./value";

export function Knowledge({ app, query }: { app: App; query: Query }) {
  const among = app.components.filter((c) => c.kind === "rag");
  const c = chosen(among, query.name);
  const [text, setText] = useState(query.q ?? "");
  const [found, setFound] = useState<{ hits: Hit[]; run: string; spend: number | null }>();
  const action = useAction();
  useEffect(() => setFound(undefined), [c?.name]);
  if (!c) return <Empty icon="search" title="No knowledge base">Declare one with rag(...) to search it here.</Empty>;
  // A search may cost money, so a link fills the question in and a person asks it.
  const ask = (e: Event) => {
    e.preventDefault();
    refine({ q: text });
    action.run(async () => setFound(await act("search", { name: c.name, query: text })));
  };
  return (
    <div class="narrow">
      <Heading title="Knowledge" lead={<><code>{c.name}</code> {c.description}</>}><Picker among={among} value={c} view="knowledge" /></Heading>
      <form class="toolbar" onSubmit={ask}>
        <label class="search">
          <Icon name="search" />
          <input type="search" required aria-label="Question" placeholder="A question, or a few words" value={text} onInput={(e) => setText(e.currentTarget.value)} />
        </label>
        <button class="primary" disabled={action.busy}>Search</button>
      </form>
      <Alert>{action.error}</Alert>
      {action.busy && !found ? <Pending /> : !found ? (
        <Empty icon="search" title="See what your agents see">Ask a question to get the passages that a model would be shown, best first.</Empty>
      ) : (
        <Panel title={count(found.hits.length, "passage")} aside={<small>{found.spend !== 0 && `${money(found.spend)} · `}<a href={link("run", { id: found.run })}>See the run</a></small>}>
          {found.hits.length ? <Passages hits={found.hits} /> : <p class="faint">No passage matches.</p>}
        </Panel>
      )}
    </div>
  );
}
