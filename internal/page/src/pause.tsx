// Open pauses: one as a card with its form, and all of them as the inbox.
import { useRef, useState } from "preact/hooks";
import { act, useLive } from "./api";
import { Form } from "./form";
import { Empty, Heading, Icon, Pending, When } from "./parts";
import { link } from "./route";
import type { Pause } from "./types";
import { Value } from "./value";

const explanations = new Map([
  ["outcome-unknown", "A write may or may not have arrived. Look at the other side, then send it again, fail it, or give its result."],
  ["undo-failed", "A step could not be undone. Try again, or skip it."],
  ["config-changed", "The run needs something that the app no longer has. Put that right and retry, or fail the run."],
  ["keeps-crashing", "Workers keep dying on this run. Put the cause right and retry, or fail the run."],
]);

function PauseCard({ pause: p, signal, open }: { pause: Pause; signal?: boolean; open: boolean }) {
  const [verdict, setVerdict] = useState("");
  const closed = verdict || (open ? "" : "No longer open");
  const { approved, ...others } = p.schema.properties ?? {};
  const isApproval = approved?.type === "boolean";
  const submit = async (json: string, verdict: string) => {
    const value = isApproval ? `{"approved":${verdict === "Approved"}${json === "{}" ? "" : ","}${json.slice(1)}` : json;
    await act(signal ? "signal" : "answer", { id: signal ? p.run_id.split("~")[0] : p.id, name: p.name }, { value });
    setVerdict(verdict);
  };
  return (
    <article class="pause" data-status={!closed ? "paused" : verdict === "Rejected" || !verdict ? "cancelled" : "finished"} data-item tabIndex={-1}>
      <header>
        <Icon name={closed ? "finished" : signal ? "waiting" : "paused"} />
        <h2>{p.name}</h2>
        <span class="faint">
          {p.root && <><a href={link("run", { id: p.root })}>{p.root}</a> · </>}
          {p.tenant && `${p.tenant} · `}
          {p.step} · <When time={p.opened} />
          {p.expires && <> · expires <When time={p.expires} /></>}
        </span>
      </header>
      <div class="halves">
        <div>
          {explanations.has(p.name) && <p>{explanations.get(p.name)}</p>}
          {signal ? <p class="faint">The run waits for this signal.</p> : p.payload !== null && <Value of={p.payload} />}
        </div>
        <Form schema={isApproval ? { ...p.schema, properties: others } : p.schema} name={signal ? "value" : "answer"} submit={submit}>
          {closed ? (
            <><button hidden disabled /><b class="tinted verdict" role="status">{closed}</b></>
          ) : isApproval ? (
            <>
              {/* Enter in a field presses the first button, and must decide nothing. */}
              <button hidden disabled />
              <button class="primary" value="Approved">Approve</button>
              <button class="danger" value="Rejected">Reject</button>
            </>
          ) : (
            <button class="primary" value="Answered">{signal ? "Send signal" : "Answer"}</button>
          )}
        </Form>
      </div>
    </article>
  );
}

/** A card that has closed keeps its place, so that no other moves under the pointer and takes a click that was not meant for it. */
export function Pauses({ open, signal }: { open: Pause[]; signal?: boolean }) {
  const seen = useRef(new Map<string, Pause>()).current;
  const keyOf = (p: Pause) => `${p.id} ${p.opened}`; // a retry asks again under the same id
  const now = new Set(open.map(keyOf));
  for (const p of open.slice(0, 100)) seen.set(keyOf(p), p);
  return <>{[...seen].map(([key, p]) => <PauseCard key={key} pause={p} signal={signal} open={now.has(key)} />)}</>;
}

export function Inbox() {
  const { data, error } = useLive<{ pauses: Pause[]; full: boolean }>("inbox");
  return (
    <div class="narrow">
      <Heading title="Inbox" lead={data?.full ? "The oldest questions. More appear as these are answered." : "Questions that runs wait on, oldest first."} />
      {data ? <Pauses open={data.pauses} /> : <Pending error={error} />}
      {data?.pauses.length === 0 && <Empty icon="inbox" title="Nothing waits for you">When a run pauses for a decision, it appears here.</Empty>}
    </div>
  );
}
