// A conversation. Each message is a run on one thread, so it is all still there after a reload.
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { act, useAction, useLive } from "./api";
import { Alert, Empty, Heading, Pending, spent, Status, When, Why } from "./parts";
import { Pauses } from "./pause";
import { link, type Query, refine } from "./route";
import { hasEnded, LiveNews } from "./run";
import { chosen, Picker } from "./start";
import type { App, Component, News, Run } from "./types";
import { Value } from "./value";

type Turn = Run & { input: unknown; news: News };

/** Whether a line of text can be a component's input. */
export const talks = ({ input: s, kind }: Component) =>
  kind !== "rag" && ((!s.type && !s.anyOf) || s.type === "string" || (s.required?.length === 1 && s.properties?.[s.required[0]].type === "string"));

function Conversation({ start, thread }: { start: string; thread: string }) {
  const { data, error } = useLive<{ turns: Turn[] }>("thread", { id: thread });
  const [text, setText] = useState("");
  const action = useAction();
  const following = useRef(true);
  const view = useRef<HTMLDivElement>(null);
  const field = useRef<HTMLTextAreaElement>(null);
  useEffect(() => field.current?.focus(), []);
  useLayoutEffect(() => void (following.current && view.current?.scrollTo(0, view.current.scrollHeight)), [data]);
  const send = (e: Event) => {
    e.preventDefault();
    following.current = true;
    if (text.trim()) action.run(() => act("start", { start, thread, text }).then(() => setText((now) => (now === text ? "" : now))));
  };
  return (
    <>
      <div class="turns" ref={view} role="log" onScroll={({ currentTarget: v }) => (following.current = v.scrollHeight - v.scrollTop - v.clientHeight < 60)}>
        {!data && <Pending error={error} />}
        {data?.turns.length === 0 && <Empty icon="chat" title={`Talk to ${start}`}>Each message is a run, with its steps and spend one click away.</Empty>}
        {data?.turns.map((t) => (
          <div class="turn" key={t.id}>
            <div class="said"><Value of={t.input} /></div>
            <div class="reply">
              {t.status === "finished" && <Value of={t.output} />}
              {t.error && <Why error={t.error} />}
              {!hasEnded(t.status) && <LiveNews news={t.news} />}
              {!hasEnded(t.status) && <Pauses open={t.pauses} />}
              <small>
                {t.status === "finished" ? <When time={t.updated} /> : <Status of={t.status} />} · {spent(t.spend) && `${spent(t.spend)} · `}
                <a href={link("run", { id: t.id })}>See the run</a>
              </small>
            </div>
          </div>
        ))}
      </div>
      <Alert>{action.error}</Alert>
      <form class="composer" onSubmit={send}>
        <textarea ref={field} rows={1} aria-label="Message" placeholder={`Message ${start}`} value={text} onInput={(e) => setText(e.currentTarget.value)}
          onKeyDown={(e) => e.key === "Enter" && !e.shiftKey && !e.isComposing && send(e)} />
        <button class="primary" disabled={action.busy}>Send</button>
      </form>
    </>
  );
}

export function Chat({ app, query }: { app: App; query: Query }) {
  const among = app.components.filter(talks);
  const c = chosen(among, query.name);
  useEffect(() => {
    if (!query.thread) refine({ thread: crypto.getRandomValues(new BigUint64Array(1))[0].toString(36) });
  }, [query.thread]);
  if (!c) return <Empty icon="chat" title="Nothing to talk to">Chat needs a component whose input is text.</Empty>;
  return (
    <div class="narrow chat">
      <Heading title="Chat" lead={c.description}>
        <Picker among={among} value={c} view="chat" />
        <a class="button" href={link("chat", { name: query.name })}>New conversation</a>
      </Heading>
      {query.thread && <Conversation key={query.thread} start={c.name} thread={query.thread} />}
    </div>
  );
}
