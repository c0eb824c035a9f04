// Writes node.schema.json from the schema that checks node.json, so that editors and the daemon agree.
import { writeFileSync } from 'node:fs';
import { toJsonSchema } from '@valibot/to-json-schema';
import { configSchema } from '../dist/config/schema.js';

const { $schema, ...schema } = toJsonSchema(configSchema, { errorMode: 'ignore' });
// Checks that are code cannot be converted. Only the tags have no other type.
Object.assign(schema.properties.tags, { type: 'object', additionalProperties: { type: 'string' } });
// The library's default is silence, and node.json is the daemon's.
schema.properties.logLevel.default = 'info';
const editorHints = { title: 'forge-cluster node.json', allowComments: true, allowTrailingCommas: true };
writeFileSync('node.schema.json', `${JSON.stringify({ $schema, ...editorHints, ...schema }, null, 2)}\n`);
