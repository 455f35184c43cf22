// The frame around every page, and which page an address names.

import { server } from "./api/server.js";
import { currentUser, endSession } from "./api/session.js";
import { bucketsPage } from "./pages/buckets/list.js";
import { settingsPage } from "./pages/buckets/settings.js";
import { diffPage, snapshotsPage } from "./pages/buckets/snapshots.js";
import { spacePage } from "./pages/buckets/space.js";
import { nodesPage } from "./pages/cluster/nodes.js";
import { overviewPage } from "./pages/cluster/overview.js";
import { objectsPage } from "./pages/objects/browser.js";
import { uploadPanel } from "./pages/objects/upload-panel.js";
import { clearUploads, countUnstored } from "./pages/objects/uploads.js";
import { usersPage } from "./pages/users/list.js";
import { userPage } from "./pages/users/user.js";
import { mayTry } from "./rights.js";
import { currentRoute, linkTo } from "./routes.js";
import { button, iconButton } from "./ui/controls.js";
import { askToConfirm, closeDialogs } from "./ui/dialog.js";
import { box, h, swap } from "./ui/dom.js";
import { counted } from "./ui/format.js";
import { icon } from "./ui/icons.js";
import { brand, empty, heading } from "./ui/layout.js";
import { failure } from "./ui/notices.js";
import { switchTheme } from "./ui/theme.js";

/** @import { PageMaker } from "./routes.js" */
/** @typedef {{label: string, icon: import("./ui/icons.js").IconName, pages: string[]}} Section Its link leads to its first page. */

/** @type {Map<string, PageMaker>} */
const PAGES = new Map([
  ["overview", overviewPage],
  ["nodes", nodesPage],
  ["buckets", bucketsPage],
  ["objects", objectsPage],
  ["snapshots", snapshotsPage],
  ["diff", diffPage],
  ["space", spacePage],
  ["settings", settingsPage],
  ["users", usersPage],
  ["user", userPage],
]);

/** @type {PageMaker} */
const missingPage = () => [heading("Not found"), empty("alert", "The console has no such page.")];

/** Those that this user can use. The first is the home. @returns {Section[]} */
function sections() {
  /** @type {Section[]} */
  const cluster = [
    { label: "Overview", icon: "pulse", pages: ["overview"] },
    { label: "Nodes", icon: "server", pages: ["nodes"] },
  ];
  const bucketPages = ["buckets", "objects", "snapshots", "diff", "space", "settings"];
  return [
    ...(mayTry("GetClusterStatus") ? cluster : []),
    { label: "Buckets", icon: "bucket", pages: bucketPages },
    mayTry("GetUser") || mayTry("CreateUser")
      ? { label: "Users", icon: "user", pages: ["users", "user"] }
      : { label: "My keys", icon: "key", pages: ["user"] },
  ];
}

function signOut() {
  const leave = () => {
    history.replaceState(null, "", "#");
    endSession("");
  };
  if (!countUnstored()) return leave();
  const consequence = `Signing out drops ${counted(countUnstored(), "file")} that you have not finished uploading.`;
  askToConfirm("Sign out", "now", consequence, clearUploads, leave);
}

/** @param {AbortSignal} signal Ends with the session. */
export function shell(signal) {
  const main = h("main", { class: "stack", tabindex: -1 });
  const links = sections().map((section) => ({
    ...section,
    element: h("a", { href: linkTo(section.pages[0]) }, icon(section.icon), section.label),
  }));
  let pageLifetime = new AbortController();

  function showPage() {
    pageLifetime.abort();
    pageLifetime = new AbortController();
    closeDialogs();
    const route = currentRoute();
    const page = route.page || links[0].pages[0];
    for (const link of links) link.element.ariaCurrent = link.pages.includes(page) ? "page" : null;
    try {
      swap(main, (PAGES.get(page) ?? missingPage)(route.parameters, AbortSignal.any([signal, pageLifetime.signal])));
    } catch (error) {
      swap(main, heading("Not found"), failure(error));
    }
    document.title = `${main.querySelector("h1")?.textContent} · Ozonide`;
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }
  addEventListener("hashchange", showPage, { signal });
  showPage();

  const skip = button("Skip to the page", () => main.focus());
  skip.className = "skip";
  const sidebar = h(
    "header",
    { class: "sidebar" },
    h("a", { class: "brand", href: "#" }, brand(), h("small", {}, server.version)),
    h("nav", { "aria-label": "Sections" }, ...links.map((link) => link.element)),
    box(
      "account",
      h("a", { href: linkTo("user"), title: "Your keys and policies" }, currentUser()),
      iconButton("theme", "Switch between light and dark", switchTheme),
      iconButton("leave", "Sign out", signOut),
    ),
  );
  return box("shell", skip, sidebar, main, uploadPanel(signal));
}
