// Who calls whom, how much, and how well.
import { useMemo } from "preact/hooks";
import { count, number, percent } from "./format";
import { arrange, Canvas } from "./graph";
import { contractName, contractQuery, type Hub, spendOf, summary } from "./mesh";
import { Alert, Empty, Heading, Panel } from "./parts";
import { link } from "./route";

export function Topology({ hub }: { hub: Hub }) {
  const graph = useMemo(() => {
    const index = new Map(hub.applications.map((a, i) => [a.name, i]));
    return arrange(
      hub.applications.map((a) => ({ node: a.name, kind: a.described ? "application" : "missing", label: a.name, detail: a.count ? summary(a, "run") : a.described ? "no runs" : "no snapshot" })),
      hub.links.map((l) => ({ from: index.get(l.from)!, to: index.get(l.to.application)!, dashed: !l.count, weight: 1 + Math.round(Math.log2(1 + l.count)), label: `${l.to.start ?? ""}${l.broken ? " (broken)" : ""}${l.count ? "\n" + summary(l, "call") : ""}` })),
    );
  }, [hub]);
  return (
    <>
      <Heading title="Topology" lead={[count(hub.applications.length, "application"), count(hub.links.length, "link"), `${count(hub.runs, "run")} in ${count(hub.traces, "trace")}`].join(" · ")} />
      {hub.problems.slice(0, 5).map((p) => <Alert>{p.message} · <a href={link("contracts", contractQuery(p.contract))}>See who is affected</a></Alert>)}
      {hub.applications.length === 0 ? (
        <Empty icon="topology" title="No applications">Write a snapshot of each with agrun describe --json, and its runs with agrun records export.</Empty>
      ) : (
        <Panel flush>
          <Canvas graph={graph} radius={48} look={(b) => ({ href: link("traces", { app: b.node }) })}
            edgeLook={(e) => {
              const l = hub.links[graph.edges.indexOf(e)];
              return { status: l.broken ? "failed" : l.errors > l.count / 20 ? "waiting" : l.count ? "chosen" : undefined, href: link("contracts", contractQuery(l.to)) };
            }} />
        </Panel>
      )}
      {hub.links.length > 0 && (
        <Panel flush>
          <table class="list">
            <thead>
              <tr><th>Caller</th><th>Contract</th><th class="wide w-short">Protocol</th><th class="figure w-short">Calls</th><th class="figure w-status">Errors</th><th class="wide figure w-name">Other side missing</th><th class="wide figure w-short">Spend</th></tr>
            </thead>
            <tbody>
              {hub.links.map((l) => (
                <tr>
                  <td>{l.from}</td>
                  <td><a class="cover" data-item href={link("contracts", contractQuery(l.to))}>{contractName(l.to)}</a> {l.broken && <span class="chip" data-status="failed">broken</span>}</td>
                  <td class="wide faint">{l.protocol.toUpperCase()}</td>
                  <td class="figure">{number(l.count)}</td>
                  <td class="figure tinted" data-status={l.errors ? "failed" : undefined}>{l.errors ? `${number(l.errors)} (${percent(l.errors / l.count)})` : 0}</td>
                  <td class="wide figure tinted" data-status={l.unanswered ? "missing" : undefined}>{number(l.unanswered)}</td>
                  <td class="wide figure">{spendOf(l)}</td>
                </tr>
              ))}
            </tbody>
          </table>
        </Panel>
      )}
    </>
  );
}
