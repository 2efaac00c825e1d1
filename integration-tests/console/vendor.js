// Rebuilds the console's vendored libraries, and their licence file, from the locked packages.

import { copyFile, readFile, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";

const vendor = "../../src/server/console/vendor";
const packages = new Set();

for (const name of ["codemirror", "dagre", "uplot"]) {
  const { metafile } = await build({
    // The declarations list what the console imports, so they are also the entry point.
    stdin: { contents: await readFile(join(vendor, `${name}.d.ts`), "utf8"), resolveDir: "." },
    outfile: join(vendor, `${name}.js`),
    banner: { js: "// Licences: LICENCES.txt" },
    bundle: true,
    minify: true,
    format: "esm",
    legalComments: "none",
    metafile: true,
  });
  for (const input of Object.keys(metafile.inputs)) {
    const folder = /^node_modules\/(@[^/]+\/)?[^/]+/.exec(input);
    if (folder) packages.add(folder[0]);
  }
}
await copyFile("node_modules/uplot/dist/uPlot.min.css", join(vendor, "uplot.css"));

// dagre ships with graphlib already bundled in.
packages.add("node_modules/@dagrejs/graphlib");
let licences = "";
for (const folder of [...packages].sort()) {
  const { name, version } = JSON.parse(await readFile(join(folder, "package.json"), "utf8"));
  const file = (await readdir(folder)).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`${name} has no licence file`);
  licences += `==== ${name} ${version} ====\n\n${(await readFile(join(folder, file), "utf8")).trim()}\n\n`;
}
await writeFile(join(vendor, "LICENCES.txt"), licences);
