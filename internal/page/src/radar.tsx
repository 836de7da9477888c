// Model steps whose answers have settled, with the code that could replace them.
import { count, number, percent } from "./format";
import { type Hub, type ModelStep, spendOf } from "./mesh";
import { Code, Copy, Empty, Facts, Heading, Panel } from "./parts";

const Stability = ({ of: s }: { of: ModelStep }) =>
  s.repeats ? (
    <span class="meter" data-status={s.candidate ? "finished" : s.stability < 0.95 ? "waiting" : "cancelled"}>
      <span class="track"><i style={{ width: percent(s.stability) }} /></span>
      {percent(s.stability)}
    </span>
  ) : null;

export function Radar({ hub }: { hub: Hub }) {
  const others = hub.radar.filter((s) => !s.candidate);
  return (
    <>
      <Heading title="Crystallization radar" lead="Model steps that give the same answer to the same input could be plain code. The costliest come first." />
      {others.length === hub.radar.length && (
        <Empty icon="radar" title={others.length ? "No step has settled yet" : "No model steps"}>A candidate has at least 50 calls with a repeated input, of which 95% agree.</Empty>
      )}
      {hub.radar.map((s) => s.candidate && (
        <Panel title={<>{s.step} <span class="chip service">{s.application}</span> <small>{s.kind} {s.source}</small></>} aside={s.switch && <Copy text={() => s.switch!} />}>
          <Facts of={{
            Stability: <Stability of={s} />, Calls: number(s.count), Repeated: `${number(s.repeats)} over ${count(s.inputs, "input")}`, Spend: spendOf(s),
            "The switch would spare": s.covered && `${count(s.covered, "call")} (${percent(s.covered / s.count)})`,
          }} />
          {s.switch ? <Code lines={s.switch.split("\n")} /> : <p>{s.advice}</p>}
          {s.switch && <small>Put the switch in the flow where the step is. Any other input still goes to the model.</small>}
        </Panel>
      ))}
      {others.length > 0 && (
        <Panel flush title="Passed over">
          <table class="list">
            <thead>
              <tr><th>Step</th><th class="wide">Application</th><th>Why</th><th class="wide w-name">Stability</th><th class="wide figure w-short">Calls</th><th class="figure w-short">Spend</th></tr>
            </thead>
            <tbody>
              {others.map((s) => (
                <tr>
                  <td>{s.step}</td>
                  <td class="wide">{s.application}</td>
                  <td class="faint">{s.repeats < 50 ? `only ${count(s.repeats, "repeated call")}` : "its answers vary"}</td>
                  <td class="wide"><Stability of={s} /></td>
                  <td class="wide figure">{number(s.count)}</td>
                  <td class="figure">{spendOf(s)}</td>
                </tr>
              ))}
            </tbody>
          </table>
        </Panel>
      )}
    </>
  );
}
