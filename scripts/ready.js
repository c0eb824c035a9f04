// Installs what is missing and builds, so that `npm start` and `npm test` each work on a fresh clone.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';

const modifiedMs = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const isInstalled = modifiedMs('node_modules/.package-lock.json') >= modifiedMs('package-lock.json');

if (!isInstalled) execSync('npm ci --include=dev --ignore-scripts --no-audit --no-fund', { stdio: 'inherit' });
execSync('npm run --silent build', { stdio: 'inherit' });
