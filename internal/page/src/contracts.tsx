// Each contract, and all that a change to it would reach.
import { useMemo } from "preact/hooks";
import { count } from "./format";
import { arrange, Canvas } from "./graph";
import { type Contract, contractName, contractQuery, type Hub } from "./mesh";
import { Alert, Empty, Heading, Panel } from "./parts";
import { link, type Query } from "./route";
import type { Schema } from "./types";

function typeName(s: Schema): string {
  if (s.anyOf) return s.anyOf.map(typeName).join(" | ");
  if (s.enum) return s.enum.map((value) => JSON.stringify(value)).join(" | ");
  return s.items ? `list of ${typeName(s.items)}` : (s.title ?? s.$ref?.split("/").at(-1) ?? s.type ?? "any");
}

function Fields({ of: s }: { of: Schema }) {
  if (s.anyOf) return <>{s.anyOf.map((v) => v.properties && <Fields of={v} />)}</>;
  if (!s.properties) return s.items ? <Fields of={s.items} /> : null;
  return (
    <dl class="value">
      {Object.entries(s.properties).map(([name, field]) => (
        <>
          <dt>{name}{!s.required?.includes(name) && "?"}</dt>
          <dd><span class="mono number">{typeName(field)}</span><Fields of={field} /></dd>
        </>
      ))}
    </dl>
  );
}

function BlastRadius({ contract: c }: { contract: Contract }) {
  const broken = useMemo(() => new Set(c.problems.flatMap((p) => p.affected ?? []).map((i) => i.application)), [c]);
  const graph = useMemo(() => {
    const apps = [...Map.groupBy(c.blast_radius, (i) => i.application)];
    const links = new Map(c.blast_radius.map((i) => {
      const [from, to] = [i.application, i.via.application].map((name) => apps.findIndex(([app]) => app === name) + 1);
      return [`${from} ${contractName(i.via)}`, { from, to: i.hops === 1 ? 0 : to, label: i.via.start }];
    }));
    const users = apps.map(([name, uses]) => ({ node: name, kind: "application", label: name, detail: [...new Set(uses.map((i) => i.component))].join(", ") }));
    return arrange([{ kind: "contract", label: contractName(c), detail: c.protocols.length ? `${c.input_type} → ${c.output_type}` : "not offered" }, ...users], [...links.values()]);
  }, [c]);
  const apps = graph.boxes.length - 1;
  return (
    <Panel flush title={<>Blast radius of {contractName(c)} <small>{count(c.blast_radius.length, "place")} in {count(apps, "application")}</small></>}>
      {apps === 0 ? <p class="pending">No application in the mesh uses it.</p> : (
        <>
          <Canvas graph={graph} radius={48} look={(b) => ({ status: b.node === undefined ? "chosen" : broken.has(b.node) ? "failed" : undefined })}
            edgeLook={(e) => ({ status: broken.has(graph.boxes[e.from].node!) ? "failed" : undefined })} />
          <table class="list">
            <thead><tr><th>Application</th><th>Component</th><th>Step</th><th class="wide">Source</th><th>Uses it</th></tr></thead>
            <tbody>
              {c.blast_radius.map((i) => (
                <tr>
                  <td>{i.application}</td>
                  <td>{i.component} <small>{i.kind}</small></td>
                  <td>{i.step}</td>
                  <td class="wide mono faint">{i.source}</td>
                  <td>{i.hops === 1 ? "directly" : <>through <a href={link("contracts", contractQuery(i.via))}>{contractName(i.via)}</a></>}</td>
                </tr>
              ))}
            </tbody>
          </table>
        </>
      )}
    </Panel>
  );
}

export function Contracts({ hub, query }: { hub: Hub; query: Query }) {
  const c: Contract | undefined = query.app
    ? hub.contracts.find((c) => c.application === query.app && c.start === query.start)
    : (hub.contracts.find((c) => c.problems.length) ?? hub.contracts.toSorted((a, b) => b.blast_radius.length - a.blast_radius.length)[0]);
  return (
    <>
      <Heading title="Contracts" lead="What each service offers, and who depends on it." />
      {hub.contracts.length === 0 ? <Empty icon="contracts" title="No contracts">No snapshot exposes or calls a component.</Empty> : (
        <div class="browser">
          <Panel flush>
            {hub.contracts.map((other) => (
              <a class="choice" data-item href={link("contracts", contractQuery(other))} aria-current={other === c ? "true" : undefined}>
                <span class="spread"><b>{contractName(other)}</b>{other.problems.length > 0 && <span class="chip" data-status="failed">broken</span>}</span>
                <small>{other.protocols.join(", ").toUpperCase() || "not offered"} · {count(other.blast_radius.length, "use")}</small>
              </a>
            ))}
          </Panel>
          {!c ? <Empty icon="contracts" title="No such contract">No snapshot offers it or declares a call to it.</Empty> : (
            <div class="stack">
              {c.problems.map((p) => (
                <Alert>
                  <code>{p.code}</code>
                  <p>{p.message}</p>
                  {p.fields?.map((f) => <p><code>{f.path}</code> {f.reason}</p>)}
                </Alert>
              ))}
              <BlastRadius contract={c} />
              <div class="pair">
                {c.input && <Panel title={<>Takes <code>{c.input_type}</code></>}>{c.input.properties || c.input.anyOf ? <Fields of={c.input} /> : typeName(c.input)}</Panel>}
                {c.output && <Panel title={<>Gives <code>{c.output_type}</code></>}>{c.output.properties || c.output.anyOf ? <Fields of={c.output} /> : typeName(c.output)}</Panel>}
              </div>
            </div>
          )}
        </div>
      )}
    </>
  );
}
