import js from "@eslint/js";

const FORBIDDEN_PROPERTIES = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc", "cookie"];

export default [
  js.configs.recommended,
  {
    rules: {
      // tsc knows the browser's names, and finds those that are undefined.
      "no-undef": "off",
      eqeqeq: "error",
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      "max-lines": ["error", 300],
      "no-restricted-properties": ["error", ...FORBIDDEN_PROPERTIES.map((property) => ({ property }))],
    },
  },
];
