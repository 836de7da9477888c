// The frame around every view: navigation, the theme and the keys.
import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { Icon } from "./parts";
import { go, link } from "./route";

export interface Tab {
  view: string;
  title: string;
  icon: string;
  /** The key that goes to it, after g. */
  key: string;
  badge?: string;
}

const root = document.documentElement;

function chooseTheme(toggle: boolean) {
  const dark = (root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";
  if (toggle) root.dataset.theme = dark ? "light" : "dark";
  try {
    if (toggle) localStorage.setItem("agrun-theme", root.dataset.theme!);
    const chosen = localStorage.getItem("agrun-theme");
    if (chosen) root.dataset.theme = chosen;
  } catch {
    // A file may have no storage; the choice then lasts as long as the page.
  }
}
chooseTheme(false);

/** Moves the focus among the links of a list. */
function stepFocus(by: number) {
  const items = [...document.querySelectorAll<HTMLElement>("main [data-item]")];
  items[Math.max(0, items.indexOf(document.activeElement as HTMLElement) + by)]?.focus();
}

interface Props {
  name: string;
  detail: string;
  tabs: Tab[];
  active: string;
  foot?: ComponentChildren;
  children: ComponentChildren;
}

export function Shell({ name, detail, tabs, active, foot, children }: Props) {
  const help = useRef<HTMLDialogElement>(null);
  const last = useRef("");
  useEffect(() => {
    const press = (e: KeyboardEvent) => {
      if (e.ctrlKey || e.metaKey || e.altKey || (e.target as Element).closest("input, textarea, select")) return;
      const tab = last.current === "g" && tabs.find((t) => t.key === e.key);
      last.current = e.key;
      if (tab) go(tab.view);
      else if (e.key === "/") document.querySelector<HTMLElement>("main input, main textarea")?.focus();
      else if (e.key === "j" || e.key === "k") stepFocus(e.key === "j" ? 1 : -1);
      else if (e.key === "?") help.current?.showModal();
      else return;
      e.preventDefault();
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, [tabs]);
  const keys = [...tabs.map((t) => [`g ${t.key}`, t.title]), ["/", "The first field"], ["j k", "Next and previous in a list"], ["↓ ↑", "Next and previous step"], ["← →", "Fold and unfold a step"], ["Esc", "Close a step"]];
  return (
    <div class="shell">
      <nav aria-label="Views">
        <a class="brand" href={link("")}>
          <span class="logo"><Icon name="play" /></span>
          <span><b>{name}</b><small>{detail}</small></span>
        </a>
        {tabs.map((t) => (
          <a class="tab" href={link(t.view)} aria-label={t.title} aria-current={t.view === active ? "page" : undefined}>
            <Icon name={t.icon} />
            <span class="name">{t.title}</span>
            {t.badge && <span class="badge">{t.badge}</span>}
          </a>
        ))}
        <footer>
          {foot}
          <button class="tab" aria-label="Switch theme" onClick={() => chooseTheme(true)}><Icon name="theme" /><span class="name">Theme</span></button>
          <button class="tab wide" onClick={() => help.current?.showModal()}><kbd>?</kbd>Keys</button>
        </footer>
      </nav>
      <main>{children}</main>
      <dialog ref={help} aria-label="Keys" onClick={() => help.current?.close()}>
        <h2>Keys</h2>
        {keys.map(([combination, what]) => (
          <p class="spread">{what}<span>{combination.split(" ").map((key) => <kbd>{key}</kbd>)}</span></p>
        ))}
      </dialog>
    </div>
  );
}
