// Builds each page into the crate that embeds it. The output is committed, so that Cargo needs no Node.js.

import { copyFileSync, globSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const PAGES = { console: "gateway/web/console", shop: "cli/web/shop" };

function licenses(sources: string[]): string {
  const libraries = new Set(
    sources.flatMap((source) => source.match(/^node_modules\/((?:@[^/]+\/)?[^/]+)/)?.[1] ?? []),
  );
  const notice = (library: string) => {
    const [file] = globSync(`node_modules/${library}/LICENSE*`);
    if (!file) throw new Error(`${library} has no licence file`);
    return `${library}\n\n${readFileSync(file, "utf8").trim()}\n`;
  };
  return [...libraries].sort().map(notice).join("\n\n");
}

for (const [page, folder] of Object.entries(PAGES)) {
  const { metafile } = await build({
    entryPoints: [`web/${page}/main.tsx`],
    outdir: folder,
    bundle: true,
    minify: true,
    format: "esm",
    target: ["chrome120", "firefox128", "safari17"],
    legalComments: "none",
    banner: { js: `// Built from web/${page}. The libraries' licences are in licenses.txt.` },
    metafile: true,
  });
  for (const file of ["index.html", "icon.svg"]) copyFileSync(`web/${page}/${file}`, `${folder}/${file}`);
  writeFileSync(`${folder}/licenses.txt`, licenses(Object.keys(metafile.inputs)));
}
