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

const postgresUrl = v.pipe(
  v.string(),
  v.trim(),
  // libpq takes a user with no host, as for a Unix socket. URL does not.
  v.transform((given) => given.replace(/^([^/]*\/\/[^/]*@)\//, '$1localhost/')),
  v.check(
    (given) => /^postgres(ql)?:\/\/[^#]*$/.test(given) && URL.canParse(given),
    'must be a URL such as "postgres://forge@10.0.0.1:5432/app", with any # / ? or @ in its password percent-encoded',
  ),
);

/** The keys of `quorum` that are only for a shared store. */
export const storeFields = {
  postgres: setting(postgresUrl, 'The URL of an existing PostgreSQL database, in place of voters.'),
  etcd: setting(
    v.pipe(v.array(endpoint), v.nonEmpty(), v.maxLength(MAX_ENDPOINTS)),
    'The client URLs of an existing etcd, in place of voters.',
  ),
  tls: setting(
    only({
      caFile: setting(text, 'The authority that signed the store’s certificate.'),
      certFile: setting(text, 'This client’s certificate.'),
      keyFile: setting(text, 'That certificate’s key.'),
    }),
    'PEM files for TLS to the store: its authority, and this client’s certificate and key.',
  ),
  user: setting(text, 'The user to sign in to the store as.'),
  password: setting(text, 'That user’s password.'),
  passwordFile: setting(text, 'A file that holds it, in place of password.'),
};

type StoreOptions = v.InferOutput<v.ObjectSchema<typeof storeFields, undefined>>;

interface Credentials {
  readonly tls: { readonly ca?: string; readonly cert?: string; readonly key?: string } | undefined;
  readonly user: string | undefined;
  readonly password: string | undefined;
}

export interface EtcdAccess extends Credentials {
  readonly endpoints: readonly string[];
}

export interface PostgresAccess extends Pick<Credentials, 'tls'> {
  /** It may hold the password. */
  readonly url: string;
}

export function resolvePostgres(options: StoreOptions, baseDir: string, refuse: Refuse): PostgresAccess {
  const { tls, user, password } = readCredentials(options, baseDir, refuse);
  const url = new URL(options.postgres as string);
  // pg lets a URL outrank its other options.
  if (tls && [...url.searchParams.keys()].some((key) => key.startsWith('ssl')))
    throw refuse('quorum', '"quorum.postgres" has ssl parameters beside "quorum.tls". Keep one');
  if (user !== undefined) url.searchParams.set('user', user);
  if (password !== undefined) url.searchParams.set('password', password);
  return { url: url.href, tls };
}

export function resolveEtcd(options: StoreOptions, baseDir: string, refuse: Refuse): EtcdAccess {
  const { etcd: endpoints = [], tls: files, user, password, passwordFile } = options;
  const plain = endpoints.filter((url) => url.startsWith('http:'));
  const isExposed = plain.some((url) => !isLoopback(new URL(url).hostname.replace(/^\[|]$/g, '')));
  const problem = [
    plain.length > 0 &&
      (files || plain.length < endpoints.length) &&
      '"quorum.etcd" has an http URL beside TLS. Use https for all',
    Number(user !== undefined) !== Number(password !== undefined) + Number(passwordFile !== undefined) &&
      '"quorum.user" goes with one of "quorum.password" and "quorum.passwordFile"',
    user && isExposed && 'the etcd password would cross the network in the clear. Use https in "quorum.etcd"',
  ].find(Boolean);
  if (problem) throw refuse('quorum', problem);
  return { endpoints, ...readCredentials(options, baseDir, refuse) };
}

function readCredentials(
  { tls: files, user, password, passwordFile }: StoreOptions,
  baseDir: string,
  refuse: Refuse,
): Credentials {
  const read = (file: string | undefined, key: string): string | undefined =>
    file && readSecretFile(baseDir, file, `quorum.${key}`);
  if (!files?.certFile !== !files?.keyFile)
    throw refuse('quorum', '"quorum.tls" needs both "certFile" and "keyFile", or neither');
  if (password && passwordFile)
    throw refuse('quorum', '"quorum.password" and "quorum.passwordFile" are both set. Keep one');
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
  const secret = password ?? read(passwordFile, 'passwordFile')?.replace(/[\r\n]\s*$/, '');
  if (secret === '') throw refuse('quorum', '"quorum.passwordFile" is empty. Put the password in it');
  return { tls: files && tls, user, password: secret };
}
