// Run from the repository's root, so that it covers the page's script as well as these tests.

import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser } },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
  {
    files: ["src/**"],
    rules: {
      "no-restricted-properties": ["error", { property: "innerHTML" }, { property: "outerHTML" }, { property: "insertAdjacentHTML" }],
      // The modules are joined by dropping `import` lines and the word `export`, which these would not survive.
      "no-restricted-syntax": ["error", "ExportDefaultDeclaration", "ImportNamespaceSpecifier", "ImportExpression"],
    },
  },
];
