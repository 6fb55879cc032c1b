import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["orbit/pkg", "target"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.browser } },
];
