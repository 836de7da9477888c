// Bundles src into dist, with the licence of each library in it. With --check it
// writes nothing, and fails if dist is not what it would write.
import { build } from "esbuild";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";

/** @param {string} name */
const read = (name) => readFileSync(name, "utf8").replaceAll("\r\n", "\n");

const sources = [...readdirSync("src").sort().map((name) => `src/${name}`), "build.mjs", "package-lock.json"];
const stamp = createHash("sha256").update(sources.map(read).join("")).digest("hex");
const licences = ["preact", "@dagrejs/dagre", "@dagrejs/graphlib"].map((name) => {
  const { version } = JSON.parse(read(`node_modules/${name}/package.json`));
  return `${name} ${version}\n\n${read(`node_modules/${name}/LICENSE`).trim()}`;
});

const { outputFiles } = await build({
  entryPoints: { page: "src/main.tsx" },
  outdir: "dist",
  bundle: true,
  minify: true,
  target: "es2022",
  legalComments: "none",
  banner: { js: `/* Built by build.mjs from sources with the hash ${stamp}. It includes:\n\n${licences.join("\n\n")}\n*/` },
  write: false,
});

mkdirSync("dist", { recursive: true });
for (const { path, text } of outputFiles) {
  if (!process.argv.includes("--check")) {
    writeFileSync(path, text);
  } else if (read(path) !== text) {
    console.error(`${path} is not current; run \`make page\``);
    process.exitCode = 1;
  }
}
