import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

export default defineConfig(js.configs.recommended, ts.configs.strict, {
  files: ["src/**/*.{ts,tsx}", "build.js"],
  extends: [ts.configs.recommendedTypeCheckedOnly],
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    // TypeScript checks names.
    "no-undef": "off",
    "no-restricted-syntax": [
      "error",
      {
        selector: ":matches(Identifier, JSXIdentifier)[name=/^(dangerouslySetInnerHTML|innerHTML|outerHTML)$/]",
        message: "Names, messages and logs are untrusted, so nothing is ever set as HTML.",
      },
    ],
  },
});
