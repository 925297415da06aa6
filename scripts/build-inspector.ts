import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { PACKAGE_ROOT } from '../src/package-root.ts';

// Usage: build-inspector.ts [FOLDER]
await build({
  absWorkingDir: fileURLToPath(PACKAGE_ROOT),
  entryPoints: ['index.html', 'icon.svg', 'main.tsx', 'style.css'].map((file) => `src/inspector/${file}`),
  outdir: process.argv[2] ?? 'dist/inspector',
  loader: { '.html': 'copy', '.svg': 'copy' },
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2023',
  banner: { js: '/*! Includes Preact (MIT, (c) Jason Miller) and Chart.js (MIT, (c) Chart.js Contributors). */' },
});
