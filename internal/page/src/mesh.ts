// The hub's data: its types, and its parts, from the document itself or from the server.
import { useEffect, useState } from "preact/hooks";
import { count, money, number, parse } from "./format";
import { search } from "./route";
import type { Schema } from "./types";

export interface Tally {
  count: number;
  errors: number;
  spend_usd: number;
  unpriced?: boolean;
}

export interface ContractName {
  application: string;
  start?: string;
}

export interface Impact {
  application: string;
  component: string;
  kind: string;
  step?: string;
  source?: string;
  via: ContractName;
  hops: number;
}

export interface Problem {
  code: string;
  message: string;
  contract: ContractName;
  fields?: { path: string; reason: string }[];
  affected: Impact[] | null;
}

export interface Contract extends ContractName {
  protocols: string[];
  input_type: string;
  output_type: string;
  input: Schema | null;
  output: Schema | null;
  problems: Problem[];
  blast_radius: Impact[];
}

export interface ModelStep extends Tally {
  application: string;
  step: string;
  kind: string;
  source?: string;
  repeats: number;
  inputs: number;
  stability: number;
  candidate: boolean;
  switch?: string;
  covered?: number;
  advice?: string;
}

export interface Hub {
  runs: number;
  traces: number;
  orphans: number;
  applications: (Tally & { name: string; version?: string; described: boolean })[];
  links: (Tally & { from: string; to: ContractName; protocol: string; broken: boolean; unanswered: number })[];
  contracts: Contract[];
  problems: Problem[];
  radar: ModelStep[];
  damage: string[];
  damaged: number;
}

export const contractName = (c: ContractName) => (c.start ? `${c.application}/${c.start}` : c.application);
export const contractQuery = (c: ContractName) => ({ app: c.application, start: c.start });
export const spendOf = (t: Tally) => (t.unpriced ? (t.spend_usd ? `over ${money(t.spend_usd)}` : "unknown") : money(t.spend_usd));
export const summary = (t: Tally, noun: string) => [count(t.count, noun), t.errors && `${number(t.errors)} failed`, (t.spend_usd || t.unpriced) && spendOf(t)].filter(Boolean).join(" · ");

const embedded = document.documentElement.dataset.mode === "hub-file";

/** One reading of the files. It unpacks each part once. */
export class Mesh {
  private parts = new Map<string, Promise<unknown>>();

  constructor(readonly version: string) {}

  part<T>(name: string): Promise<T> {
    if (!this.parts.has(name)) this.parts.set(name, this.unpack(name));
    return this.parts.get(name) as Promise<T>;
  }

  private async unpack(name: string): Promise<unknown> {
    const response = embedded ? new Response(bytesOf(document.getElementById(`part-${name}`)!.textContent!)) : await fetch("part" + search({ name, version: this.version }));
    if (!response.ok) throw new Error("The files have changed.");
    const text = await new Response(response.body!.pipeThrough(new DecompressionStream("gzip"))).text();
    return name === "runs" ? JSON.parse(text) : parse(text); // only steps hold values
  }
}

function bytesOf(base64: string) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** Gives the mesh, and a new one whenever the server's files have changed. */
export function useMesh(): { mesh?: Mesh; trouble?: string } {
  const [mesh, setMesh] = useState(embedded ? new Mesh("") : undefined);
  const [trouble, setTrouble] = useState<string>();
  useEffect(() => {
    const poll = async () => {
      const reply: { version?: string; error?: string } = await fetch("version").then((r) => r.json()).catch(() => ({ error: "The server cannot be reached." }));
      setTrouble(reply.error);
      if (reply.version) setMesh((now) => (now?.version === reply.version ? now : new Mesh(reply.version!)));
      setTimeout(poll, 1000);
    };
    if (!embedded) poll();
  }, []);
  return { mesh, trouble };
}

/** Gives what load last gave, which stays while a newer answer is on its way. */
export function useLoaded<T>(load: () => Promise<T> | undefined, inputs: unknown[]): { data?: T; error?: Error } {
  const [state, setState] = useState<{ data?: T; error?: Error }>({});
  useEffect(() => {
    let wanted = true;
    load()?.then((data) => wanted && setState({ data }), (error) => wanted && setState((now) => ({ ...now, error })));
    return () => void (wanted = false);
  }, inputs);
  return state;
}
