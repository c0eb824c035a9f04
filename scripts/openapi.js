// Writes openapi.json from the table of operations: inputs from their schemas, and results from their types.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { toJsonSchema } from '@valibot/to-json-schema';
import { generateSchema, getProgramFromFiles } from 'typescript-json-schema';
import { API_PATH, SESSION_PROTOCOL } from '../dist/api/client.js';
import { isPublic, OPERATIONS } from '../dist/api/operations.js';
import { STATUSES } from '../dist/api/socket-server.js';
import { tags } from '../dist/protocol/core/schemas.js';

const names = Object.keys(OPERATIONS).filter(isPublic).sort();
/** Their results are no part of the promise. */
const UNSTABLE = ['snapshot'];
const json = (schema) => ({ 'application/json': { schema } });

function typeSchemas() {
  const file = resolve('node_modules/.cache/results.ts');
  mkdirSync('node_modules/.cache', { recursive: true });
  writeFileSync(
    file,
    `import { OPERATIONS } from '../../dist/api/operations.js';
    import type { NodeEvent } from '../../dist/api/events.js';
    import type { Snapshot } from '../../dist/api/mirror.js';
    import type { Failure } from '../../dist/protocol/core/errors.js';
    type OrNull<Value> = [Value] extends [void] ? null : Value;
    const results = { ${names.map((name) => `${name}: ${UNSTABLE.includes(name) ? '{}' : `OPERATIONS.${name}.result`}`)} };
    export interface Results {
      ${names.map((name) => `${name}: OrNull<typeof results.${name}>;`).join('\n')}
      events: Snapshot | NodeEvent;
      failure: Failure;
    }`,
  );
  const options = { strict: true, skipLibCheck: true, target: 'es2023', module: 'preserve', types: ['node'] };
  const schema = generateSchema(getProgramFromFiles([file], options), 'Results', {
    required: true,
    strictNullChecks: true,
  });
  // OpenAPI allows few characters in a schema's name, and has no lists for `items`.
  const named = (name) =>
    decodeURIComponent(name)
      .replace(/[^\w.-]+/g, '_')
      .replace(/_$/, '');
  return JSON.parse(JSON.stringify(schema), (key, value) => {
    if (key === '$ref') return `#/components/schemas/${named(value.split('#/definitions/')[1])}`;
    if (key === 'definitions')
      return Object.fromEntries(Object.entries(value).map(([name, each]) => [named(name), each]));
    if (Array.isArray(value?.items)) return { ...value, prefixItems: value.items, items: undefined };
    return value;
  });
}

function inputSchema(input) {
  // Checks that are code cannot be converted. Only the tags have no other type.
  const overrideSchema = ({ valibotSchema }) =>
    valibotSchema === tags.pipe[0] ? { type: 'object', additionalProperties: { type: 'string' } } : undefined;
  const { $schema, ...schema } = toJsonSchema(input, { errorMode: 'ignore', overrideSchema });
  return schema;
}

const { properties: results, definitions } = typeSchemas();
const failure = { $ref: '#/components/responses/Failure' };

function pathOf(name) {
  const { summary, input, isReading } = OPERATIONS[name];
  const schema = inputSchema(input);
  const { properties = {}, required = [] } = schema;
  const operation = { operationId: name, summary };
  const responses = { 200: { description: 'Done.', content: json(results[name]) }, default: failure };
  const parameters = Object.entries(properties).map(([key, each]) => ({
    name: key,
    in: 'query',
    required: required.includes(key),
    schema: each,
  }));
  return isReading
    ? { get: { ...operation, parameters, responses } }
    : { post: { ...operation, requestBody: { required: required.length > 0, content: json(schema) }, responses } };
}

const statuses = Object.entries(STATUSES).map(([status, codes]) => `${status} for ${codes.join(', ')}`);
const events = {
  operationId: 'events',
  summary: 'A snapshot, and then each event, one JSON object to a line.',
  responses: {
    200: {
      description: 'It ends when the node stops.',
      content: { 'application/x-ndjson': { schema: results.events } },
    },
    default: failure,
  },
};
const session = {
  operationId: 'session',
  summary: `For this package’s own clients, which upgrade it to ${SESSION_PROTOCOL}. That protocol may change in any version.`,
  responses: { 101: { description: 'The session has begun.' }, default: failure },
};

const document = {
  openapi: '3.1.0',
  info: {
    title: JSON.parse(readFileSync('package.json', 'utf8')).name,
    version: API_PATH.replace(/\D/g, ''),
    description: 'HTTP on the unix socket `sockets/control.sock`, in a node’s data directory.',
  },
  servers: [{ url: 'http://localhost' }],
  paths: {
    ...Object.fromEntries(names.map((name) => [API_PATH + name, pathOf(name)])),
    [`${API_PATH}events`]: { get: events },
    [`${API_PATH}session`]: { get: session },
  },
  components: {
    responses: {
      Failure: {
        description: `The status is ${statuses.join('; ')}; and 503 for any other code.`,
        content: json(results.failure),
      },
    },
    schemas: definitions,
  },
};
writeFileSync('openapi.json', `${JSON.stringify(document, null, 2)}\n`);
