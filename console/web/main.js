// Starts the console: the sign-in page, or the pages of whoever is signed in.

import { loadServerInfo } from "./api/server.js";
import { currentUser } from "./api/session.js";
import { countUnstored } from "./pages/objects/uploads.js";
import { signInPage } from "./pages/sign-in.js";
import { loadRights } from "./rights.js";
import { shell } from "./shell.js";
import { button } from "./ui/controls.js";
import { closeDialogs } from "./ui/dialog.js";
import { box, swap } from "./ui/dom.js";
import { counted } from "./ui/format.js";
import { failure } from "./ui/notices.js";
import { applyTheme } from "./ui/theme.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
let session = new AbortController();

/** @param {string} reason Why the last session ended. */
async function start(reason = "") {
  session.abort();
  session = new AbortController();
  const { signal } = session;
  closeDialogs();
  swap(app);
  try {
    await loadServerInfo();
    if (currentUser()) await loadRights();
    if (!signal.aborted) swap(app, currentUser() ? shell(signal) : signInPage(reason, start));
    if (!currentUser()) app.querySelector("input")?.focus();
  } catch (error) {
    if (!signal.aborted) swap(app, box("centered", box("card stack", failure(error), button("Try again", start))));
  }
}

addEventListener("signedout", (event) => {
  const dropped = countUnstored() ? ` The upload of ${counted(countUnstored(), "file")} did not finish.` : "";
  start(/** @type {CustomEvent<string>} */ (event).detail + dropped);
});
// A file that is dropped beside its target would take the console's place.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => {
    if (/** @type {DragEvent} */ (event).dataTransfer?.types.includes("Files")) event.preventDefault();
  });
}
applyTheme();
start();
