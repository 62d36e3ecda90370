// Bundles the dashboard, and writes it as the C++ source that driver/dashboard/assets.hpp declares.
// Usage: node build.js OUTPUT.cpp DEPFILE
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const web = import.meta.dirname;
const [output, depfile] = process.argv.slice(2);
if (!output || !depfile) throw new Error("usage: node build.js OUTPUT.cpp DEPFILE");

/** @param {string} name */
const source = (name) => readFileSync(resolve(web, name), "utf8");

/** @param {string} text */
const hash = (text) => createHash("sha256").update(text).digest("base64");

const { outputFiles, metafile } = await build({
  absWorkingDir: web,
  entryPoints: { app: "src/app.tsx", report: "src/report.tsx", style: "src/styles/index.css" },
  outdir: "out",
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox120", "safari17.5"],
  banner: { js: "/*! Includes Preact, uPlot and Anser, each under the MIT licence. */" },
  metafile: true,
  write: false,
});

/** @param {string} name */
const bundled = (name) => outputFiles.find((file) => file.path.endsWith(name))?.text ?? "";

/** Octal escapes have a fixed length, so whatever follows one stays apart from it.
 * @param {Buffer} bytes */
function literal(bytes) {
  const escaped = bytes
    .toString("latin1")
    .replace(/[^ -~]|["\\?]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`);
  return `"${escaped}"sv`;
}

/** @param {string} path @param {string} type @param {string} text */
function asset(path, type, text) {
  const parts = [path, `${type}; charset=utf-8`, text, gzipSync(text, { level: 9 }), `"${hash(text).slice(0, 22)}"`];
  return `Asset{${parts.map((part) => literal(Buffer.from(part))).join(",\n")}}`;
}

/** Its policy admits the one script and the one style sheet, by their hashes. */
function reportPage() {
  const [script, style] = [bundled("report.js"), bundled("style.css")];
  /** @type {Record<string, string>} */
  const parts = {
    policy: `script-src 'sha256-${hash(script)}'; style-src 'sha256-${hash(style)}'`,
    icon: `data:image/svg+xml,${encodeURIComponent(source("src/icon.svg"))}`,
    code: `<style>${style}</style><script type="module">${script}</script>`,
  };
  return source("src/report.html").replace(/\{\{(\w+)\}\}/g, (_, /** @type {string} */ name) => parts[name] ?? "");
}

const assets = [
  asset("/index.html", "text/html", source("src/index.html")),
  asset("/assets/app.js", "text/javascript", bundled("app.js")),
  asset("/assets/app.css", "text/css", bundled("style.css")),
  asset("/assets/icon.svg", "image/svg+xml", source("src/icon.svg")),
];

writeFileSync(
  output,
  `#include "dashboard/assets.hpp"
#include <array>
// NOLINTBEGIN
namespace testd {
using namespace std::string_view_literals;
std::span<const Asset> dashboard_assets() {
static constexpr std::array assets{${assets.join(",\n")}};
return assets;
}
std::string_view report_page() { return ${literal(Buffer.from(reportPage()))}; }
}
// NOLINTEND
`,
);

const inputs = [...Object.keys(metafile.inputs), "src/index.html", "src/report.html", "src/icon.svg", "tsconfig.json"];
const paths = inputs.map((input) => resolve(web, input).replaceAll(" ", "\\ "));
writeFileSync(depfile, `${output}: ${paths.join(" ")}\n`);
