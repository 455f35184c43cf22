// A link that lets anyone download one object from the S3 port, for a while.

import { headersOf, shareLink } from "../../api/s3.js";
import { server } from "../../api/server.js";
import { copyable, field, input, select } from "../../ui/controls.js";
import { openDialog } from "../../ui/dialog.js";
import { SECONDS, duration } from "../../ui/format.js";
import { note } from "../../ui/layout.js";

const LIFETIMES = [15 * SECONDS.minute, SECONDS.hour, SECONDS.day, SECONDS.week];
const STORAGE_NAME = "s3-address";

/** @type {(bucket: import("../../api/types.js").BucketPath, key: string) => Promise<void>} */
export async function showShareLink(bucket, key) {
  // The link would be refused too.
  await headersOf(bucket, key);
  const usual = `${location.protocol}//${location.hostname}:${server.s3Port}`;
  const address = input({ type: "url", value: localStorage.getItem(STORAGE_NAME) ?? usual, placeholder: usual });
  const lifetime = select(LIFETIMES, SECONDS.day, duration);
  const link = input();

  function update() {
    const origin = address.value.trim() || usual;
    const isValid = /^https?:\/\//.test(origin) && URL.canParse(origin);
    link.value = isValid ? shareLink(new URL(origin), bucket, key, Number(lifetime.value)) : "";
    if (origin === usual) localStorage.removeItem(STORAGE_NAME);
    else if (isValid) localStorage.setItem(STORAGE_NAME, origin);
  }
  address.oninput = lifetime.onchange = update;
  update();
  openDialog(`Share ${key.slice(key.lastIndexOf("/") + 1)}`, [
    copyable("Link", link),
    field("Works for", lifetime),
    field("S3 address", address, "Change it if S3 is behind a proxy."),
    note(
      "Whoever has the link can download the object. It ends early only if your key, or your right to the object, does.",
    ),
  ]);
  link.setSelectionRange(0, link.value.length, "backward");
  link.scrollLeft = 0;
}
