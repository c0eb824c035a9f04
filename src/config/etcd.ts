import { createSecureContext } from 'node:tls';
import * as v from 'valibot';
import { isLoopback } from '../protocol/core/address.js';
import { messageOf } from '../protocol/core/errors.js';
import { only, type Refuse, setting, text } from '../protocol/core/schemas.js';
import { readSecretFile } from './file.js';

const MAX_ENDPOINTS = 16;

const endpoint = v.pipe(
  v.string(),
  v.rawTransform(({ dataset: { value }, addIssue, NEVER }) => {
    const url = URL.parse(value.trim());
    if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url.origin;
    addIssue({ message: 'must be a URL such as "https://10.0.0.1:2379", with no path, user or password' });
    return NEVER;
  }),
);

/** The keys of `quorum` that are only for etcd. */
export const etcdFields = {
  etcd: setting(
    v.pipe(v.array(endpoint), v.nonEmpty(), v.maxLength(MAX_ENDPOINTS)),
    'The client URLs of an existing etcd, in place of voters.',
  ),
  tls: setting(
    only({
      caFile: setting(text, 'The authority that signed etcd’s certificate.'),
      certFile: setting(text, 'This client’s certificate.'),
      keyFile: setting(text, 'That certificate’s key.'),
    }),
    'PEM files for an https etcd: its authority, and this client’s certificate and key.',
  ),
  user: setting(text, 'The etcd user.'),
  password: setting(text, 'That user’s password.'),
  passwordFile: setting(text, 'A file that holds it, in place of password.'),
};

type EtcdOptions = v.InferOutput<v.ObjectSchema<typeof etcdFields, undefined>>;

export interface EtcdAccess {
  readonly endpoints: readonly string[];
  readonly tls: { readonly ca?: string; readonly cert?: string; readonly key?: string };
  readonly user: string | undefined;
  readonly password: string | undefined;
}

export function resolveEtcd(
  { etcd: endpoints = [], tls: files, user, password, passwordFile }: EtcdOptions,
  baseDir: string,
  refuse: Refuse,
): EtcdAccess {
  const read = (file: string | undefined, key: string): string | undefined =>
    file && readSecretFile(baseDir, file, `quorum.${key}`);
  const plain = endpoints.filter((url) => url.startsWith('http:'));
  const isExposed = plain.some((url) => !isLoopback(new URL(url).hostname.replace(/^\[|]$/g, '')));
  const problem = [
    plain.length > 0 &&
      (files || plain.length < endpoints.length) &&
      '"quorum.etcd" has an http URL beside TLS. Use https for all',
    !files?.certFile !== !files?.keyFile && '"quorum.tls" needs both "certFile" and "keyFile", or neither',
    Number(user !== undefined) !== Number(password !== undefined) + Number(passwordFile !== undefined) &&
      '"quorum.user" goes with one of "quorum.password" and "quorum.passwordFile"',
    user && isExposed && 'the etcd password would cross the network in the clear. Use https in "quorum.etcd"',
  ].find(Boolean);
  if (problem) throw refuse('quorum', problem);

  const tls = {
    ca: read(files?.caFile, 'tls.caFile'),
    cert: read(files?.certFile, 'tls.certFile'),
    key: read(files?.keyFile, 'tls.keyFile'),
  };
  try {
    if (tls.ca !== undefined && !tls.ca.includes('BEGIN CERTIFICATE')) throw new Error('"caFile" holds no certificate');
    if (files) createSecureContext(tls);
  } catch (error) {
    throw refuse(
      'quorum',
      `"quorum.tls" cannot be used (${messageOf(error)}). Give PEM files, with a key that fits its certificate`,
    );
  }
  const secret = password ?? read(passwordFile, 'passwordFile')?.replace(/\r?\n$/, '');
  if (secret === '') throw refuse('quorum', '"quorum.passwordFile" is empty. Put the password in it');
  return { endpoints, tls, user, password: secret };
}
