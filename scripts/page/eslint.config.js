import js from "@eslint/js";
import globals from "globals";

export default [js.configs.recommended, {
  languageOptions: {globals: globals.browser},
  rules: {
    "eqeqeq": ["error", "always", {null: "ignore"}],
    "no-alert": "error",
    "no-shadow": "error",
    "no-var": "error",
    "prefer-const": "error",
    "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map(
      property => ({property, message: "Users' text must stay text: build elements with core/dom.js."}))],
  },
}];
