// Shows a run's values. Whatever they hold, they are only ever text nodes.
import { useState } from "preact/hooks";
import { count, isObject, stringify } from "./format";
import { Copy, Section } from "./parts";

const shownItems = 30;
const shownText = 3000;

export interface Hit {
  source: string;
  text: string;
  score: number;
  pieces?: string[];
}

const isHits = (v: unknown): v is Hit[] =>
  Array.isArray(v) && v.length > 0 && v.length <= shownItems &&
  v.every((h) => isObject(h) && typeof h.source === "string" && typeof h.text === "string" && typeof h.score === "number" && Object.keys(h).length === 3);

export const Passages = ({ hits }: { hits: Hit[] }) => (
  <ol class="passages">
    {hits.map((h) => (
      <li>
        <div class="spread"><code>{h.source}</code><span class="faint figure" title="Score">{h.score.toFixed(2)}</span></div>
        <p class="prose">{h.pieces?.map((piece, i) => (i % 2 ? <mark>{piece}</mark> : piece)) ?? <Text text={h.text} />}</p>
      </li>
    ))}
  </ol>
);

function Text({ text }: { text: string }) {
  const [whole, setWhole] = useState(false);
  if (whole || text.length <= shownText) return <>{text}</>;
  return <>{text.slice(0, shownText)}… <button type="button" class="small" onClick={() => setWhole(true)}>Show {count(text.length - shownText, "more character")}</button></>;
}

export function Value({ of, depth = 0 }: { of: unknown; depth?: number }) {
  const [shown, setShown] = useState(depth < 4 ? shownItems : 0);
  if (typeof of === "string" && of) return <span class={depth ? "prose string" : "prose"}><Text text={of} /></span>;
  if (isHits(of)) return <Passages hits={of} />;
  const entries = typeof of === "object" && of !== null ? Object.entries(of) : [];
  if (entries.length === 0) return <span class="mono number">{stringify(of)}</span>;
  return (
    <dl class="value">
      {entries.slice(0, shown).map(([key, item]) => (
        <>
          <dt>{key}</dt>
          <dd><Value of={item} depth={depth + 1} /></dd>
        </>
      ))}
      {entries.length > shown && <button type="button" class="small" onClick={() => setShown(shown * 4 + shownItems)}>{count(entries.length - shown, "more item")}</button>}
    </dl>
  );
}

export const Shown = ({ title, of }: { title: string; of: unknown }) =>
  of === undefined ? null : (
    <Section title={title}>
      <div class="well">
        <Copy text={() => stringify(of)} />
        <Value of={of} />
      </div>
    </Section>
  );
