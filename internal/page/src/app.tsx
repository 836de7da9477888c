// The page of one app.
import { adoptKey, hasKey, signIn, useLive } from "./api";
import { Chat, talks } from "./chat";
import { Knowledge } from "./knowledge";
import { Alert, Icon, Pending } from "./parts";
import { Inbox } from "./pause";
import { useRoute } from "./route";
import { RunView } from "./run";
import { Runs } from "./runs";
import { Shell, type Tab } from "./shell";
import { Start } from "./start";
import type { App } from "./types";

function SignIn({ reason }: { reason: string }) {
  const submit = (e: SubmitEvent) => {
    e.preventDefault();
    signIn(String(new FormData(e.currentTarget as HTMLFormElement).get("key")).trim());
  };
  return (
    <form class="panel form sign-in" onSubmit={submit}>
      <span class="logo"><Icon name="play" /></span>
      <h1>Sign in</h1>
      <label class="field"><span class="label">API key or token</span><input name="key" type="password" required autofocus pattern="[ -~]+" autocomplete="current-password" /></label>
      {hasKey() ? <Alert>{reason}</Alert> : <small>It is kept in this tab only, until you close it.</small>}
      <button class="primary">Sign in</button>
    </form>
  );
}

function Views() {
  const { data: app, error } = useLive<App>("app");
  const { view, query } = useRoute();
  if (!app) return error?.status === 401 || error?.status === 403 ? <SignIn reason={error.message} /> : <Pending error={error} />;
  const tabs: (Tab | false)[] = [
    { view: "runs", title: "Runs", icon: "runs", key: "r" },
    { view: "inbox", title: "Inbox", icon: "inbox", key: "i", badge: app.waiting > 99 ? "99+" : app.waiting ? String(app.waiting) : undefined },
    app.components.length > 0 && { view: "start", title: "Workflows", icon: "workflow", key: "w" },
    app.components.some(talks) && { view: "chat", title: "Chat", icon: "chat", key: "c" },
    app.components.some((c) => c.kind === "rag") && { view: "knowledge", title: "Knowledge", icon: "search", key: "s" },
  ];
  const views = new Map([["run", RunView], ["inbox", Inbox], ["start", Start], ["chat", Chat], ["knowledge", Knowledge]]);
  const View = views.get(view) ?? Runs;
  return (
    <Shell name={app.name} detail={[app.version, app.tenant, app.owner].filter(Boolean).join(" · ")} tabs={tabs.filter((t) => !!t)} active={views.has(view) && view !== "run" ? view : "runs"}
      foot={hasKey() && <button class="tab" aria-label="Sign out" onClick={() => signIn(null)}><Icon name="undone" /><span class="name">Sign out</span></button>}>
      <Alert status="waiting">{error && `${error.message} What you see may be out of date; trying again.`}</Alert>
      <Alert>{app.loadError && <><b>The app does not load.</b> The last version that did is still serving.<pre>{app.loadError}</pre></>}</Alert>
      <View key={query.id} app={app} query={query} />
    </Shell>
  );
}

export function AppPage() {
  adoptKey();
  onhashchange = () => adoptKey() && location.reload();
  return <Views />;
}
