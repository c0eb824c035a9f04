// Stands in for a database. Each owner writes under its token and the highest is read, so a late write changes nothing.
import { mkdir, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

const folderOf = (shard) => join(process.env.STORE, String(shard));

export async function load(shard) {
  await mkdir(folderOf(shard), { recursive: true });
  const tokens = (await readdir(folderOf(shard))).map(Number).filter(Number.isInteger);
  if (tokens.length === 0) return new Map();
  return new Map(JSON.parse(await readFile(join(folderOf(shard), String(Math.max(...tokens))), 'utf8')));
}

export async function save(shard, token, rooms) {
  const path = join(folderOf(shard), String(token));
  await writeFile(`${path}.new`, JSON.stringify([...rooms]));
  await rename(`${path}.new`, path);
}
