// Writes node.schema.json from the schema that checks node.json, so that editors and the daemon agree.
import { writeFileSync } from 'node:fs';
import * as z from 'zod';
import { configSchema } from '../dist/config/schema.js';

const { $schema, ...schema } = z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' });
// The library's default is silence, and node.json is the daemon's.
schema.properties.logLevel.default = 'info';
const editorHints = { title: 'forge-cluster node.json', allowComments: true, allowTrailingCommas: true };
writeFileSync('node.schema.json', `${JSON.stringify({ $schema, ...editorHints, ...schema }, null, 2)}\n`);
