// The page's entry: one app's views or the hub's, as the document says.
import { render } from "preact";
import { AppPage } from "./app";
import { HubPage } from "./hub";
import "./base.css";
import "./views.css";

render(document.documentElement.dataset.mode === "app" ? <AppPage /> : <HubPage />, document.getElementById("page")!);
