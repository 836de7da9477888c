// Every view has an address in the fragment, so links work in a served page and in a file alike.
import { useEffect, useState } from "preact/hooks";

export type Query = Record<string, string | undefined>;
export interface Route {
  view: string;
  query: Query;
}

export function search(query: Query): string {
  const text = new URLSearchParams(Object.entries(query).filter((entry): entry is [string, string] => !!entry[1])).toString();
  return text && "?" + text;
}

export const link = (view: string, query: Query = {}) => `#/${view}${search(query)}`;

function current(): Route {
  const [, view = "", rest = ""] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { view, query: Object.fromEntries(new URLSearchParams(rest)) };
}

export function go(view: string, query: Query = {}) {
  location.hash = link(view, query);
}

/** Changes a part of the address, and adds nothing to the browser's history. */
export function refine(query: Query) {
  const now = current();
  location.replace(link(now.view, { ...now.query, ...query }));
}

export function useRoute(): Route {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const follow = () => setRoute(current());
    follow();
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}
