// Draws a graph that has been laid out: a flow by the server, a mesh by dagre.
import { Graph as Dagre, layout } from "@dagrejs/dagre";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { iconPath } from "./parts";
import type { Box, Edge, Graph } from "./types";

/** How a box or a frame looks just now. */
export interface Look {
  status?: string;
  tally?: string;
  href?: string;
  dim?: boolean;
}

type Point = [number, number];

/** A line through points, with round corners. */
function path(points: Point[], radius: number): string {
  const toward = ([x, y]: Point, [toX, toY]: Point) => {
    const share = Math.min(0.5, radius / (Math.hypot(toX - x, toY - y) || 1));
    return `${x + (toX - x) * share},${y + (toY - y) * share}`;
  };
  return points.map((p, i) => (i === 0 ? `M${p}` : i === points.length - 1 ? `L${p}` : `L${toward(p, points[i - 1])}Q${p} ${toward(p, points[i + 1])}`)).join("");
}

function Shape({ box: b, look, frame }: { box: Box; look: Look; frame?: boolean }) {
  const shape = (
    <g class={`${frame ? "frame" : "box"} ${look.dim ? "dim" : ""}`} data-kind={b.kind} data-node={b.node} data-status={look.status} transform={`translate(${b.x},${b.y})`}>
      <rect width={b.w} height={b.h} rx={b.h < 30 ? b.h / 2 : 9} />
      {frame ? (
        <text class="detail" x={10} y={15}>{[b.label, b.detail].filter(Boolean).join(" · ")}</text>
      ) : (
        <>
          <text x={b.w / 2} y={b.h / 2 + (b.detail ? -3 : 4.5)}>{b.label}</text>
          <text class="detail" x={b.w / 2} y={b.h / 2 + 13}>{b.detail}</text>
        </>
      )}
      {look.status && look.status !== "chosen" && (
        <g class="seal" transform={`translate(${b.w - 2},2)`}>
          <title>{look.status}</title>
          <circle r={8} />
          <path d={iconPath(look.status)} transform="scale(.75) translate(-8,-8)" />
        </g>
      )}
      {look.tally && <text class="tally" x={frame ? b.w - 14 : b.w + 7} y={frame ? 15 : b.h / 2 + 4}>{look.tally}</text>}
    </g>
  );
  return look.href ? <a href={look.href} aria-label={b.label}>{shape}</a> : shape;
}

interface Props {
  graph: Graph;
  look: (box: Box) => Look;
  edgeLook?: (edge: Edge) => Look;
  radius?: number;
}

export function Canvas({ graph, look, edgeLook, radius = 8 }: Props) {
  const view = useRef<HTMLDivElement>(null);
  const [fit, setFit] = useState(1);
  const [zoom, setZoom] = useState(1);
  useLayoutEffect(() => {
    const measure = () => setFit(Math.max(0.6, Math.min(1, (view.current!.clientWidth - 16) / graph.width, Math.max(0.75, (innerHeight - 180) / graph.height))));
    const observer = new ResizeObserver(measure);
    measure();
    observer.observe(view.current!);
    return () => observer.disconnect();
  }, [graph.width, graph.height]);
  useLayoutEffect(() => {
    view.current!.scrollLeft = (view.current!.scrollWidth - view.current!.clientWidth) / 2;
  }, [fit]);
  const edges = graph.edges.map((edge) => ({ edge, look: edgeLook?.(edge) ?? {} })).sort((a, b) => +!!a.look.status - +!!b.look.status);
  return (
    <div class="canvas">
      <div class="view" ref={view} tabIndex={0}>
        <svg role="group" aria-label="Graph" viewBox={`0 0 ${graph.width} ${graph.height}`} width={graph.width * fit * zoom} height={graph.height * fit * zoom}>
          <marker id="tip" viewBox="0 0 8 8" refX={7} refY={4} markerWidth={8} markerHeight={8} markerUnits="userSpaceOnUse" orient="auto">
            <path d="M0 .5L8 4 0 7.500z" />
          </marker>
          {graph.frames.map((box) => <Shape box={box} look={look(box)} frame />)}
          {edges.map(({ edge, look }) => (
            <path class={`edge ${edge.dashed ? "dashed" : ""}`} data-status={look.status} d={path(edge.points, radius)} marker-end="url(#tip)" />
          ))}
          {edges.map(({ edge: { label, label_at: [x, y] }, look }) => label && (
            <a href={look.href} class="edge-label" data-status={look.status}>
              {label.split("\n").map((line, i, all) => <text x={x} y={y + 4 + (i - (all.length - 1) / 2) * 15}>{line}</text>)}
            </a>
          ))}
          {graph.boxes.map((box) => <Shape box={box} look={look(box)} />)}
        </svg>
      </div>
      <div class="zoom">
        <button class="small" aria-label="Zoom out" onClick={() => setZoom(Math.max(0.2, zoom / 1.25))}>−</button>
        <button class="small" aria-label="Zoom in" onClick={() => setZoom(Math.min(4, zoom * 1.25))}>+</button>
      </div>
    </div>
  );
}

const shorten = (text: string) => (text.length > 44 ? text.slice(0, 43) + "…" : text);

/** Lays out any directed graph from left to right. Edges name their ends by index, and keep their order. In a cycle, the lightest runs backwards. */
export function arrange(nodes: Omit<Box, "x" | "y" | "w" | "h">[], links: (Omit<Edge, "points" | "label_at"> & { weight?: number })[]): Graph {
  const g = new Dagre({ multigraph: true }).setGraph({ rankdir: "LR", acyclicer: "greedy", ranksep: 56, nodesep: 36, edgesep: 28, marginx: 24, marginy: 28 });
  const short = nodes.map((n) => ({ ...n, label: shorten(n.label), detail: shorten(n.detail ?? "") }));
  short.forEach((n, i) => g.setNode(`${i}`, { width: Math.max(n.label.length * 8, n.detail.length * 6.2, 90) + 36, height: 54 }));
  const labels = links.map((l) => l.label?.split("\n").map(shorten) ?? []);
  links.forEach((l, i) => g.setEdge(`${l.from}`, `${l.to}`, { width: Math.max(0, ...labels[i].map((line) => line.length * 6.2)), height: labels[i].length * 15, weight: l.weight ?? 1, labelpos: "l", labeloffset: 6 }, `${i}`));
  layout(g);
  return {
    width: g.graph().width ?? 0,
    height: g.graph().height ?? 0,
    frames: [],
    boxes: short.map((n, i) => {
      const { x, y, width, height } = g.node(`${i}`);
      return { ...n, x: x - width / 2, y: y - height / 2, w: width, h: height };
    }),
    edges: links.map((l, i) => {
      const { x = 0, y = 0, points } = g.edge(`${l.from}`, `${l.to}`, `${i}`);
      return { ...l, label: labels[i].join("\n"), label_at: [x, y], points: points.map((p: { x: number; y: number }) => [p.x, p.y]) };
    }),
  };
}
