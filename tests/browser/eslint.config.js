// Run from the repository's root, so that it covers the page's script as well
// as these tests.

import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      curly: "error",
      "no-cond-assign": ["error", "always"],
      "no-nested-ternary": "error",
      "no-return-assign": ["error", "always"],
      "no-unused-expressions": "error",
    },
  },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
  {
    files: ["src/**"],
    rules: {
      "no-restricted-properties": [
        "error",
        { property: "innerHTML" },
        { property: "outerHTML" },
        { property: "insertAdjacentHTML" },
      ],
      // The modules are joined by dropping imports and the word `export`, which
      // these forms would not survive.
      "no-restricted-syntax": [
        "error",
        "ExportAllDeclaration",
        "ExportDefaultDeclaration",
        "ExportSpecifier",
        "ImportExpression",
        "ImportNamespaceSpecifier",
      ],
    },
  },
];
