// npm runs this before it packs, and when it installs from a clone or a git URL.
//
// For a git URL it first runs `npm install` in a temporary clone. That inherits `--global`, so in place of installing
// the development packages it links the clone into the global folder, and then deletes the clone. A build that
// fetched its own compiler would only turn this failure into a dangling link, which npm reports as a success.
import { execSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';

if (!existsSync('node_modules/typescript')) {
  console.error(`forge-cluster cannot be built without its development packages. In a clone, run "npm ci" first.
npm cannot install it globally from a git URL. Run "npm pack URL", then "npm install -g" the file that it makes.`);
  process.exit(1);
}

rmSync('dist', { recursive: true, force: true });
execSync('npm run --silent build', { stdio: 'inherit' });
