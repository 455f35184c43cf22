import { userOf } from "../api/admin.js";
import { ApiError } from "../api/http.js";
import { beginSession } from "../api/session.js";
import { field, input } from "../ui/controls.js";
import { form } from "../ui/dialog.js";
import { box, h } from "../ui/dom.js";
import { brand, note } from "../ui/layout.js";
import { notice } from "../ui/notices.js";

const WRONG_KEY = "The access key or the secret key is wrong.";

/** @type {(reason: string, done: () => Promise<void>) => HTMLElement} */
export function signInPage(reason, done) {
  const accessKey = input({ required: true, autocomplete: "username" });
  const secretKey = input({ required: true, type: "password", autocomplete: "current-password" });
  const token = input();

  async function signIn() {
    const key = { accessKey: accessKey.value.trim(), secretKey: secretKey.value.trim(), token: token.value.trim() };
    // No header could carry these.
    if (/[^!-~]/.test(key.accessKey + key.token)) throw new Error(WRONG_KEY);
    const user = await userOf(key).catch((error) => {
      const isWrong =
        error instanceof ApiError && ["InvalidClientTokenId", "SignatureDoesNotMatch"].includes(error.code);
      throw isWrong ? new Error(WRONG_KEY) : error;
    });
    beginSession(user, key);
    await done();
  }

  const content = [
    reason && notice("warn", reason),
    field("Access key", accessKey),
    field("Secret key", secretKey),
    h("details", {}, h("summary", {}, "A temporary key"), field("Session token", token)),
  ];
  document.title = "Sign in · Ozonide";
  return h(
    "main",
    { class: "centered" },
    box(
      "card stack",
      h("h1", { class: "brand" }, brand()),
      note("Sign in with an S3 key. Its secret stays in this browser."),
      form(content, [h("button", { type: "submit", class: "primary" }, "Sign in")], signIn),
    ),
  );
}
