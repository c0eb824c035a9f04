// Puts the dashboard's page, style and icon beside its compiled scripts.
import { cpSync } from 'node:fs';

cpSync('src/dashboard', 'dist/dashboard', { recursive: true, filter: (path) => !/\.(ts|json)$/.test(path) });
