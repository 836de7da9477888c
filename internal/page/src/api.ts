// Talks to the app's server. The credential travels in a header and never in a
// cookie, so no other site's request can carry it.
import { useLayoutEffect, useState } from "preact/hooks";
import { parse } from "./format";
import { type Query, search } from "./route";

const keyName = "agrun-key";

export class Refusal extends Error {
  constructor(message: string, readonly status: number) {
    super(message);
  }
}

export const hasKey = () => sessionStorage.getItem(keyName) !== null;

export function signIn(key: string | null) {
  if (key === null) sessionStorage.removeItem(keyName);
  else sessionStorage.setItem(keyName, key);
  location.reload();
}

/** Takes the key from a link that agrun printed, and out of the address bar. */
export function adoptKey(): boolean {
  const key = /^#key=(\w+)$/.exec(location.hash)?.[1];
  if (key) {
    sessionStorage.setItem(keyName, key);
    history.replaceState(null, "", "#/");
  }
  return !!key;
}

async function send(path: string, headers: Record<string, string>, init: RequestInit = {}): Promise<Response> {
  if (hasKey()) headers.Authorization = `Bearer ${sessionStorage.getItem(keyName)}`;
  const response = await fetch("ui/" + path, { ...init, headers, referrerPolicy: "same-origin" }).catch(() => {
    throw new Refusal("The server cannot be reached.", 0);
  });
  if (response.ok) return response;
  const problem: { error?: string } = await response.json().catch(() => ({}));
  throw new Refusal(problem.error ?? `The server answered ${response.status}.`, response.status);
}

export const get = async <T>(view: string, query: Query) => parse<T>(await (await send(view + search(query), {})).text());

/** Does an action. The values in raw are JSON already, and are sent as they are. */
export async function act<T>(action: string, args: object, raw: Record<string, string> = {}): Promise<T> {
  const body = JSON.stringify(args).slice(0, -1) + Object.entries(raw).map(([name, json]) => `,"${name}":${json}`).join("") + "}";
  return parse<T>(await (await send(action, { "Content-Type": "application/json" }, { method: "POST", body })).text());
}

async function stream(path: string, signal: AbortSignal, each: (parts: object) => void) {
  const response = await send(path, { Accept: "text/event-stream" }, { signal });
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  for (let line = ""; ; ) {
    const { value, done } = await reader.read().catch(() => ({ value: "", done: true }));
    if (done) return;
    value!.split("\n").forEach((piece, i) => {
      if (i > 0 && line) each(parse(line.slice("data: ".length)));
      line = i > 0 ? piece : line + piece;
    });
  }
}

export interface Live<T> {
  data?: T;
  error?: Refusal;
}

/** Follows a view. It connects again by itself, and lets go while the tab is hidden. */
export function useLive<T>(view: string, query: Query = {}): Live<T> {
  const path = view + search(query);
  const [state, setState] = useState<Live<T> & { path: string }>({ path });
  // A plain effect would hold the request back until an empty view had been painted.
  useLayoutEffect(() => {
    let control = new AbortController();
    let data: T | undefined;
    const follow = async ({ signal }: AbortController) => {
      while (!signal.aborted) {
        try {
          await stream(path, signal, (parts) => {
            data = { ...data, ...parts } as T;
            if (!signal.aborted) setState({ path, data });
          });
        } catch (thrown) {
          const error = thrown as Refusal;
          if (signal.aborted) return;
          const refused = error.status >= 400 && error.status < 429;
          setState({ path, data: refused ? undefined : data, error });
          if (refused && error.status !== 404) return;
          if (refused) await new Promise((wake) => setTimeout(wake, 4000));
        }
        await new Promise((wake) => setTimeout(wake, 700));
      }
    };
    const toggle = () => {
      control.abort();
      if (!document.hidden) follow((control = new AbortController()));
    };
    toggle();
    document.addEventListener("visibilitychange", toggle);
    return () => {
      document.removeEventListener("visibilitychange", toggle);
      control.abort();
    };
  }, [path]);
  return state.path === path ? state : {};
}

/** Runs one action at a time, and keeps its refusal to show. */
export function useAction() {
  const [state, setState] = useState({ busy: false, error: "" });
  const run = async (work: () => Promise<unknown>) => {
    if (state.busy) return;
    setState({ busy: true, error: "" });
    try {
      await work();
      setState({ busy: false, error: "" });
    } catch (error) {
      setState({ busy: false, error: (error as Error).message });
    }
  };
  return { ...state, run };
}
