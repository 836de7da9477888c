// The page of a mesh.
import { Contracts } from "./contracts";
import { count } from "./format";
import { type Hub, useLoaded, useMesh } from "./mesh";
import { Alert, Pending } from "./parts";
import { Radar } from "./radar";
import { useRoute } from "./route";
import { Shell } from "./shell";
import { Topology } from "./topology";
import { Trace, Traces } from "./traces";

export function HubPage() {
  const { mesh, trouble } = useMesh();
  const { data: hub, error } = useLoaded(() => mesh?.part<Hub>("hub"), [mesh]);
  const { view, query } = useRoute();
  if (!mesh || !hub) return <Pending error={trouble ? new Error(trouble) : error} />;
  const badge = (n: number) => (n ? String(n) : undefined);
  const tabs = [
    { view: "topology", title: "Topology", icon: "topology", key: "o" },
    { view: "traces", title: "Traces", icon: "traces", key: "t" },
    { view: "contracts", title: "Contracts", icon: "contracts", key: "c", badge: badge(hub.contracts.filter((c) => c.problems.length).length) },
    { view: "radar", title: "Radar", icon: "radar", key: "r", badge: badge(hub.radar.filter((s) => s.candidate).length) },
  ];
  return (
    <Shell name="Hub" detail={count(hub.applications.length, "application")} tabs={tabs} active={view === "trace" ? "traces" : view || "topology"}>
      <Alert status="waiting">{trouble}</Alert>
      <Alert status="waiting">
        {hub.damaged > 0 && ["", "topology"].includes(view) && (
          <details open={hub.damaged <= 3}>
            <summary>{count(hub.damaged, "damaged part")} of the files {hub.damaged === 1 ? "was" : "were"} left out. The rest is shown.</summary>
            <pre>{hub.damage.join("\n")}</pre>
          </details>
        )}
      </Alert>
      {view === "traces" ? <Traces mesh={mesh} hub={hub} query={query} />
        : view === "trace" ? <Trace key={`${query.app} ${query.id}`} mesh={mesh} query={query} />
        : view === "contracts" ? <Contracts hub={hub} query={query} />
        : view === "radar" ? <Radar hub={hub} />
        : <Topology hub={hub} />}
    </Shell>
  );
}
