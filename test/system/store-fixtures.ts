import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { Gateway } from '../../dist/actors/quorum/etcd/gateway.js';
import { Keyspace } from '../../dist/actors/quorum/etcd/keyspace.js';
import { Etcd } from '../../lab/etcd.js';
import { Postgres } from '../../lab/postgres.js';
import type { Sandbox } from '../support/sandbox.js';
import { Relay } from './relay.js';

export const base64 = (text: string) => Buffer.from(text).toString('base64');

function endingWith(sandbox: Sandbox, server) {
  sandbox.defer(() => server.close());
  return server;
}

// These are not started yet.
export const etcdIn = (sandbox: Sandbox) => endingWith(sandbox, new Etcd());
export const postgresIn = (sandbox: Sandbox) => endingWith(sandbox, new Postgres());

export const relayTo = (sandbox: Sandbox, url: string) => endingWith(sandbox, new Relay(url)).start();

/** The keys of the sandbox's cluster, as a node reads and writes them. */
export function keyspaceOf(sandbox: Sandbox, endpoints: string[]) {
  return new Keyspace(new Gateway({ endpoints, electionTimeoutMs: 10_000 }), sandbox.defaults.cluster);
}

/** Returns a maker of certificates for that host. One without an issuer is an authority. */
export function certificatesIn(dir: string, host: string) {
  return (name: string, subject: string, issuer?: string) => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
    const signed = issuer ? ` -CA ${issuer}.pem -CAkey ${issuer}.key -addext subjectAltName=IP:${host}` : '';
    const args = `req -x509 ${key} -out ${name}.pem -subj ${subject}${signed}`;
    execFileSync('openssl', args.split(' '), { cwd: dir, stdio: 'pipe' });
    return { caFile: join(dir, 'ca.pem'), certFile: join(dir, `${name}.pem`), keyFile: join(dir, `${name}.key`) };
  };
}
