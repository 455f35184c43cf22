// Edits a policy as JSON, from a template if the user likes. The server checks it.

import { field, select } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { box, h } from "../../ui/dom.js";

/** Statements, by what they allow. @typedef {Record<string, object[]>} Templates */

export const POLICY_REMOVAL = "Its grants and its denials end at once.";

const READ = ["s3:GetObject", "s3:ListBucket"];
const WRITE = [...READ, "s3:PutObject", "s3:DeleteObject"];

/** @param {string} bucket */
const wholeBucket = (bucket) => [`arn:aws:s3:::${bucket}`, `arn:aws:s3:::${bucket}/*`];

/** @returns {Templates} */
export const userTemplates = () => ({
  "Read a bucket": [{ Action: READ, Resource: wholeBucket("BUCKET") }],
  "Read and write a bucket": [{ Action: WRITE, Resource: wholeBucket("BUCKET") }],
  "A home folder in a bucket": [
    { Action: "s3:*", Resource: "arn:aws:s3:::BUCKET/home/${aws:username}/*" },
    {
      Action: "s3:ListBucket",
      Resource: "arn:aws:s3:::BUCKET",
      Condition: { StringLike: { "s3:prefix": "home/${aws:username}/*" } },
    },
  ],
  "Watch the cluster": [{ Action: "admin:GetClusterStatus", Resource: "*" }],
});

/** @type {(bucket: string) => Templates} */
export const bucketTemplates = (bucket) => ({
  "Anyone may download": [{ Principal: "*", Action: "s3:GetObject", Resource: `arn:aws:s3:::${bucket}/*` }],
  "A user may read": [{ Principal: { AWS: "USER" }, Action: READ, Resource: wholeBucket(bucket) }],
  "A user may read and write": [{ Principal: { AWS: "USER" }, Action: WRITE, Resource: wholeBucket(bucket) }],
});

/** @type {(current: string, templates: Templates) => {element: HTMLElement, text: () => string}} */
export function policyEditor(current, templates) {
  const editor = h("textarea", { rows: 16, required: true, spellcheck: "false", autocapitalize: "none" }, current);
  const template = select(["", ...Object.keys(templates)], "", (name) => name || "None");
  template.onchange = () => {
    const statements = templates[template.value]?.map((statement) => ({ Effect: "Allow", ...statement }));
    editor.value = statements ? JSON.stringify({ Version: "2012-10-17", Statement: statements }, null, 2) : current;
  };
  const text = () => {
    const blank = /:::(BUCKET)\b|"AWS": "(USER)"/.exec(editor.value);
    if (blank && template.value) throw new Error(`Put a name in the place of ${blank[1] ?? blank[2]}.`);
    if (!editor.value.trim()) throw new Error("The policy is empty.");
    return editor.value.trim();
  };
  return { element: box("stack", !current && field("Template", template), field("Document", editor)), text };
}

/** It reloads after a failure too, which may be a change made elsewhere. @type {(title: string, content: import("../../ui/dom.js").Child, action: () => Promise<unknown>, reload: () => unknown) => void} */
export const askToSavePolicy = (title, content, action, reload) =>
  ask({ title, content, submit: "Save", className: "broad", action, failed: reload, done: reload });
