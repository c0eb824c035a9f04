import { type DescField, type DescMessage, ScalarType } from '@bufbuild/protobuf';
import { MAX_ENTRIES_PER_MESSAGE } from '../protocol/core/limits.js';
import { demand, safeNumber } from './bad-traffic.js';

// Between protobuf's messages and the protocol's plain data, for schemas whose fields have the same names.
// A 64-bit integer is a safe number, an unset optional is null, and a message that is only a oneof is a union tagged by `type`.

type Fields = Record<string, unknown>;

export function toWire(schema: DescMessage, plain: object): Fields {
  const fields = plain as Fields;
  if (schema.oneofs.length > 0) {
    const variant = schema.field[fields.type as string] as DescField;
    return { $typeName: schema.typeName, type: { case: variant.localName, value: valueToWire(variant, plain) } };
  }
  const wire: Fields = { $typeName: schema.typeName };
  for (const field of schema.fields) {
    const value = fields[field.localName];
    wire[field.localName] = Array.isArray(value)
      ? value.map((item) => valueToWire(field, item))
      : valueToWire(field, value);
  }
  return wire;
}

/** Throws a `BadTraffic` for a missing part, an unknown case, or a number out of range. */
export function fromWire(schema: DescMessage, wire: object): Fields {
  const fields = wire as Fields;
  if (schema.oneofs.length > 0) {
    const { case: type, value } = fields.type as { case?: string; value?: object };
    demand(type !== undefined);
    return { type, ...(valueFromWire(schema.field[type] as DescField, value) as Fields) };
  }
  const plain: Fields = {};
  for (const field of schema.fields) {
    const value = fields[field.localName];
    demand(!Array.isArray(value) || value.length <= MAX_ENTRIES_PER_MESSAGE);
    plain[field.localName] = Array.isArray(value)
      ? value.map((item) => valueFromWire(field, item))
      : valueFromWire(field, value);
  }
  return plain;
}

function valueToWire({ message, scalar }: DescField, value: unknown): unknown {
  if (value === null) return undefined;
  if (message) return toWire(message, value as object);
  return scalar === ScalarType.UINT64 ? BigInt(value as number) : value;
}

function valueFromWire({ message, proto }: DescField, value: unknown): unknown {
  if (value === undefined && proto.proto3Optional) return null;
  demand(value !== undefined && (typeof value !== 'number' || Number.isFinite(value)));
  if (message) return fromWire(message, value as object);
  return typeof value === 'bigint' ? safeNumber(value) : value;
}
